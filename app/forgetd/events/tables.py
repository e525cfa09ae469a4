from datetime import datetime

from sqlalchemy import ForeignKey, Index
from sqlalchemy.orm import Mapped, mapped_column, relationship

from forgetd.database.columns import Json, Table
from forgetd.keys.tables import ApiKey


class Event(Table):
    """Triggers make the database refuse to change or delete a row."""

    __tablename__ = "request_events"
    __table_args__ = (Index(None, "request_id", "id"),)

    id: Mapped[int] = mapped_column(primary_key=True)
    request_id: Mapped[str] = mapped_column(ForeignKey("forget_requests.id"))
    type: Mapped[str]
    api_key_id: Mapped[str | None] = mapped_column(ForeignKey(ApiKey.id))
    details: Mapped[Json]
    at: Mapped[datetime]

    api_key: Mapped[ApiKey | None] = relationship()
