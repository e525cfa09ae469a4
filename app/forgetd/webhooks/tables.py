from datetime import datetime

from sqlalchemy import ForeignKey, Index
from sqlalchemy.orm import Mapped, mapped_column, relationship

from forgetd.database.columns import Table
from forgetd.requests.tables import Event


class Endpoint(Table):
    """Its secret is in the vault."""

    __tablename__ = "webhook_endpoints"

    id: Mapped[str] = mapped_column(primary_key=True)
    url: Mapped[str]
    events: Mapped[list[str]]
    created_at: Mapped[datetime]
    disabled_at: Mapped[datetime | None]


class Delivery(Table):
    """The outbox. A row is committed with its event, and is due until it is delivered or given up."""

    __tablename__ = "webhook_deliveries"
    __table_args__ = (Index(None, "endpoint_id", "id"),)

    id: Mapped[str] = mapped_column(primary_key=True)
    endpoint_id: Mapped[str] = mapped_column(ForeignKey(Endpoint.id))
    event_id: Mapped[int] = mapped_column(ForeignKey(Event.id))
    status: Mapped[str]
    attempts: Mapped[int] = mapped_column(default=0)
    last_result: Mapped[str | None]
    next_attempt_at: Mapped[datetime | None] = mapped_column(index=True)

    endpoint: Mapped[Endpoint] = relationship()
    event: Mapped[Event] = relationship()
