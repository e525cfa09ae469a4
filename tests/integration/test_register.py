"""Deadlines, the event trail and the CSV export."""

import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st
from sqlalchemy import delete, update
from sqlalchemy.exc import DBAPIError

from forgetd.requests.queries import cell
from forgetd.requests.tables import Event
from tests.support import tiny
from tests.support.deployment import key_with, register, submit
from tests.support.steering import sqlite_only

LONG_AGO = "2024-01-31T09:00:00Z"


@sqlite_only
@pytest.mark.parametrize(
    ("regulation", "due", "extended"),
    [
        ("gdpr", "2024-02-29", "2024-04-30"),
        ("ccpa", "2024-03-16", "2024-04-30"),
        ("pipeda", "2024-03-01", "2024-03-31"),
    ],
)
def test_a_deadline_is_extended_once_and_with_a_reason(http, regulation, due, extended):
    register(http, "somebody/some-model")
    location = submit(http, "A text.", regulation=regulation, received_at=LONG_AGO)
    assert http.get(location).json()["due_at"] == f"{due}T09:00:00Z"
    assert [http.post(f"{location}/extend", json=body).status_code for body in ({}, {"reason": " "})] == [
        422,
        422,
    ]
    assert (
        http.post(f"{location}/extend", json={"reason": "Many systems"}).json()["due_at"]
        == f"{extended}T09:00:00Z"
    )
    assert http.post(f"{location}/extend", json={"reason": "Again"}).json()["code"] == "already_extended"
    details = http.get(f"{location}/events").json()["items"][0]["details"]
    assert details.items() >= {"reason": "Many systems", "was_overdue": True}.items()


def test_only_requests_that_are_still_owed_an_answer_are_overdue(http, bot, forget):
    done, _ = forget(tiny.sample(), received_at=LONG_AGO)
    failed, _ = forget({"text": "No secret.", "spans": []}, received_at=LONG_AGO)
    waiting, *_ = (
        submit(http, "A text.", **one)
        for one in ({"received_at": LONG_AGO}, {}, {"received_at": LONG_AGO, "dry_run": True})
    )
    late, others = (
        http.get("/v1/forget-requests", params={"overdue": one}).json()["items"] for one in (True, False)
    )
    assert [one["id"] for one in late] == [http.get(waiting).json()["id"], failed["id"]]
    assert ([one["overdue"] for one in late], [one["overdue"] for one in others]) == ([True] * 2, [False] * 3)
    assert http.post(f"/v1/forget-requests/{done['id']}/extend", json={"reason": "Late"}).status_code == 409


def test_the_trail_says_who_did_what_and_cannot_be_changed(http, service, bot, work):
    location, officer = submit(http, tiny.sample(), review=True), key_with(http, "review")
    http.post(f"{location}/cancel"), http.post(f"{location}/retry"), work()
    http.get(f"{location}/spans", headers=officer)
    http.put(
        f"{location}/spans",
        json={"samples": [{"index": 0, "spans": [{"text": "555-0142"}]}]},
        headers=officer,
    )
    http.post(f"{location}/extend", json={"reason": "Mira is abroad"}, headers=officer)
    http.post(f"{location}/approve", headers=officer), work()
    events = http.get(f"{location}/events").json()["items"][::-1]
    assert [(one["type"], one["actor"]) for one in events] == [
        *((kind, "admin") for kind in ("received", "cancelled", "retried")),
        *((kind, None) for kind in ("started", "awaiting_review")),
        *((kind, "review-key") for kind in ("spans_read", "spans_edited", "extended", "approved")),
        *((kind, None) for kind in ("started", "completed")),
    ]
    report = http.get(f"{location}/report")
    assert (bool(report.json()["request"]["extended_at"]), "Mira" in report.text) == (True, False)
    for statement in (update(Event).values(type="completed"), delete(Event)):
        with pytest.raises(DBAPIError, match="append-only"), service.database.write() as session:
            session.execute(statement)


@sqlite_only
def test_the_export_has_every_request_and_no_formula(http):
    register(http, "somebody/some-model")
    references = ["=1+1", " @SUM(A1)", 'Запрос "7",\nnext', "a;-2+3", "DSR-1042"]
    locations = [submit(http, "Mira's text.", external_id=one) for one in references]
    http.post(f"{locations[0]}/extend", json={"reason": "+cmd|' /C calc'!A0"})
    response = http.get("/v1/forget-requests/export")
    rows = list(csv.DictReader(io.StringIO(response.content.decode("utf-8-sig"), newline="")))[::-1]
    assert [row["external_id"] for row in rows] == [
        "'=1+1",
        "' @SUM(A1)",
        references[2],
        "a;'-2+3",
        "DSR-1042",
    ]
    assert (rows[0]["extension_reason"][:2], "Mira" in response.text) == ("'+", False)
    assert len(http.get("/v1/forget-requests/export?status=completed").text.splitlines()) == 1


@given(st.text('=+-@ \t\r\n;"a1\uff1d', max_size=12))
def test_no_cell_starts_a_formula_whichever_separator_a_spreadsheet_expects(text):
    csv.writer(line := io.StringIO()).writerow(["req_1", cell(text)])
    for separator in ",;\t":
        for row in csv.reader(io.StringIO(line.getvalue(), newline=""), delimiter=separator):
            assert not any(one.lstrip().startswith(tuple("=+-@\uff1d")) for one in row)
    assert cell(text).replace("'", "") == text
