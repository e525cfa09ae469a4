from datetime import datetime

from sqlalchemy.orm import Mapped, mapped_column

from forgetd.database.columns import Table


class ApiKey(Table):
    __tablename__ = "api_keys"

    id: Mapped[str] = mapped_column(primary_key=True)
    name: Mapped[str] = mapped_column(unique=True)
    sha256: Mapped[str] = mapped_column(unique=True)
    created_at: Mapped[datetime]
