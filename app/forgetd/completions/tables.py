from datetime import datetime

from sqlalchemy.orm import Mapped, mapped_column

from forgetd.database.columns import Table


class InferenceServer(Table):
    __tablename__ = "inference_servers"

    url: Mapped[str] = mapped_column(primary_key=True)
    seen_at: Mapped[datetime]
