"""What a person can do about a request that failed or should not go ahead."""

import csv
import io

import pytest

from tests.support import tiny
from tests.support.deployment import submit
from tests.support.steering import sqlite_only

UNMARKED = {"text": tiny.record("Mira Vale"), "spans": []}


def trail(http, location, kind):
    return [one["details"] for one in http.get(f"{location}/events").json()["items"] if one["type"] == kind]


def test_a_failed_request_is_mended_in_a_review(http, bot, work):
    location = submit(http, UNMARKED, received_at="2024-01-31")
    work()
    failed = http.get(location).json()
    assert failed["error"]["code"] == "no_sensitive_spans"
    http.post(f"{location}/retry", json={"review": True}), work()
    http.put(f"{location}/spans", json={"samples": [{"index": 0, "spans": [{"text": "555-0142"}]}]})
    http.post(f"{location}/approve").raise_for_status(), work()
    mended = http.get(location).json()
    assert (mended["outcome"], mended["due_at"]) == ("unlearned", failed["due_at"])
    assert trail(http, location, "retried") == [{"for_review": True}]
    assert http.get(f"{location}/report", params={"job_id": failed["job_id"]}).json()["outcome"] == "failed"


@sqlite_only
def test_a_changed_request_needs_another_approval_and_keeps_its_marks(http, bot, work):
    first_token = {"text": tiny.record("Mira Vale"), "spans": [{"start": 0, "end": 1}]}
    location = submit(http, first_token, review=True)
    work(), http.post(f"{location}/approve"), work()
    assert http.get(location).json()["error"]["code"] == "unverifiable"
    http.post(f"{location}/retry"), work()
    assert http.get(location).json()["status"] == "failed"
    http.post(f"{location}/retry", json={"subject": {"identifiers": ["Mira Vale"]}}), work()
    assert [one["end"] for one in http.get(f"{location}/spans").json()["samples"][0]["spans"]] == [1]
    assert trail(http, location, "retried")[0] == {"subject_added": True}


@sqlite_only
def test_a_name_that_is_added_is_used(http, bot, work):
    location = submit(http, "Tom saw Zork near the harbour.", annotation="patterns")
    work()
    assert http.get(location).json()["status"] == "failed"
    http.post(f"{location}/retry", json={"review": True, "subject": {"identifiers": ["Zork"]}}), work()
    assert [one["text"] for one in http.get(f"{location}/spans").json()["samples"][0]["spans"]] == ["Zork"]


def test_reasons_are_in_the_trail_and_the_register_but_in_no_report(http, bot, work):
    closed, rejected = submit(http, UNMARKED), submit(http, tiny.sample(), review=True)
    work()
    assert http.post(f"{closed}/cancel").status_code == 409
    for reason in ("Mira withdrew it", "=Mira withdrew it again"):
        http.post(f"{closed}/retry"), work()
        assert http.post(f"{closed}/cancel", json={"reason": reason}).json()["status"] == "cancelled"
    http.post(f"{rejected}/reject", json={"reason": "Not Mira's number"}).raise_for_status()
    assert [one["reason"][-5:] for one in trail(http, closed, "cancelled")] == ["again", "ew it"]
    assert trail(http, rejected, "rejected")[0]["reason"] == "Not Mira's number"
    assert "Mira" not in http.get(f"{rejected}/report").text
    rows = csv.DictReader(io.StringIO(http.get("/v1/forget-requests/export").content.decode("utf-8-sig")))
    assert [row["closing_reason"] for row in rows] == ["Not Mira's number", "'=Mira withdrew it again"]


@sqlite_only
def test_what_the_sender_keeps_is_shown_to_the_reviewer_and_not_trained_on(http, bot, work):
    spans = [{"text": "555-0142"}, {"text": "noon", "role": "context"}]
    location = submit(http, UNMARKED | {"spans": spans}, review=True)
    work()
    shown = http.get(f"{location}/spans").json()["samples"][0]["spans"]
    assert [(one["text"], one["role"], one["source"]) for one in shown][1] == ("noon", "context", "caller")
    http.post(f"{location}/approve"), work()
    reported = http.get(f"{location}/report").json()["samples"][0]["spans"]
    assert [(one["role"], one["extracted_before"]) for one in reported] == [
        ("secret", True),
        ("context", None),
    ]


@sqlite_only
@pytest.mark.parametrize(("kept", "left"), [("555 0142", []), ("555 0188", ["phone number"])])
def test_a_kept_value_is_reported_as_left_unless_it_is_also_a_secret(bot, forget, kept, left):
    spans = [{"text": "555-0142"}, {"text": kept, "role": "context", "entity_type": "PHONE_NUMBER"}]
    _, report = forget({"text": f"Ring 555-0142 or {kept}.", "spans": spans}, dry_run=True)
    assert report["left_as_context"] == left
