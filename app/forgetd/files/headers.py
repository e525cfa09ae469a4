"""What CSV files and spreadsheets share: the header, the samples under it, and any footer under those."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from itertools import chain, pairwise

from forgetd.files.columns import Unused
from forgetd.files.json_files import Placed, parse_cell
from forgetd.files.names import is_named, plain
from forgetd.files.refusals import invalid

NO_COLUMN = (
    "No header names the column `text`, or the one given as `column`. Add a header, or give `column`. "
    "If each row is a person, give `per` as row"
)
DOUBTFUL_HEADER = "may be a header, or a sample. Keep one header, or send the texts as JSON"
USUAL_TITLE_ROWS, FIRST_ROWS = 20, 1000
_MOST_REPEATED_NAMES = 200_000  # in headers that come again, as on each page of a printed table
_NAME = re.compile(r"(?!\d)(?!.*\d{3})[^\s@]{1,30}(?: [^\s@]{1,30}){0,2}(?<![.!?:])")
# What programs and people write under a table: a count of its rows, a total, the time of the export.
ROW_COUNT = re.compile(  # as psql, sqlcmd, MySQL, Oracle and Db2 print it
    r"(?i)[(\[]?(\d{1,9}(?:,\d{3}){0,2}) (?:row|record|zeile|ligne|fila|linha|行)(?:[sn]|\(s\))?"
    r"(?: (?:affected|selected|returned|fetched|found|exported|in set))?[)\].]?(?: \([\d.,]+ ?\w+\))?"
)
_TOTAL = re.compile(
    r"(?i)\W{0,9}(?:grand |sub-?|row |record )?(?:totals?|sum|count|rows|records|summe|gesamt|page \d+ of)"
    r"(?:[\W\d]{1,40}(?:rows?|records?|requests?|samples?|items?|entries|count))?[\W\d]{0,80}"
)
_LAST_WORDS = re.compile(
    r"(?i)\W{0,9}(?:(?:report )?(?:generated|exported|printed)(?: on | at | by |:| \d)"
    r"|end of (?:report|file|data|list|export)|(?:completion time|time|elapsed): \d)"
)


@dataclass(frozen=True)
class Row:
    """A row that is not empty."""

    number: int
    place: str
    cells: dict[int, str]  # those that are filled, by their position from 0
    faults: dict[int, str] = field(default_factory=dict)  # why a cell cannot be taken as text
    source: str = ""  # This and the next two are only of CSV.
    delimiter: str = ""
    width: int = 0  # with the empty cells
    epoch: datetime | None = None  # of a workbook, which stores a date as the days since then

    def positions(self, name: str) -> list[int]:
        return [at for at, cell in self.cells.items() if is_named(cell, name)]

    @property
    def is_all_names(self) -> bool:
        return not self.faults and all(_NAME.fullmatch(cell.strip()) for cell in self.cells.values())


def find_header(rows: Sequence[Row], column: str) -> Row | None:
    """A row of data in which a cell happens to say `text` is not one."""
    if (index := next((at for at, row in enumerate(rows) if row.positions(column)), None)) is None:
        return None
    header = rows[index]
    as_wide = {at: row for at, row in enumerate(rows[:index]) if len(row.cells) >= len(header.cells)}
    rivals = {at: row for at, row in as_wide.items() if len(row.cells) > 1}
    # An empty row parts a title from its table.
    if any(row.is_all_names and header.number - row.number == index - at for at, row in rivals.items()):
        return None
    if header.cells.get(0, "").strip().isdecimal() or (rivals and not header.is_all_names):
        return None
    if len(as_wide) > USUAL_TITLE_ROWS:
        fault = f"may be a header under {index} title rows, or a sample. Delete any title rows"
        return replace(header, faults=dict.fromkeys(header.cells, fault))
    return header


def table_samples(header: Row, rows: Iterable[Row], column: str, unused: Unused | None = None) -> Placed:
    texts, spans = header.positions(column), header.positions("spans")
    if len(texts) > 1 or len(spans) > 1:
        raise invalid(f"{header.place} names the text's column, or `spans`, twice. Rename one")
    if header.positions("dry_run"):
        raise invalid(f"{header.place} names `dry_run`, which is for a whole request. Give it as an option")
    unused = unused or Unused()
    for at, name in header.cells.items():
        if at not in texts + spans:
            unused.column(at, name)
    for row in chain([header], _data_rows(header, rows, column)):
        if fault := next((row.faults[at] for at in texts + spans if at in row.faults), None):
            raise invalid(f"{row.place} {fault}")
        if (text := row.cells.get(texts[0])) is None:
            raise invalid(f"{row.place} has other cells, but no text. Fill it in, or delete the row")
        for at in row.cells.keys() - header.cells.keys():
            unused.column(at, "")
        if row is not header:
            yield row.place, _sample(row.place, text, row.cells.get(spans[0]) if spans else None)


def _data_rows(header: Row, rows: Iterable[Row], column: str) -> Iterator[Row]:
    """Without the header where it comes again, and without counts of the rows."""
    above, count, repeated = header, 0, 0
    for row, below in pairwise(chain(rows, [header])):
        line = ",".join(row.cells.values()).strip()
        is_apart, is_last = row.number > above.number + 1, below is header
        is_narrower = max(row.width, len(row.cells)) < 2 <= len(above.cells)
        is_afterword = is_last and is_apart and count and is_narrower
        if _is_header_again(row, header, below, column, is_apart=is_apart):
            if (repeated := repeated + len(row.cells)) > _MOST_REPEATED_NAMES:
                raise invalid(f"{row.place} repeats the header once too often. Keep only the first")
        elif is_row_count(row.place, line, count):
            count = 0
        elif is_afterword or is_summary(line, is_last=is_last):
            detail = f"{row.place} seems to be a total or a footer. Delete it, or send the texts as JSON"
            raise invalid(detail)
        else:
            count += 1
            yield row
        above = row


def _is_header_again(row: Row, header: Row, below: Row, column: str, *, is_apart: bool) -> bool:
    """Refuses any other row that could be a header: what was taken for one may be a title, or data."""
    if not (positions := row.positions(column)):
        return False
    own, names = ([plain(cell) for cell in either.cells.values()] for either in (row, header))
    text_at = header.positions(column)[0]
    if len(own) > 1 and own == names and positions == [text_at]:
        return True
    if len(own) > 1 and sorted(own) == sorted(names):
        raise invalid(f"{row.place} repeats the header in another order. Send each table by itself")
    # Under a `text` that is the value of a column such as `type`, there is another word like it.
    under = "" if below is header else below.cells.get(positions[0], "").strip()
    heads_texts = not re.fullmatch(r"[A-Za-z_/-]*", under)
    is_placed_as_header = is_apart or heads_texts or len(own) > len(names)
    has_a_name_as_text = _NAME.fullmatch(row.cells.get(text_at, "id").strip())
    if text_at in positions or (is_placed_as_header and has_a_name_as_text):
        raise invalid(f"{row.place} {DOUBTFUL_HEADER}")
    return False


def _sample(place: str, text: str, spans_cell: str | None) -> object:
    if spans_cell is None:
        return _with_line_feeds(text)
    spans = parse_cell(place, spans_cell)
    if "\r\n" in text and any(isinstance(span, dict) and "text" not in span for span in spans):
        raise invalid(
            f"{place} has CRLF in its text, which offsets may count as one or two. Give each span its `text`"
        )
    if any(not isinstance(span, dict) or "start" in span for span in spans):
        return {"text": text, "spans": spans}  # Offsets count the text as it is.
    for span in spans:
        if isinstance(span.get("text"), str):
            span["text"] = _with_line_feeds(span["text"])
    return {"text": _with_line_feeds(text), "spans": spans}


def _with_line_feeds(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def is_row_count(place: str, line: str, rows_above: int) -> bool:
    """Only a count that is right can be left out without asking."""
    if (found := ROW_COUNT.fullmatch(line)) and int(found[1].replace(",", "")) != rows_above:
        raise invalid(f"{place} is a footer that counts other than the {rows_above:,} rows read. Check them")
    return bool(found)


def is_summary(line: str, *, is_last: bool) -> bool:
    return bool(_TOTAL.fullmatch(line) or (is_last and _LAST_WORDS.match(line)))
