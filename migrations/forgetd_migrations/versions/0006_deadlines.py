"""Deadlines as calendar days, late extensions, and references to search by. Earlier requests count in UTC."""

from datetime import UTC, datetime

import sqlalchemy as sa
from alembic import op

from forgetd.database.columns import UtcDateTime
from forgetd.requests.deadlines import late_from
from forgetd.requests.references import folded

revision = "0006"
down_revision = "0005"
_TABLE = "forget_requests"


def upgrade() -> None:
    for column in (
        sa.Column("utc_offset_minutes", sa.Integer(), nullable=False, server_default="0"),
        sa.Column("late_from", sa.DateTime(timezone=True), nullable=False, server_default="1970-01-01"),
        sa.Column("extended_late", sa.Boolean(), nullable=False, server_default=sa.false()),
        sa.Column("folded_reference", sa.String(), nullable=True),
    ):
        op.add_column(_TABLE, column)
    _fill()
    op.drop_index(f"ix_{_TABLE}_status_due_at", _TABLE)
    op.create_index(op.f(f"ix_{_TABLE}_status_late_from"), _TABLE, ["status", "late_from"])


def _fill() -> None:
    requests = sa.table(
        _TABLE,
        *(sa.column(name, sa.String()) for name in ("id", "external_id", "folded_reference")),
        *(sa.column(name, UtcDateTime()) for name in ("due_at", "late_from")),
        sa.column("extended_late", sa.Boolean()),
    )
    events = sa.table(
        "request_events",
        *(sa.column(name, sa.String()) for name in ("request_id", "type")),
        sa.column("details", sa.JSON()),
        sa.column("at", UtcDateTime()),
    )
    run = op.get_bind().execute
    late = {
        event.request_id
        for event in run(sa.select(events).where(events.c.type == "extended"))
        if event.at >= late_from(datetime.fromisoformat(event.details["was_due_at"]).astimezone(UTC))
    }
    rows = [
        {
            "own_id": row.id,
            "late_from": late_from(row.due_at),
            "extended_late": row.id in late,
            "folded_reference": row.external_id and folded(row.external_id),
        }
        for row in run(sa.select(requests.c.id, requests.c.due_at, requests.c.external_id))
    ]
    if rows:
        run(requests.update().where(requests.c.id == sa.bindparam("own_id")), rows)
