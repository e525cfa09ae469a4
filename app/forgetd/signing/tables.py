from datetime import datetime

from sqlalchemy.orm import Mapped, mapped_column

from forgetd.database.columns import Table


class SigningKey(Table):
    """The highest number signs. Its private half is in the vault; those of the others are destroyed."""

    __tablename__ = "signing_keys"

    number: Mapped[int] = mapped_column(primary_key=True, autoincrement=False)
    keyid: Mapped[str] = mapped_column(unique=True)
    pem: Mapped[str]
    created_at: Mapped[datetime]
    retired_at: Mapped[datetime | None]
