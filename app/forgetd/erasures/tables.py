from sqlalchemy import ForeignKey, Index
from sqlalchemy.orm import Mapped, mapped_column

from forgetd.database.columns import Table


class Erasure(Table):
    """A request that ended `unlearned`. What it is tested with is in the vault."""

    __tablename__ = "erasures"
    __table_args__ = (Index(None, "model_id", "tested_version", "request_id"),)

    request_id: Mapped[str] = mapped_column(ForeignKey("forget_requests.id"), primary_key=True)
    model_id: Mapped[str] = mapped_column(ForeignKey("models.id"))
    tested_version: Mapped[int]  # the latest version that it was tested on
