"""CSV and TSV. A row whose cells may have shifted, or run into other rows, is refused."""

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice

from forgetd.files.decoding import LONGEST_ROW, lines
from forgetd.files.headers import Row, doubtful_header, find_header, table_samples
from forgetd.files.names import is_named
from forgetd.files.refusals import invalid

DELIMITERS = "\t,;|"
_NO_DELIMITER = "\0"  # which no decoded file holds
_MOST_DELIMITERS = 250_000
_HEAD_BYTES = 1 << 17
_SEP_LINE = re.compile(rb'(?i)"?sep=([\t!#-/:-@^|~])"?[,;\t]*+(?:\r\n?|\n)')
_QUOTE = "Put the text in double quotes, and double those inside it"

csv.field_size_limit(max(csv.field_size_limit(), LONGEST_ROW))


@dataclass(frozen=True)
class Record(Row):
    width: int = 0  # with its empty cells
    source: str = ""


@dataclass(frozen=True)
class Layout:
    delimiter: str
    header: Record

    @property
    def is_spaced(self) -> bool:
        """A space follows each delimiter, as in `id, text`."""
        return 0 < self.header.source.count(self.delimiter) == self.header.source.count(f"{self.delimiter} ")


def declared_delimiter(utf8: bytes) -> str | None:
    """By a first line such as `sep=;`, which Excel obeys and does not show."""
    return found[1].decode() if (found := _SEP_LINE.match(utf8)) else None


def records(utf8: bytes, delimiter: str, *, strict_from: int = 0, spaced: bool = False) -> Iterator[Record]:
    """Rows before number `strict_from` may have misplaced quotes, as a title may."""
    source = lines(utf8)
    line = len(list(islice(source, 1 if declared_delimiter(utf8) else 0))) + 1
    number, taken = 1, list[str]()

    def place() -> str:
        return f"Row {number}" if number == line else f"Row {number} (line {line})"

    def metered() -> Iterator[str]:
        size = cells = 0
        for one in source:
            if not taken:  # Files that were joined have byte-order marks inside.
                size, cells, one = 0, 0, one.removeprefix("\ufeff")
            size, cells = size + len(one), cells + one.count(delimiter)
            if size > LONGEST_ROW or cells > _MOST_DELIMITERS:
                raise invalid(f"{place()} is too long, or has a quote that is never closed")
            taken.append(one)
            yield one

    feed = metered()
    lenient, strict = (
        csv.reader(feed, delimiter=delimiter, skipinitialspace=spaced, strict=one) for one in (False, True)
    )
    try:
        while (cells := next(lenient if number < strict_from else strict, None)) is not None:
            if "".join(cells).strip():
                filled = {at: cell for at, cell in enumerate(cells) if cell.strip()}
                yield Record(number, place(), filled, width=len(cells), source="".join(taken))
            number, line = number + 1, line + len(taken)
            taken.clear()
    except csv.Error:
        raise invalid(f"{place()} has a quote that is misplaced or never closed. {_QUOTE}") from None


def first_records(utf8: bytes, delimiter: str) -> list[Record]:
    """Enough to tell the file's layout by. They may be cut short, and their quotes may be wrong."""
    head = utf8[:_HEAD_BYTES].decode(errors="ignore").encode()
    return list(islice(records(head, delimiter, strict_from=_HEAD_BYTES + 1), 50))


def find_layout(utf8: bytes, column: str, delimiters: str = DELIMITERS) -> Layout | None:
    """By the delimiter that gives the earliest header, and then the widest."""
    found = [
        Layout(delimiter, header)
        for delimiter in declared_delimiter(utf8) or delimiters
        if (header := find_header(iter(first_records(utf8, delimiter)), column))
    ]
    best = min(found, key=lambda one: (one.header.number, -one.header.width), default=None)
    # With one column, a comma can only be part of the text.
    return Layout(_NO_DELIMITER, best.header) if best and best.header.width == 1 else best


def delimited_samples(utf8: bytes, layout: Layout, column: str) -> Iterator[tuple[str, object]]:
    rows = records(utf8, layout.delimiter, strict_from=layout.header.number + 1, spaced=layout.is_spaced)
    below: Iterator[Record] = (row for row in rows if row.number > layout.header.number)
    if layout.delimiter == _NO_DELIMITER:
        below = _without_wider_header(below, column)
    elif layout.delimiter == "|" and layout.header.source.startswith("|"):
        below = _from_markdown(below)
    return table_samples(layout.header, _aligned(below, layout, layout.header.positions(column)[0]), column)


def _without_wider_header(rows: Iterator[Record], column: str) -> Iterator[Record]:
    """A title that says only `Text` looks like the header of one column."""
    for row in islice(rows, 5):
        cells = re.split(f"[{DELIMITERS}]", row.cells[0][:2000])
        split = Row(row.number, row.place, {at: one for at, one in enumerate(cells) if one.strip()})
        if any(is_named(one, column) for one in cells) and split.is_all_names:
            raise doubtful_header(row)
        yield row
    yield from rows


def _from_markdown(rows: Iterator[Record]) -> Iterator[Record]:
    for index, row in enumerate(rows):
        if index or row.source.strip("|:- \r\n"):  # The first is the rule under the header.
            yield replace(row, cells={at: cell.strip() for at, cell in row.cells.items()})


def _aligned(rows: Iterator[Record], layout: Layout, text_at: int) -> Iterator[Record]:
    header, first = layout.header, None
    is_last = text_at == max(header.cells)
    for row in rows:
        first = first or row
        # Some programs end every row with a delimiter. If only some rows are longer, their cells have moved.
        is_uneven = row.width != first.width and not is_last and row.cells != header.cells
        if is_last and text_at + 1 in row.cells and row.width > header.width:
            raise invalid(f"{row.place} has more cells than the header. {_QUOTE}")
        widest = max(row, first, key=lambda one: one.width)
        if max(row.cells) >= header.width or (is_uneven and widest.width > header.width):
            place = (row if max(row.cells) >= header.width else widest).place
            raise invalid(f"{place} has more cells than the header. {_QUOTE}")
        text, after = row.cells.get(text_at, " "), row.cells.get(text_at + 1, "")
        is_unquoted = f"{text}{layout.delimiter}{after}" in row.source
        if after.startswith(" ") and not text.startswith(" ") and is_unquoted:
            raise invalid(f"{row.place} seems to have its text cut at a delimiter. {_QUOTE}")
        if _is_rest_of_a_text(row, first, text_at, layout.delimiter):
            raise invalid(f"{row.place} seems to be the rest of the text above it. {_QUOTE}")
        if _holds_rows(row, layout.delimiter):
            raise invalid(f"{row.place} has a quote that seems to take in the rows below it. {_QUOTE}")
        yield row


def _is_rest_of_a_text(row: Record, first: Record, text_at: int, delimiter: str) -> bool:
    """After an unquoted line break, `at home, on Monday` has words as its id, and a space before its text."""
    if not (text := row.cells.get(text_at, "")).startswith(" ") or delimiter + text not in row.source:
        return False
    usual, own = (bool(re.search(r"\d", one.cells.get(0, ""))) for one in (first, row))
    return usual and not own and not first.cells.get(text_at, "").startswith(" ")


def _holds_rows(row: Record, delimiter: str) -> bool:
    """Whether each of its several lines starts as a row does, with an id like its own."""
    if row.width < 2 or len(own := [one for one in re.split(r"[\r\n]+", row.source) if one]) < 2:
        return False
    starts = (re.sub(r"\d+", "0", "".join(one.partition(delimiter)[:2])) for one in own)
    return (
        "0" in (start := next(starts)) and start.endswith(delimiter) and all(one == start for one in starts)
    )
