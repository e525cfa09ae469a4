"""A file of people as a header and its rows, whichever format it is in."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Any

from forgetd.files import columns, delimited
from forgetd.files.decoding import as_utf8
from forgetd.files.formats import is_json, unfenced
from forgetd.files.headers import FIRST_ROWS, USUAL_TITLE_ROWS, Row
from forgetd.files.json_files import json_values
from forgetd.files.refusals import ZIP, invalid
from forgetd.files.samples import Reading

Table = tuple[Row, Iterable[Row]]
_NO_NAME = "No header names the person. Call that column `name`, or use `first name` and `last name`"
_MOST_KEYS = 1000


def people_table(content: bytes, reading: Reading, charset: str | None) -> Table:
    if content.startswith(ZIP):
        return _of_a_workbook(content, reading.sheet)
    utf8 = unfenced(as_utf8(content, reading.encoding, charset))
    if reading.format in ("json", "jsonl") or (reading.format is None and is_json(utf8)):
        return _of_json(utf8)
    marks = delimited.declared_delimiter(utf8) or ("\t" if reading.format == "tsv" else delimited.DELIMITERS)
    found = [own for mark in marks if (own := _header_among(delimited.first_records(utf8, mark)))]
    if (header := max(found, key=lambda row: (len(_roles(row)), row.width), default=None)) is None:
        raise invalid(_NO_NAME)
    header = delimited.undivided(header)
    return header, delimited.rows_under(utf8, header)


def _header_among(rows: Sequence[Row]) -> Row | None:
    """A title may say `Customer`, and so may a cell, so it is the first of the widest."""
    named = (row for row in rows[: USUAL_TITLE_ROWS + 1] if _roles(row) & {columns.NAME, columns.LAST})
    return max(named, key=lambda row: len(row.cells), default=None)


def _roles(row: Row) -> set[str]:
    return {role for cell in row.cells.values() if (role := columns.role_of(cell))}


def _of_a_workbook(content: bytes, sheet: str | None) -> Table:
    from forgetd.files.spreadsheets import readable, sheets  # openpyxl is slow to import.

    tables = []
    with readable(content) as archive:
        for _, _, rows in sheets(archive, sheet):
            if header := _header_among(first := list(islice(rows, FIRST_ROWS))):
                tables.append((header, [row for row in chain(first, rows) if row.number > header.number]))
    if len(tables) > 1:
        raise invalid("More than one sheet names people. Give a name or number as `sheet`")
    if not tables:
        raise invalid(_NO_NAME)
    return tables[0]


def _of_json(utf8: bytes) -> Table:
    """A key's position is its place among all the file's keys."""
    keys, rows = dict[str, int](), list[Row]()
    for number, (place, item) in enumerate(_json_items(utf8), start=1):
        if not isinstance(item, dict):
            raise invalid(f"{place} is not an object")
        row = Row(number, place, {})
        for key, value in item.items():
            at = keys.setdefault(key, len(keys))
            parts = [part for part in (value if isinstance(value, list) else [value]) if part is not None]
            if text := "\n".join(map(str, parts)).strip():
                row.cells[at] = text
            if not all(type(part) in (str, int) for part in parts):
                row.faults[at] = "is neither a string nor a whole number"
        if len(keys) > _MOST_KEYS:
            raise invalid(f"{place} brings the file to more than {_MOST_KEYS:,} different keys")
        rows += [row] if row.cells else []
    if (header := _header_among([Row(0, "The JSON", dict(enumerate(keys)))])) is None:
        raise invalid(_NO_NAME)
    return header, rows


def _json_items(utf8: bytes) -> Iterator[tuple[str, Any]]:
    for line, value in json_values(utf8):
        inside = (
            value.values() if isinstance(value, dict) and not any(map(columns.role_of, value)) else [value]
        )
        if len(lists := [own for own in inside if isinstance(own, list)]) == 1:
            yield from ((f"Item {number}", item) for number, item in enumerate(lists[0], start=1))
        else:
            yield f"Line {line}", value
