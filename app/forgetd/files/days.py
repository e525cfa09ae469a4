"""The dates in a column, as people type them and spreadsheets store them."""

import re
import warnings
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta

from dateutil import parser

_NUMERIC = re.compile(r"(?<![\d/.:-])(\d{1,2})([/.-]) ?(\d{1,2})\2 ?\d{2,4}\b")
_SERIAL = re.compile(r"\d{1,5}(?:\.\d+)?")
_DEFAULTS = (datetime(2000, 1, 1, tzinfo=UTC), datetime(2004, 3, 3, tzinfo=UTC))  # for a missing part
_NOT_A_DATE = "is not a whole date. Write it as 2026-01-31"


def is_day_first(cells: Iterable[str]) -> bool | None:
    """None if the column does not show it, or shows both."""
    found = [own for cell in cells if (own := _NUMERIC.search(cell))]
    orders = {int(own[1]) > 12 for own in found if max(int(own[1]), int(own[3])) > 12}
    return orders.pop() if len(orders) == 1 else None


def moment_of(cell: str, day_first: bool | None, epoch: datetime | None) -> datetime:
    """In UTC unless it gives an offset. `epoch` is a workbook's. The error's text follows a cell's name."""
    if epoch and _SERIAL.fullmatch(cell):
        return (epoch + timedelta(seconds=round(float(cell) * 86_400))).replace(tzinfo=UTC)
    if numeric := _NUMERIC.search(cell):
        first, second = int(numeric[1]), int(numeric[3])
        day_first = True if numeric[2] == "." else day_first
        if numeric[2] == "-" and not re.search(r"\d{4}", numeric[0]):
            raise ValueError("could have its year first or last. Write it as 2026-01-31")
        if day_first is None and first != second and max(first, second) <= 12:
            raise ValueError("could be day first or month first. Write it as 2026-01-31")
    cell = re.sub(r"(?:GMT|UTC)(?=[+-])", "", cell)  # dateutil would turn the sign round, as POSIX does.
    try:
        with warnings.catch_warnings(action="error"):  # of a zone that it does not know
            one, other = (
                parser.parse(cell[:100], default=default, dayfirst=bool(numeric and day_first))
                for default in _DEFAULTS
            )
        is_whole = one.astimezone(UTC) == other.astimezone(UTC)
    except (ValueError, OverflowError, Warning):
        raise ValueError(_NOT_A_DATE) from None
    if not is_whole:
        raise ValueError(_NOT_A_DATE)
    return one
