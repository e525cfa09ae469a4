"""A deadline is a calendar day where the request was received, and lists are searched as people type."""

from contextlib import closing
from datetime import UTC, date, datetime, timedelta, timezone

import pytest
from alembic import command
from fastapi.testclient import TestClient
from hypothesis import given
from hypothesis import strategies as st
from pydantic import SecretStr
from sqlalchemy import MetaData, select

from forgetd.api.app import create_app
from forgetd.database.connection import Database, alembic_config
from forgetd.reports import first_page
from forgetd.reports.schema import Report
from forgetd.requests import deadlines
from forgetd.workflows.startup import open_service
from forgetd_migrations.tables import metadata
from tests.support import tiny
from tests.support.deployment import key_with, register, submit
from tests.support.steering import sqlite_only

REQUESTS = "/v1/forget-requests"


@pytest.fixture
def send(http):
    register(http, "somebody/some-model")
    return lambda **fields: http.get(submit(http, "A text.", **fields)).json()


def references(http, **query):
    return [one["external_id"] for one in http.get(REQUESTS, params=query).json()["items"]]


@pytest.mark.parametrize(
    ("received", "due", "extended"),
    [
        ("2026-02-28T20:00:00-08:00", "2026-03-28", "2026-05-28"),
        ("2026-03-01T00:30:00+13:00", "2026-04-01", "2026-06-01"),
        ("2026-01-31", "2026-02-28", "2026-04-30"),
    ],
)
def test_a_month_is_counted_where_the_request_was_received(http, send, received, due, extended):
    request = send(regulation="gdpr", received_at=received)
    assert (request["received_on"], request["due_on"]) == (received[:10], due)
    later = http.post(f"{REQUESTS}/{request['id']}/extend", json={"reason": "Many systems"}).json()
    assert (later["due_on"], later["extended_late"]) == (extended, True)


@given(st.dates(date(1971, 1, 1), date(2999, 1, 1)), st.times(), st.integers(-1439, 1439))
def test_the_days_follow_from_the_local_date_alone(day, clock, minutes):
    here, in_utc = (
        datetime.combine(day, clock, zone) for zone in (timezone(timedelta(minutes=minutes)), UTC)
    )
    due = deadlines.due_at("gdpr", deadlines.local(here.astimezone(UTC), deadlines.offset_of(here)), 30)
    assert due.date() == deadlines.due_at("gdpr", in_utc, 30).date()
    assert (deadlines.late_from(due) - timedelta(microseconds=1)).date() == due.date()


def test_pipedas_days_are_not_the_operators_to_set():
    received = datetime(2026, 1, 1, tzinfo=UTC)
    due = {name: deadlines.due_at(name, received, 10) for name in ("pipeda", "other")}
    assert [(own - received).days for own in due.values()] == [30, 10]
    assert [(deadlines.extended(name, received, own, 5) - own).days for name, own in due.items()] == [30, 5]


def test_the_due_day_counts_to_its_end(http, send):
    at_noon = timezone(timedelta(hours=12 - datetime.now(UTC).hour))  # So midnight is far from now.
    today = datetime.now(at_noon).replace(hour=0, minute=1)
    on_time, late = (send(received_at=(today - timedelta(days)).isoformat()) for days in (30, 31))
    assert (on_time["due_on"], on_time["overdue"], late["overdue"]) == (str(today.date()), False, True)
    assert [one["id"] for one in http.get(f"{REQUESTS}?overdue=true").json()["items"]] == [late["id"]]
    assert not http.post(f"{REQUESTS}/{on_time['id']}/extend", json={"reason": "Busy"}).json()[
        "extended_late"
    ]


@sqlite_only
def test_the_report_counts_the_same_days(http, bot, work):
    location = submit(
        http, tiny.sample(), review=True, regulation="gdpr", received_at="2025-08-26T20:00-08:00"
    )
    work(), http.post(f"{location}/extend", json={"reason": "Late"}), http.post(f"{location}/reject")
    body = http.get(f"{location}/report").json()

    def shown(finished_at):
        report = Report.model_validate(body | {"request": body["request"] | {"finished_at": finished_at}})
        return dict(first_page.sections(report)[0].blocks[1].rows)

    rows = shown("2025-11-26T23:59:00-08:00")
    assert (rows["Received"], rows["This result"]) == ("26 August 2025", "26 November 2025")
    assert rows["Due"].startswith("26 November 2025 (extended on ")
    assert rows["Due"].endswith(", after the first due date)")
    assert shown("2025-11-27T00:00:00-08:00")["This result"] == "27 November 2025 (after the due date)"


def test_a_reference_is_found_however_it_is_typed(http, send):
    first, *_ = [send(external_id=one) for one in ("DSR-1042", "Löschung 7", "100%", "#")]
    for typed in ("DSR-1042", " dsr 1042 ", "dsr1042", "104", first["id"].upper(), f"…{first['id'][-6:]}"):
        assert references(http, search=typed) == ["DSR-1042"], typed
    found = [references(http, search=typed) for typed in ("LÖSCH", "%", "#", "_", "7")]
    assert found == [["Löschung 7"], ["100%"], ["#"], [], ["Löschung 7"]]


def test_pages_by_due_date_skip_no_request_and_the_counts_agree(http, send):
    for reference, day in zip("abcde", (3, 1, 2, 1, 1), strict=True):
        send(external_id=reference, received_at=f"2024-01-0{day}")
    http.post(f"{REQUESTS}/{send(external_id='f')['id']}/cancel")
    listed, query = [], {"order": "due", "overdue": True, "limit": 2}
    while query.get("cursor", True):
        page = http.get(REQUESTS, params=query).json()
        http.post(f"{REQUESTS}/{page['items'][-1]['id']}/extend", json={"reason": "It moves the date"})
        listed, query = listed + page["items"], query | {"cursor": page["next_cursor"]}
    assert "".join(dict.fromkeys(one["external_id"] for one in listed)) == "edbca"
    counts = http.get(f"{REQUESTS}/counts").json()
    assert (counts["all"], counts["overdue"], counts["by_status"]["cancelled"]) == (6, 5, 1)
    assert http.get(f"{REQUESTS}/counts?search=F").json()["all"] == 1
    register(http, "somebody/some-model", name="mine")
    assert http.get(f"{REQUESTS}/counts", headers=key_with(http, "read", models=["mine"])).json()["all"] == 0


def test_requests_from_before_the_upgrade_get_their_days(http, send, service, settings, tmp_path, postgres):
    late = send(external_id="DSR-7", received_at="2024-01-31T09:00:00Z")
    http.post(f"{REQUESTS}/{late['id']}/extend", json={"reason": "Late"})
    http.post(f"{REQUESTS}/{send()['id']}/extend", json={"reason": "In time"})
    url = postgres.new_database() if settings.database_url else f"sqlite:///{tmp_path}/old.sqlite3"
    old = settings.model_copy(update={"database_url": SecretStr(url)})
    with closing(Database(old)) as database, database.write() as target, service.database.read() as source:
        command.upgrade(alembic_config(target.connection()), "0005")
        (earlier := MetaData()).reflect(target.connection())
        for table in (one for one in earlier.sorted_tables if one.name in metadata.tables):
            for row in source.execute(select(table)).mappings():
                target.execute(table.insert().values(**row))

    with open_service(old) as opened, TestClient(create_app(opened), headers=http.headers) as again:
        assert again.get(REQUESTS).json() == http.get(REQUESTS).json()
        assert references(again, search="dsr 7") == references(again, overdue=True) == ["DSR-7"]
