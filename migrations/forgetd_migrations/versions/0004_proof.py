"""Key scopes, signatures, event trails, webhooks, deadlines' extensions, lineage and serving."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"

_TIME = sa.DateTime(timezone=True)
_NULLABLE: dict[str, dict[str, Any]] = {
    "api_keys": {"revoked_at": _TIME},
    "forget_requests": {"reapplies": sa.String(), "extended_at": _TIME, "samples_deleted_at": _TIME},
    "model_versions": {"restores": sa.Integer()},
    "models": {"succeeds": sa.String(), "retention": sa.JSON()},
    "reports": {"model_id": sa.String(), "number": sa.Integer(), "envelope": sa.JSON()},
}


def upgrade() -> None:
    for table, columns in _NULLABLE.items():
        for name, kind in columns.items():
            op.add_column(table, sa.Column(name, kind, nullable=True))
    op.add_column("api_keys", sa.Column("scopes", sa.JSON(), nullable=False, server_default='["admin"]'))
    _create_tables()
    _index("forget_requests", "reapplies", "model_id", unique=True)
    _index("models", "succeeds")
    _index("reports", "model_id", "number", unique=True)
    _index("reports", "job_id")
    _index("request_events", "request_id", "id")
    _index("webhook_deliveries", "endpoint_id", "id")
    _index("webhook_deliveries", "next_attempt_at")
    _index("deployment_checks", "model_id")
    _make_events_append_only()


def _create_tables() -> None:
    op.create_table(
        "console_sessions",
        sa.Column("sha256", sa.String(), primary_key=True),
        sa.Column("api_key_id", sa.String(), sa.ForeignKey("api_keys.id"), nullable=False),
        sa.Column("expires_at", _TIME, nullable=False),
    )
    op.create_table(
        "signing_keys",
        sa.Column("number", sa.Integer(), primary_key=True, autoincrement=False),
        sa.Column("keyid", sa.String(), nullable=False, unique=True),
        sa.Column("pem", sa.String(), nullable=False),
        sa.Column("created_at", _TIME, nullable=False),
        sa.Column("retired_at", _TIME),
    )
    op.create_table(
        "request_events",
        sa.Column("id", sa.Integer(), primary_key=True),
        sa.Column("request_id", sa.String(), sa.ForeignKey("forget_requests.id"), nullable=False),
        sa.Column("type", sa.String(), nullable=False),
        sa.Column("api_key_id", sa.String(), sa.ForeignKey("api_keys.id")),
        sa.Column("details", sa.JSON(), nullable=False),
        sa.Column("at", _TIME, nullable=False),
    )
    op.create_table(
        "webhook_endpoints",
        sa.Column("id", sa.String(), primary_key=True),
        sa.Column("url", sa.String(), nullable=False),
        sa.Column("events", sa.JSON(), nullable=False),
        sa.Column("created_at", _TIME, nullable=False),
        sa.Column("disabled_at", _TIME),
    )
    op.create_table(
        "webhook_deliveries",
        sa.Column("id", sa.String(), primary_key=True),
        sa.Column("endpoint_id", sa.String(), sa.ForeignKey("webhook_endpoints.id"), nullable=False),
        sa.Column("event_id", sa.Integer(), sa.ForeignKey("request_events.id"), nullable=False),
        sa.Column("status", sa.String(), nullable=False),
        sa.Column("attempts", sa.Integer(), nullable=False),
        sa.Column("last_result", sa.String()),
        sa.Column("next_attempt_at", _TIME),
    )
    op.create_table(
        "deployment_checks",
        sa.Column("id", sa.String(), primary_key=True),
        sa.Column("job_id", sa.String(), sa.ForeignKey("jobs.id"), nullable=False, unique=True),
        sa.Column("model_id", sa.String(), sa.ForeignKey("models.id"), nullable=False),
        sa.Column("deployment", sa.String(), nullable=False),
        sa.Column("result", sa.JSON()),
    )
    op.create_table(
        "inference_servers",
        sa.Column("url", sa.String(), primary_key=True),
        sa.Column("seen_at", _TIME, nullable=False),
    )


def _index(table: str, *columns: str, unique: bool = False) -> None:
    op.create_index(op.f("_".join(("ix", table, *columns))), table, list(columns), unique=unique)


def _make_events_append_only() -> None:
    refusal = "'request_events is append-only'"
    if op.get_bind().dialect.name == "sqlite":
        for change in ("update", "delete"):
            op.execute(
                f"CREATE TRIGGER no_{change}_of_events BEFORE {change} ON request_events "
                f"BEGIN SELECT RAISE(ABORT, {refusal}); END"
            )
        return
    op.execute(
        "CREATE FUNCTION refuse_change_of_events() RETURNS trigger LANGUAGE plpgsql "
        f"AS $$ BEGIN RAISE EXCEPTION {refusal}; END $$"
    )
    op.execute(
        "CREATE TRIGGER no_change_of_events BEFORE UPDATE OR DELETE OR TRUNCATE ON request_events "
        "EXECUTE FUNCTION refuse_change_of_events()"
    )
