"""Every row of a JSON, JSON Lines, CSV or TSV file by its columns' names, as task files need them."""

from collections.abc import Collection, Iterator
from itertools import count, islice
from typing import Any

from forgetd.files.decoding import as_utf8
from forgetd.files.delimited import declared_delimiter, first_records, records
from forgetd.files.formats import is_json, unfenced
from forgetd.files.headers import Row
from forgetd.files.json_files import json_values
from forgetd.files.names import plain
from forgetd.files.refusals import invalid

Fields = dict[str, Any]
_MOST_ROWS, _MOST_CELLS = 100_000, 2_000_000


def read_rows(content: bytes, known: Collection[str] = ()) -> list[Fields]:
    """Names lose their case, spaces and punctuation. Empty rows are left out, and empty cells are None.

    The `known` names tell a table's header from the title rows above it.
    """
    utf8 = unfenced(as_utf8(content))
    found = _json_rows(utf8) if is_json(utf8) else _table_rows(utf8, known)
    rows = list(islice(found, _MOST_ROWS + 1))
    if len(rows) > _MOST_ROWS:
        raise invalid(f"The file has more than {_MOST_ROWS:,} rows")
    if not (rows := [row for row in rows if any(cell is not None for cell in row.values())]):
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
            yield {plain(name): _filled(cell) for name, cell in row.items()}


def _table_rows(utf8: bytes, known: Collection[str]) -> Iterator[Fields]:
    def fit(row: Row) -> tuple[int, int, int]:
        return len({plain(cell) for cell in row.cells.values()}.intersection(known)), -row.number, row.width

    first = (row for mark in declared_delimiter(utf8) or ",\t;" for row in first_records(utf8, mark)[:50])
    if (header := max(first, key=fit, default=None)) is None:
        return
    names, cells = [plain(header.cells.get(at, "")) for at in range(header.width)], 0
    rows = records(utf8, header.delimiter, strict_from=header.number)
    for number, row in enumerate((row for row in rows if row.number > header.number), start=1):
        if (cells := cells + row.width) > _MOST_CELLS:
            raise invalid(f"The file has more than {_MOST_CELLS:,} cells")
        if max(row.cells) >= header.width:
            raise invalid(f"Row {number} has more cells than the header")
        if row.cells != header.cells:
            yield {name: row.cells.get(at) for at, name in enumerate(names[: row.width])}
