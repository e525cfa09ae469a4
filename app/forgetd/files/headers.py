"""What CSV files and spreadsheets share: finding the header, and the cells under it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import TypeVar

from forgetd.errors import InvalidInputError
from forgetd.files.decoding import with_line_feeds
from forgetd.files.json_files import parse_cell
from forgetd.files.names import is_named, plain
from forgetd.files.refusals import invalid

AnyRow = TypeVar("AnyRow", bound="Row")
NO_COLUMN = "No header names the column `text`, or the one given as `column`. Add a header, or give `column`"
_MOST_TITLE_ROWS = 20
_MOST_REPEATED_NAMES = 200_000  # in headers that come again, as on each page of a printed table
_NAME = re.compile(r"(?!\d)(?!.*\d{3})[^\s@]{1,30}(?: [^\s@]{1,30}){0,2}(?<![.!?:])")


@dataclass(frozen=True)
class Row:
    """A row that is not empty. `cells` holds those that are filled, by their position from 0."""

    number: int
    place: str
    cells: dict[int, str]
    faults: dict[int, str] = field(default_factory=dict)  # why a cell cannot be taken as text

    def positions(self, name: str) -> list[int]:
        return [at for at, cell in self.cells.items() if is_named(cell, name)]

    @property
    def is_all_names(self) -> bool:
        return not self.faults and all(_NAME.fullmatch(cell.strip()) for cell in self.cells.values())


def find_header(rows: Iterator[AnyRow], column: str) -> AnyRow | None:
    """Takes rows up to the header. A row of data in which a cell happens to say `text` is not one."""
    above: list[tuple[int, int, bool]] = []
    for row in islice(rows, _MOST_TITLE_ROWS + 1):
        if row.positions(column):
            if row.cells.get(0, "").strip().isdecimal():
                return None
            rivals = [(at, names) for at, width, names in above if width >= max(2, len(row.cells))]
            # An empty row parts a title from its table.
            follows_header = any(
                names and row.number - at == sum(one >= at for one, _, _ in above) for at, names in rivals
            )
            return None if follows_header or (rivals and not row.is_all_names) else row
        above.append((row.number, len(row.cells), row.is_all_names))
    return None


def table_samples(header: Row, rows: Iterator[Row], column: str) -> Iterator[tuple[str, object]]:
    texts, spans = header.positions(column), header.positions("spans")
    if len(texts) > 1 or len(spans) > 1:
        raise invalid(f"{header.place} names the text's column, or `spans`, twice. Rename one")
    if header.positions("dry_run"):
        raise invalid(
            f"{header.place} names `dry_run`, which is for a whole request. Give it as an option instead"
        )
    repeated = 0
    for index, row in enumerate(rows):
        if _is_header_again(row, header, column, texts[0], is_near=index < _MOST_TITLE_ROWS):
            if (repeated := repeated + len(row.cells)) > _MOST_REPEATED_NAMES:
                raise invalid(f"{row.place} repeats the header once too often. Keep only the first")
            continue
        if fault := next((row.faults[at] for at in texts + spans if at in row.faults), None):
            raise invalid(f"{row.place} {fault}")
        if (text := row.cells.get(texts[0])) is None:
            raise invalid(f"{row.place} has other cells, but no text. Fill it in, or delete the row")
        if spans and spans[0] in row.cells:
            yield row.place, _with_spans(row.place, text, row.cells[spans[0]])
        else:
            yield row.place, with_line_feeds(text)


def _is_header_again(row: Row, header: Row, column: str, text_at: int, *, is_near: bool) -> bool:
    """Refuses any other row that could be a header: what was taken for one may be a title, or data."""
    if not (positions := row.positions(column)):
        return False
    if len(row.cells) == len(header.cells) > 1:
        own, names = _names(row), _names(header)
        if positions == [text_at] and own == names:
            return True
        if sorted(own) == sorted(names):
            raise invalid(f"{row.place} repeats the header in another order. Send each table by itself")
    if text_at in positions or (is_near and len(row.cells) > len(header.cells) and row.is_all_names):
        raise doubtful_header(row)
    return False


def doubtful_header(row: Row) -> InvalidInputError:
    return invalid(f"{row.place} may be a header, or a sample. Keep one header, or send the texts as JSON")


def _names(row: Row) -> list[str]:
    return [plain(cell) for cell in row.cells.values()]


def _with_spans(place: str, text: str, cell: str) -> object:
    spans = parse_cell(place, cell)
    if "\r\n" in text and any(isinstance(one, dict) and "text" not in one for one in spans):
        raise invalid(
            f"{place} has CRLF in its text, which offsets may count as one or two. Give each span its `text`"
        )
    if any(not isinstance(one, dict) or "start" in one for one in spans):
        return {"text": text, "spans": spans}  # Offsets count the text as it is.
    for span in spans:
        if isinstance(span.get("text"), str):
            span["text"] = with_line_feeds(span["text"])
    return {"text": with_line_feeds(text), "spans": spans}
