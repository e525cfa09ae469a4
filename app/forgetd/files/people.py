"""An export with a row for each person, as the fields of a request for each. A bad row stops no other."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from itertools import islice
from typing import Any

from forgetd.files import columns, days
from forgetd.files.columns import (
    BIRTH,
    EMAIL,
    FIRST,
    LAST,
    MIDDLE,
    NAME,
    PHONE,
    RECEIVED,
    REFERENCE,
    REGULATION,
)
from forgetd.files.headers import ROW_COUNT, Row
from forgetd.files.names import is_named, plain
from forgetd.files.refusals import invalid
from forgetd.files.samples import Reading
from forgetd.files.tables import people_table

MOST_ROWS = 10_000
_TEXT = "text"
_ONCE = (NAME, FIRST, MIDDLE, LAST, REFERENCE, RECEIVED, REGULATION, _TEXT)
_NOTHING = re.compile(r"(?i)[-?\u2013\u2014]*|n/a|null|nan|unknown|\(?(?:none|blank)\)?")
_GUARDED = re.compile(r"""'(?=[=+\-@\d])(.*)|="(.*)\"""", re.DOTALL)  # against being taken for a formula
_SUFFIX = re.compile(r"(?i)jr|sr|i+v?|phd|md|esq")
_SHAPES = {
    EMAIL: re.compile(r"[^\s@]+@[^\s@]+"),
    PHONE: re.compile(r"(?i)(?:[\W_]*\d){6}[\W\d]*(?:(?:ext|x)\W*\d+)?"),
}
_ROUNDED = re.compile(r"(?i)\d[.,]\d+e\+\d+")


@dataclass(frozen=True)
class PersonRow:
    place: str
    key: str  # The same when the file is mended and sent again, if it has references or no row is deleted.
    fields: dict[str, Any] = field(default_factory=dict)
    fault: str | None = None  # It follows the place, and quotes nothing.

    @property
    def fault_as_a_request(self) -> str | None:
        is_bare = not (self.fields.get("facts") or self.fields.get("samples"))
        return self.fault or ("has only a name. Add a detail, such as a phone number" if is_bare else None)


@dataclass(frozen=True)
class People:
    rows: list[PersonRow]
    warnings: list[str]


def read_people(content: bytes, reading: Reading | None = None, *, charset: str | None = None) -> People:
    reading = reading or Reading()
    header, below = people_table(content, reading, charset)
    given = (row for row in below if not _is_furniture(row, header))
    if not (rows := list(islice(given, MOST_ROWS + 1))):
        raise invalid("The file has a header, but no people")
    if len(rows) > MOST_ROWS:
        raise invalid(f"{rows[-1].place} is past the limit of {MOST_ROWS:,} people. Send the file in parts")
    layout, seen, found = _Layout(header, rows, reading.column), Counter[str](), []
    for row in rows:
        try:
            fields = layout.fields(row)
        except ValueError as error:
            found.append(PersonRow(row.place, "", fault=str(error)))
            continue
        seen[own := fields.get("external_id", f"row {row.number}")] += 1
        found.append(PersonRow(row.place, f"{own}/{seen[own]}", fields))
    return People(found, layout.unused.warnings(is_per_row=True))


def _is_furniture(row: Row, header: Row) -> bool:
    return row.cells == header.cells or bool(ROW_COUNT.fullmatch(",".join(row.cells.values()).strip()))


class _Layout:
    def __init__(self, header: Row, rows: list[Row], text_column: str) -> None:
        self.header, self.unused, self.at = header, columns.Unused(), defaultdict[str, list[int]](list)
        if option := next((name for name in ("dry_run", "review") if header.positions(name)), None):
            raise invalid(f"{header.place} names `{option}`. Give it as an option, for all the rows")
        for at, name in header.cells.items():
            if role := _TEXT if is_named(name, text_column) else columns.role_of(name):
                self.at[role].append(at)
            else:
                (self.unused.column if header.number else self.unused.key)(at, name)
        if self.at[FIRST] and not self.at[LAST]:  # As in `Vorname` and `Name`.
            self.at[LAST] = self.at.pop(NAME)
        if role := next((role for role in _ONCE if len(self.at[role]) > 1), None):
            both = " and ".join(map(columns.letter_of, self.at[role][:2]))
            raise invalid(f"Columns {both} could both hold the {role}. Rename one")
        dated = (at for role in (RECEIVED, BIRTH) for at in self.at[role])
        self.day_first = days.is_day_first([row.cells.get(at, "") for at in dated for row in rows])

    def fields(self, row: Row) -> dict[str, Any]:
        if self.header.width and max(row.cells) >= self.header.width:
            raise ValueError("has more cells than the header. Put a cell with a delimiter in double quotes")
        one = {role: next(self._cells(row, role), "") for role in _ONCE}
        facts = [(role, value) for role in columns.FACTS.values() for value in self._values(row, role)]
        found = {
            "subject": {"identifiers": [_name(one), *(value for role, value in facts if role in _SHAPES)]},
            "facts": [{"attribute": role, "value": value} for role, value in dict.fromkeys(facts)],
            "samples": [one[_TEXT].replace("\r\n", "\n")] * bool(one[_TEXT]),
            "external_id": one[REFERENCE],
            "regulation": plain(one[REGULATION]),
            "received_at": self.at[RECEIVED] and self._received(row, one[RECEIVED]).isoformat(),
        }
        return {name: value for name, value in found.items() if value}

    def _cells(self, row: Row, role: str) -> Iterator[str]:
        for at in self.at[role]:
            cell = row.cells.get(at, "").strip()
            if at in row.faults and not (row.epoch and re.fullmatch(r"\d+(?:\.\d+)?", cell)):
                raise ValueError(f"has no usable {role}: it {row.faults[at]}")
            if _ROUNDED.fullmatch(cell):
                raise ValueError(f"has its {role} rounded by a spreadsheet. Enter it as text")
            if not _NOTHING.fullmatch(cell):
                yield (guarded[1] or guarded[2]) if (guarded := _GUARDED.fullmatch(cell)) else cell

    def _values(self, row: Row, role: str) -> Iterator[str]:
        for cell in self._cells(row, role):
            if role == BIRTH and row.epoch and re.fullmatch(r"\d{1,5}", cell):
                yield days.moment_of(cell, None, row.epoch).date().isoformat()
            elif shape := _SHAPES.get(role):
                parts = [
                    part.strip() for part in re.split(r"[;|\n]|,(?!\s*(?i:ext|x))", cell) if part.strip()
                ]
                if not all(len(part) < 500 and shape.fullmatch(part) for part in parts):
                    raise ValueError(f"has something else in place of its {role}")
                yield from parts
            else:
                yield re.sub(r"\s*[\r\n]\s*", ", ", cell)

    def _received(self, row: Row, cell: str) -> datetime:
        """Without it, the deadline would be too late and nobody would know."""
        try:
            moment = days.moment_of(cell, self.day_first, row.epoch)
        except ValueError as error:
            raise ValueError(
                f"has a date received that {error}" if cell else "has no date received"
            ) from None
        if moment > datetime.now(UTC) + timedelta(days=1):
            raise ValueError("has a date received that lies in the future")
        return moment


def _name(cells: Mapping[str, str]) -> str:
    parts = [cells[FIRST], cells[MIDDLE], cells[LAST]]
    last, comma, first = cells[NAME].partition(",")
    whole = [last] if not comma or _SUFFIX.fullmatch(plain(first)) else [first, last]
    name = " ".join(" ".join(parts if parts[0] and parts[2] else whole if last else parts).split())
    if not any(map(str.isalpha, name)) or re.search(r"[\d@]", name):
        raise ValueError("has no name" + ", but a number or an address in its place" * bool(name))
    return name
