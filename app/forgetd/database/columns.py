"""The base of every table, and the column types that tables share."""

import secrets
import time
from datetime import UTC, datetime
from typing import Any, ClassVar

from sqlalchemy import JSON, DateTime, Dialect, MetaData, TypeDecorator
from sqlalchemy.orm import DeclarativeBase

Json = dict[str, Any]
_JSON = JSON(none_as_null=True)


class UtcDateTime(TypeDecorator[datetime]):
    """An aware time. SQLite drops an offset without converting, so convert on both sides."""

    impl = DateTime(timezone=True)
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.astimezone(UTC)

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and (value.astimezone(UTC) if value.tzinfo else value.replace(tzinfo=UTC))


class Table(DeclarativeBase):
    metadata = MetaData(
        naming_convention={
            "pk": "pk_%(table_name)s",
            "fk": "fk_%(table_name)s_%(column_0_name)s",
            "uq": "uq_%(table_name)s_%(column_0_N_name)s",
            "ix": "ix_%(table_name)s_%(column_0_N_name)s",
        }
    )
    type_annotation_map: ClassVar = {datetime: UtcDateTime, Json: _JSON, list[Json]: _JSON, list[str]: _JSON}


def new_id(prefix: str) -> str:
    """An id that sorts by creation time, so that it also orders the queue and serves as a cursor."""
    return f"{prefix}_{time.time_ns():016x}{secrets.token_hex(6)}"
