"""Lists, newest first, a page at a time. The client imports this, and starts sooner without SQLAlchemy."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from pydantic import BaseModel, Field

if TYPE_CHECKING:
    from sqlalchemy import Select
    from sqlalchemy.orm import InstrumentedAttribute, Session

Item = TypeVar("Item")
Row = TypeVar("Row")


class Page(BaseModel, Generic[Item]):
    items: list[Item]
    next_cursor: str | None = Field(description="Pass as `cursor` for the next page; null on the last.")


class PageQuery(BaseModel):
    limit: int = Field(default=50, ge=1, le=1000)
    cursor: str | None = Field(default=None, pattern=r"^[a-z]{3}_[0-9a-f]{28}$")


class NumberedPageQuery(BaseModel):
    limit: int = Field(default=50, ge=1, le=1000)
    cursor: int | None = Field(default=None, ge=0, lt=2**31)


def paginate(
    session: "Session",
    rows: "Select[Row]",
    key: "InstrumentedAttribute[Any]",
    limit: int,
    cursor: str | int | None,
    view: Callable[[Row], Item],
) -> Page[Item]:
    if cursor is not None:
        rows = rows.where(key < cursor)
    found = session.scalars(rows.order_by(key.desc()).limit(limit + 1)).all()
    next_cursor = str(getattr(found[limit - 1], key.key)) if len(found) > limit else None
    return Page(items=[view(row) for row in found[:limit]], next_cursor=next_cursor)
