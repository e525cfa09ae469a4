from datetime import datetime

from sqlalchemy import ForeignKey
from sqlalchemy.orm import Mapped, mapped_column

from forgetd.database.columns import Table


class ApiKey(Table):
    __tablename__ = "api_keys"

    id: Mapped[str] = mapped_column(primary_key=True)
    name: Mapped[str] = mapped_column(unique=True)
    sha256: Mapped[str] = mapped_column(unique=True)
    scopes: Mapped[list[str]] = mapped_column(server_default='["admin"]')
    models: Mapped[list[str] | None]  # by name; null is every model
    rate_limit: Mapped[int | None]  # null is the service's default
    created_at: Mapped[datetime]
    revoked_at: Mapped[datetime | None]


class ConsoleSession(Table):
    __tablename__ = "console_sessions"

    sha256: Mapped[str] = mapped_column(primary_key=True)  # of its cookie
    api_key_id: Mapped[str] = mapped_column(ForeignKey(ApiKey.id))
    expires_at: Mapped[datetime]
