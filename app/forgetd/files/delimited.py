"""CSV and TSV. A row whose cells may have shifted, or run into other rows, is refused.

The header decides the delimiter. `csv.Sniffer` is misled by title rows, and takes quadratic time.
"""

import csv
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice

from forgetd.files.columns import Unused
from forgetd.files.decoding import LONGEST_ROW, lines
from forgetd.files.headers import DOUBTFUL_HEADER, FIRST_ROWS, Row, find_header, table_samples
from forgetd.files.json_files import Placed
from forgetd.files.refusals import invalid

DELIMITERS = "\t,;|"
_NO_DELIMITER = "\0"  # which no decoded file holds
_MOST_DELIMITERS = 250_000
_HEAD_BYTES = 1 << 17
_SEP_LINE = re.compile(rb'(?i)"?sep=([\t!#-/:-@^|~])"?[,;\t]*+(?:\r\n?|\n)')
_QUOTE = "Put the text in double quotes, and double those inside it"

csv.field_size_limit(max(csv.field_size_limit(), LONGEST_ROW))


def declared_delimiter(utf8: bytes) -> str | None:
    """By a first line such as `sep=;`, which Excel obeys and does not show."""
    return found[1].decode() if (found := _SEP_LINE.match(utf8)) else None


def records(utf8: bytes, delimiter: str, *, strict_from: int = 0, spaced: bool = False) -> Iterator[Row]:
    """Rows before number `strict_from` may have misplaced quotes, as a title may."""
    skipped = int(declared_delimiter(utf8) is not None)
    number, first_line, taken = 1, 1 + skipped, list[str]()

    def place() -> str:
        return f"Row {number}" if number == first_line else f"Row {number} (line {first_line})"

    def metered() -> Iterator[str]:
        size = cells = 0
        for line in islice(lines(utf8), skipped, None):
            if not taken:  # Files that were joined have byte-order marks inside.
                size, cells, line = 0, 0, line.removeprefix("\ufeff")
            size, cells = size + len(line), cells + line.count(delimiter)
            if size > LONGEST_ROW or cells > _MOST_DELIMITERS:
                raise invalid(f"{place()} is too long, or has a quote that is never closed")
            taken.append(line)
            yield line

    lenient = csv.reader(feed := metered(), delimiter=delimiter, skipinitialspace=spaced)
    strict = csv.reader(feed, lenient.dialect, strict=True)
    try:
        while (cells := next(lenient if number < strict_from else strict, None)) is not None:
            if "".join(cells).strip():
                filled = {at: cell for at, cell in enumerate(cells) if cell.strip()}
                yield Row(number, place(), filled, {}, "".join(taken), delimiter, len(cells))
            number, first_line = number + 1, first_line + len(taken)
            taken.clear()
    except csv.Error:
        raise invalid(f"{place()} has a quote that is misplaced or never closed. {_QUOTE}") from None


def first_records(utf8: bytes, delimiter: str) -> list[Row]:
    """Enough to tell the file's layout by. They may be cut short, and their quotes may be wrong."""
    head = utf8[:_HEAD_BYTES].decode(errors="ignore").encode()
    return list(islice(records(head, delimiter, strict_from=_HEAD_BYTES + 1), FIRST_ROWS))


def find_delimited_header(utf8: bytes, column: str, delimiters: str = DELIMITERS) -> Row | None:
    """By the delimiter that gives the earliest header, and then the widest."""
    marks = declared_delimiter(utf8) or delimiters
    found = (find_header(first_records(utf8, mark), column) for mark in marks)
    best = min(filter(None, found), key=lambda header: (header.number, -header.width), default=None)
    return undivided(best) if best else None


def undivided(header: Row) -> Row:
    """With one column, a comma can only be part of its cells."""
    return replace(header, delimiter=_NO_DELIMITER) if header.width == 1 else header


def is_spaced(header: Row) -> bool:
    """A space follows each delimiter, as in `id, text`."""
    return 0 < header.source.count(header.delimiter) == header.source.count(f"{header.delimiter} ")


def is_rule(row: Row) -> bool:
    """A line such as `---+---`, which Markdown and database shells draw."""
    return bool(re.fullmatch(r"[+|:,;\s]*+[-=][-=+|:,;\s]*+", row.source))


def rows_under(utf8: bytes, header: Row) -> Iterator[Row]:
    """A table that is drawn loses its rules and its padding."""
    rows = records(utf8, header.delimiter, strict_from=header.number + 1, spaced=is_spaced(header))
    below = (row for row in rows if row.number > header.number)
    first = list(islice(below, 1))
    is_drawn = any(map(is_rule, first)) or (header.delimiter == "|" and header.source.startswith("|"))
    for row in chain(first, below):
        if not is_drawn:
            yield row
        elif not is_rule(row):
            yield replace(row, cells={at: cell.strip() for at, cell in row.cells.items()})


def delimited_samples(utf8: bytes, header: Row, column: str, unused: Unused | None = None) -> Placed:
    return table_samples(header, _aligned(rows_under(utf8, header), header, column), column, unused)


def _aligned(rows: Iterator[Row], header: Row, column: str) -> Iterator[Row]:
    text_at, first = header.positions(column)[0], None
    for index, row in enumerate(rows):
        first = first or row
        if header.width == 1 and index < 5 and _is_wider_header(row, column):
            raise invalid(f"{row.place} {DOUBTFUL_HEADER}")
        # Some programs end every row with a delimiter. If only some rows are longer, their cells have moved.
        is_uneven = row.width != first.width and text_at < max(header.cells) and row.cells != header.cells
        widest = row if max(row.cells) >= header.width or row.width >= first.width else first
        is_after_last = text_at == max(header.cells) and text_at + 1 in row.cells
        if max(row.cells) >= header.width or ((is_uneven or is_after_last) and widest.width > header.width):
            raise invalid(f"{widest.place} has more cells than the header. {_QUOTE}")
        if fault := _missing_quotes(row, first, text_at):
            raise invalid(f"{row.place} {fault}. {_QUOTE}")
        yield row


def _is_wider_header(row: Row, column: str) -> bool:
    """A title that says only `Text` looks like the header of one column."""
    cells = filter(str.strip, re.split(f"[{DELIMITERS}]", row.cells[0][:2000]))
    parted = replace(row, cells=dict(enumerate(cells)))
    return bool(parted.positions(column)) and parted.is_all_names


def _missing_quotes(row: Row, first: Row, text_at: int) -> str | None:
    mark, text, after = row.delimiter, row.cells.get(text_at, ""), row.cells.get(text_at + 1, "")
    if after.startswith(" ") and text[:1] not in " " and text + mark + after in row.source:
        return "seems to have its text cut at a delimiter"
    # After an unquoted line break, `at home, on Monday` has words as its id, and a space before its text.
    is_indented = text.startswith(" ") and not first.cells.get(text_at, "").startswith(" ")
    if is_indented and mark + text in row.source:
        usual_id, own_id = (re.search(r"\d", either.cells.get(0, "")) for either in (first, row))
        if usual_id and not own_id:
            return "seems to be the rest of the text above it"
    # Each of its several lines starts as a row does, with an id like its own.
    if row.width > 1 and len(own_lines := re.findall(r"[^\r\n]+", row.source)) > 1:
        start, *others = {re.sub(r"\d+", "0", "".join(line.partition(mark)[:2])) for line in own_lines}
        if not others and "0" in start and start.endswith(mark):
            return "has a quote that seems to take in the rows below it"
    return None
