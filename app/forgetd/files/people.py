"""An export with a row for each person, as the fields of a request for each. A bad row stops no other."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from email.utils import parseaddr
from itertools import islice
from typing import Any

from forgetd.files import columns, days
from forgetd.files.columns import (
    ADDRESS,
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
    USERNAME,
)
from forgetd.files.headers import ROW_COUNT, Row
from forgetd.files.names import is_named, of_a_person, plain
from forgetd.files.refusals import invalid
from forgetd.files.samples import Reading
from forgetd.files.tables import people_table

MOST_ROWS = 10_000
_TEXT = "text"
_ONCE = (NAME, FIRST, MIDDLE, LAST, REFERENCE, RECEIVED, REGULATION, _TEXT)
_NOTHING = re.compile(r"(?i)[-?\u2013\u2014]*|n/a|null|nan|unknown|\(?(?:none|blank)\)?")
_GUARDED = re.compile(r"""'(?=[=+\-@\d])(.*)|="(.*)\"""", re.DOTALL)  # against being taken for a formula
_SHAPES = {
    EMAIL: re.compile(r"[^\s@]+@[^\s@]+"),
    PHONE: re.compile(r"(?:[\W_]*\d){6}[\W\d]*"),
}
_EXTENSION = re.compile(r"(?i),? ?(?:ext\w*\.?|x) ?\d{1,5}\b")
_NO_YEAR = re.compile(r"(?!(?:19|20)\d\d$)\d{1,5}(?:\.\d+)?")  # but a workbook's date
_ROUNDED = re.compile(r"(?i)\d[.,]\d+e\+\d+")


@dataclass(frozen=True)
class PersonRow:
    place: str
    key: str  # The same when the file is mended and sent again, if it has references or no row is deleted.
    fields: dict[str, Any] = field(default_factory=dict)
    fault: str | None = None  # It follows the place, and quotes nothing. Then `fields` has a name at most.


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
        reference = "".join(row.cells.get(at, "").strip() for at in layout.at[REFERENCE])
        seen[own := reference or f"row {row.number}"] += 1
        fields, fault = dict[str, Any](), None
        try:
            fields["subject"] = {"identifiers": [name := layout.name(row)]}
            fields = layout.fields(row, name)
        except ValueError as error:
            fault = str(error)
        found.append(PersonRow(row.place, f"{own}/{seen[own]}", fields, fault))
    return People(found, layout.unused.warnings(is_per_row=True))


def _is_furniture(row: Row, header: Row) -> bool:
    return row.cells == header.cells or bool(ROW_COUNT.fullmatch(",".join(row.cells.values()).strip()))


class _Layout:
    def __init__(self, header: Row, rows: list[Row], text_column: str) -> None:
        self.header, self.unused, self.at = header, columns.Unused(), defaultdict[str, list[int]](list)
        if option := next((name for name in ("dry_run", "review") if header.positions(name)), None):
            raise invalid(f"{header.place} names `{option}`. Give it as an option, for all the rows")
        for at, name in header.cells.items():
            role = _TEXT if is_named(name, text_column) else columns.role_of(name)
            if role and not _holds_words(role, [row.cells[at] for row in rows if at in row.cells]):
                self.at[role].append(at)
            else:
                (self.unused.column if header.number else self.unused.key)(at, name)
        if role := next((role for role in _ONCE if len(self.at[role]) > 1), None):
            both = " and ".join(map(columns.letter_of, self.at[role][:2]))
            raise invalid(f"Columns {both} could both hold the {role}. Rename one")
        dated = (at for role in (RECEIVED, BIRTH) for at in self.at[role])
        self.day_first = days.is_day_first([row.cells.get(at, "") for at in dated for row in rows])

    def name(self, row: Row) -> str:
        """Beside only one half of a name, `Name` is the other half or the whole."""
        if self.header.width and max(row.cells) >= self.header.width:
            raise ValueError("has more cells than the header. Put a cell with a delimiter in double quotes")
        first, middle, last, whole = (
            "".join(row.cells.get(at, "").strip() for at in self.at[role])
            for role in (FIRST, MIDDLE, LAST, NAME)
        )
        if (first and last) or not whole:
            whole = f"{first} {middle} {last}"
        elif (first + last).casefold() not in re.split(r"[ ,]+", whole.casefold()):
            whole = f"{first} {whole} {last}"
        name = of_a_person(whole)
        if _NOTHING.fullmatch(name) or not any(map(str.isalpha, name)) or re.search(r"[\d@#]", name):
            raise ValueError("has no name" + ", but something else in its place" * bool(name))
        return name

    def fields(self, row: Row, name: str) -> dict[str, Any]:
        one = {role: next(self._cells(row, role), "") for role in (REFERENCE, RECEIVED, REGULATION, _TEXT)}
        facts = [(role, value) for role in columns.FACTS.values() for value in self._values(row, role)]
        identifiers = [name, *(value for role, value in facts if role in _SHAPES)]
        if any(plain(own) in plain(one[REFERENCE]) for own in identifiers):
            raise ValueError("has the person's details in its reference, which reports show. Remove them")
        found = {
            "subject": {"identifiers": identifiers},
            "facts": [{"attribute": role, "value": value} for role, value in dict.fromkeys(facts)],
            "samples": [one[_TEXT].replace("\r\n", "\n")] * bool(one[_TEXT]),
            "external_id": one[REFERENCE],
            "regulation": plain(one[REGULATION]),
            "received_at": self.at[RECEIVED] and self._received(row, one[RECEIVED]).isoformat(),
        }
        return {key: value for key, value in found.items() if value}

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
        cells = [*self._cells(row, role)]
        for cell in ["\n".join(cells)] if role == ADDRESS and cells else cells:
            if role == BIRTH and row.epoch and _NO_YEAR.fullmatch(cell):
                yield days.moment_of(cell, None, row.epoch).date().isoformat()
            elif shape := _SHAPES.get(role):
                parts = re.split(r"[;,|\n]", _EXTENSION.sub("", cell) if role == PHONE else cell)
                parts = [part.strip() for part in parts if part.strip()]
                if role == EMAIL:
                    parts = [parseaddr(part.removeprefix("mailto:"))[1] for part in parts]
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


def _holds_words(role: str, cells: list[str]) -> bool:
    """Under `Account` or `Card` there may be a company or a brand."""
    is_a_number = role in columns.FACTS.values() and role not in (*_SHAPES, ADDRESS, USERNAME)
    return is_a_number and bool(cells) and not any(re.search(r"\d", cell) for cell in cells)
