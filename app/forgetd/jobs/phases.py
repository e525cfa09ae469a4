"""Adding an attempt's time to the totals of its phases."""

from collections.abc import Mapping

from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.orm import Session

from forgetd.jobs.tables import PhaseTotal


def add_phases(session: Session, seconds_by_phase: Mapping[str, float]) -> None:
    insert = sqlite.insert if session.get_bind().dialect.name == "sqlite" else postgresql.insert
    for phase, seconds in sorted(seconds_by_phase.items()):  # In one order, or two workers could deadlock.
        more = {"count": PhaseTotal.count + 1, "seconds": PhaseTotal.seconds + seconds}
        first = insert(PhaseTotal).values(phase=phase, count=1, seconds=seconds)
        session.execute(first.on_conflict_do_update(index_elements=["phase"], set_=more))
