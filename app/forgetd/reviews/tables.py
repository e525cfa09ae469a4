from sqlalchemy import ForeignKey
from sqlalchemy.orm import Mapped, mapped_column

from forgetd.database.columns import Json, Table


class Review(Table):
    """Made when a request is first held. It has offsets only: the text stays in the vault."""

    __tablename__ = "reviews"

    request_id: Mapped[str] = mapped_column(ForeignKey("forget_requests.id"), primary_key=True)
    marks: Mapped[Json]
    edited: Mapped[bool] = mapped_column(default=False)
    decision: Mapped[Json | None]
