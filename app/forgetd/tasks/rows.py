"""Every row of a JSON, JSON Lines, CSV or TSV file by its columns' names, as task files need them."""

from collections.abc import Iterator
from itertools import count, islice
from typing import Any

from forgetd.files.decoding import as_utf8
from forgetd.files.delimited import declared_delimiter, first_records, records
from forgetd.files.json_files import json_values
from forgetd.files.names import plain
from forgetd.files.refusals import invalid

Fields = dict[str, Any]
_MOST_ROWS, _MOST_CELLS = 100_000, 2_000_000


def read_rows(content: bytes) -> list[Fields]:
    """Names lose their case, spaces and punctuation. Empty rows are left out, and empty cells are None."""
    utf8 = as_utf8(content)
    is_json = utf8.lstrip().startswith((b"[", b"{"))
    rows = list(islice(_json_rows(utf8) if is_json else _table_rows(utf8), _MOST_ROWS + 1))
    if len(rows) > _MOST_ROWS:
        raise invalid(f"The file has more than {_MOST_ROWS:,} rows")
    if not (rows := [row for row in rows if any(one is not None for one in row.values())]):
        raise invalid("The file has no rows under a header")
    return rows


def _filled(value: object) -> object:
    return None if isinstance(value, str) and not value.strip() else value


def _json_rows(utf8: bytes) -> Iterator[Fields]:
    numbers = count(1)
    for _, value in json_values(utf8):
        value = value.get("items", value) if isinstance(value, dict) else value
        for row, number in zip(value if isinstance(value, list) else [value], numbers, strict=False):
            if not isinstance(row, dict):
                raise invalid(f"Row {number} is not a JSON object")
            yield {plain(name): _filled(one) for name, one in row.items()}


def _table_rows(utf8: bytes) -> Iterator[Fields]:
    delimiter = declared_delimiter(utf8) or max(
        ",\t;", key=lambda one: sum(row.width for row in first_records(utf8, one)[:1])
    )
    rows = records(utf8, delimiter)
    if header := next(rows, None):
        names = [plain(header.cells.get(at, "")) for at in range(header.width)]
        cells = 0
        for number, row in enumerate(rows, start=1):
            if (cells := cells + row.width) > _MOST_CELLS:
                raise invalid(f"The file has more than {_MOST_CELLS:,} cells")
            if max(row.cells) >= header.width:
                raise invalid(f"Row {number} has more cells than the header")
            yield {name: row.cells.get(at) for at, name in enumerate(names[: row.width])}
