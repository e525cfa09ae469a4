"""A quick set of faults. `python -m benchmarks.faults` strikes every one at every place."""

import pytest
from sqlalchemy import create_engine, text

from tests.faults.faults import COMMIT, PHASES, catalogue, faults_of
from tests.support import crowd

QUICK = {
    "celery": [
        *(("kill_worker", place) for place in ("unlearning", "before_commit", "after_commit")),
        ("kill_api", "accepted"),
        ("restart_redis", "after_commit"),
        ("restart_postgres", "before_commit"),
        ("duplicate_wake_ups", "measuring"),
        ("pause_worker", "written"),
        ("cancel", "written"),
        ("four_workers", None),
        ("stop_worker", "verifying"),  # It is last, so the worker needs no replacement.
    ],
    "embedded": [
        ("kill_worker_preparing", "written"),
        ("corrupt_copies", None),
        ("corrupt_store", None),
        ("nan_loss", None),
        ("fill_disk", "unlearning"),
        ("cancel", "before_commit"),
        ("deadly_job", None),
    ],
}


def test_the_quick_set_has_every_kind_of_fault():
    assert {name for own in QUICK.values() for name, _ in own} == {name for name, _ in catalogue("celery")}
    assert {("kill_worker", place) for place in (*PHASES, *COMMIT)} <= set(catalogue("embedded"))


@pytest.mark.thorough("celery")
@pytest.mark.timeout(1200)
def test_nothing_is_lost(stack, crowded, mode):
    harness = faults_of(stack, crowded(), seed=0)
    for name, place in QUICK[mode]:
        print(name, place)
        harness.strike(name, place)
    if mode == "embedded":
        the_check_notices_what_it_is_there_for(harness)


def the_check_notices_what_it_is_there_for(harness):
    customer, database = harness.customer, create_engine(f"sqlite:///{harness.stack.data}/forgetd.sqlite3")
    accepted = customer.accepted[customer.model]
    erasure = next(at for at, name in accepted.items() if name and customer.ended(at)["outcome"])

    def after(statement, complaint):
        with database.begin() as connection:
            connection.execute(text(statement), {"id": erasure.rpartition("/")[2]})
        with pytest.raises(AssertionError, match=complaint):
            customer.check()

    # Each is checked for before the one above it, so none needs undoing.
    accepted[erasure] = next(name for name in crowd.PEOPLE if name not in accepted.values())
    after("SELECT 1", "does not hold in the head")
    after("UPDATE model_versions SET parent = NULL WHERE number = 1", "fork")
    columns = "request_id, type, at, details"
    ending = f"SELECT {columns} FROM request_events WHERE request_id = :id AND type = 'completed'"
    after(f"INSERT INTO request_events ({columns}) {ending}", "exactly once")
    del accepted[erasure]
    after("SELECT 1", "sent twice")
    database.dispose()
