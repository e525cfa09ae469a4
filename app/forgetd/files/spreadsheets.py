"""xlsx, through the parts of openpyxl that stream.

Its `load_workbook` trusts a sheet's recorded size, pads sparse rows, and reads a formula that was never
calculated as an empty cell.
"""

import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from io import BytesIO
from itertools import chain, islice
from typing import Any
from xml.etree.ElementTree import Element, XMLPullParser
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

from openpyxl.cell.text import Text
from openpyxl.reader.excel import ExcelReader
from openpyxl.utils.escape import unescape
from openpyxl.worksheet._reader import FORMULA_TAG, ROW_TAG, WorkSheetParser
from openpyxl.xml.constants import SHARED_STRINGS, SHEET_MAIN_NS

from forgetd.errors import InvalidInputError
from forgetd.files.columns import Unused
from forgetd.files.headers import FIRST_ROWS, NO_COLUMN, Row, find_header, table_samples
from forgetd.files.json_files import Placed
from forgetd.files.refusals import invalid

MOST_BYTES = 48_000_000
_MOST_PARTS = 10_000
_MOST_ELEMENTS = 1_000_000
_MOST_NAMES = 1000  # of elements and attributes, which a parser remembers
_HELD_BYTES, _HELD_ELEMENTS = 2_000_000, 50_000  # in one row, or in a part that is parsed whole
_CHUNK = 1 << 16
# A parser repeats a DTD's values and a namespace at each use. A NUL means UTF-16, which would hide them.
_AMPLIFIERS = (rb"<!DOCTYPE", rb"\0", rb"""xmlns(?::[^\s:=]*+)?\s*+=\s*+(?:"[^"]{200}|'[^']{200})""")
TOO_LARGE = (
    "The workbook is too large when unpacked. Delete unused sheets, rows and columns, or save it as CSV"
)
_NOTES = re.compile(r"(?i)notes?|read ?me|about|info\w*|instructions?|cover|summary|legend|lookups?|metadata")
_NOT_TEXT = "has a number, date or truth value, which may not be stored as it is shown. Enter it as text"
_ERROR = "has an error where its text should be. Mend the formula"
_NO_VALUE = "has a formula without a saved value. Open the file in a spreadsheet program and save it"


class Archive(ZipFile):
    """A zip archive of XML, read within a budget. The sizes that it declares are not believed."""

    def __init__(self, content: bytes) -> None:
        self.fp = None  # The finalizer reads it, even after a refusal.
        if content.count(b"PK\x01\x02") > _MOST_PARTS:
            raise invalid(TOO_LARGE)
        super().__init__(io.BytesIO(content))
        self._bytes = self._elements = 0

    def read(self, name: str | ZipInfo, pwd: bytes | None = None) -> bytes:
        """A small part, for openpyxl to parse whole."""
        if (xml := self._unpacked(name, _HELD_BYTES)).count(b"<") > _HELD_ELEMENTS:
            raise invalid(TOO_LARGE)
        return bytes(xml)

    def elements(self, name: str, tag: str) -> Iterator[Element]:
        """Each whole element with this tag. Nothing else of the part is kept."""
        opened, names = list[Element](), set[str]()
        inside = held = released_at = 0
        for at, events in _parsed(self._unpacked(name, MOST_BYTES)):
            for event, element in events:
                if event == "start":
                    opened.append(element)
                    names.update((element.tag, *element.keys()))
                    inside, held = inside + (element.tag == tag), held + 1
                    continue
                if opened.pop().tag == tag and not (inside := inside - 1):
                    yield element
                if opened and not inside:
                    del opened[-1][:]
                    held, released_at = len(opened), at
            if held > _HELD_ELEMENTS or at - released_at > _HELD_BYTES or len(names) > _MOST_NAMES:
                raise invalid(TOO_LARGE)

    def _unpacked(self, name: str | ZipInfo, most_bytes: int) -> bytearray:
        part, xml = self.getinfo(name) if isinstance(name, str) else name, bytearray()
        if part.compress_type not in (ZIP_STORED, ZIP_DEFLATED):  # Only these unpack a piece at a time.
            raise BadZipFile
        with self.open(part) as file:
            while chunk := file.read(_CHUNK):
                xml += chunk
                self._bytes += len(chunk)
                self._elements += chunk.count(b"<") - chunk.count(b"</")
                if len(xml) > most_bytes or self._bytes > MOST_BYTES or self._elements > _MOST_ELEMENTS:
                    raise invalid(TOO_LARGE)
        if any(re.search(pattern, xml) for pattern in _AMPLIFIERS):
            raise BadZipFile
        return xml


def _parsed(xml: bytearray) -> Iterator[tuple[int, Iterator[Any]]]:
    parser: XMLPullParser[Element] = XMLPullParser(("start", "end"))
    for at in range(0, len(xml), _CHUNK):
        parser.feed(xml[at : at + _CHUNK])
        yield at, parser.read_events()
    parser.close()
    yield len(xml), parser.read_events()


def workbook_samples(content: bytes, column: str, sheet: str | None, unused: Unused | None = None) -> Placed:
    with readable(content) as archive:
        yield from table_samples(*_table(archive, column, sheet), column, unused)


@contextmanager
def readable(content: bytes) -> Iterator[Archive]:
    try:
        with Archive(content) as archive:
            yield archive
    except InvalidInputError:
        raise
    except Exception:  # openpyxl has no error of its own, and those that it raises may quote the file.
        raise invalid(
            "The file is damaged, or is not a usual xlsx workbook but, say, .ods, .docx, .zip or "
            "Strict Open XML. Save it as xlsx, CSV or plain text"
        ) from None


def sheets(archive: Archive, sheet: str | None) -> Iterator[tuple[int, str, Iterator[Row]]]:
    """The number, the name and the rows of each, or of the one that is asked for."""
    ZipFile(empty := BytesIO(), "w").close()
    reader: Any = ExcelReader(empty, keep_links=False)
    reader.archive = archive
    reader.read_manifest()
    reader.read_workbook()
    if not (tabs := [(tab.name, reader.parser.rels[tab.id].target) for tab in reader.parser.sheets]):
        raise BadZipFile
    part = reader.package.find(SHARED_STRINGS)
    strings = list(_strings(archive, part.PartName[1:])) if part else []
    for number in _chosen([name for name, _ in tabs], sheet):
        (name, path), suffix = tabs[number - 1], f" of sheet {number}" * (len(tabs) > 1)
        yield number, name, _rows(archive, path, strings, suffix, reader.wb.epoch)


def _table(archive: Archive, column: str, sheet: str | None) -> tuple[Row, Iterator[Row]]:
    tables, headless = {}, {}
    for number, name, rows in sheets(archive, sheet):
        if header := find_header(first := list(islice(rows, FIRST_ROWS)), column):
            tables[number] = header, chain([row for row in first if row.number > header.number], rows)
        elif not _NOTES.fullmatch(name.strip()):
            headless[number] = first
        if len(tables) > 1:
            both = " and ".join(map(str, tables))
            raise invalid(f"Sheets {both} both have the text's column. Give a name or number as `sheet`")
    if not tables:
        raise invalid(NO_COLUMN)
    found, (header, below) = tables.popitem()
    for number, first in headless.items():
        if any(_may_continue(header, row, column) for row in first):
            raise invalid(
                f"Sheet {number} has no header with the text's column, but may go on from sheet {found}. "
                f"Move its rows there, or give `sheet` as {found} to leave it out"
            )
    return header, below


def _may_continue(header: Row, row: Row, column: str) -> bool:
    """It has text in the text's column, or is as wide as the table and has words somewhere."""
    texts = {at: cell for at, cell in row.cells.items() if at not in row.faults}
    if header.positions(column)[0] in texts:
        return True
    return len(row.cells) >= len(header.cells) and any(" " in text.strip() for text in texts.values())


def _chosen(names: list[str], sheet: str | None) -> list[int]:
    numbers = list(range(1, len(names) + 1))
    if sheet is None:
        return numbers
    named = [number for number in numbers if names[number - 1].strip().casefold() == sheet.strip().casefold()]
    if chosen := named or [number for number in numbers if str(number) == sheet.strip()]:
        return chosen
    raise invalid(f"The workbook has no such `sheet`. Give a name, or a number from 1 to {len(names)}")


def _strings(archive: Archive, path: str) -> Iterator[str]:
    """Still escaped: openpyxl's own reader makes a literal `_x000D_` look like an escape."""
    element: Any  # openpyxl's stubs ask for lxml's kind, but either will do.
    for element in archive.elements(path, f"{{{SHEET_MAIN_NS}}}si"):
        yield text.content if (text := Text.from_tree(element)) else ""


def _rows(archive: Archive, path: str, strings: list[str], suffix: str, epoch: datetime) -> Iterator[Row]:
    parser: Any = WorkSheetParser(BytesIO(), strings, data_only=True)
    size = 0
    for element in archive.elements(path, ROW_TAG):
        number, cells = parser.parse_row(element)
        parser.row_dimensions.clear()
        row = Row(number, f"Row {number}{suffix}", {}, epoch=epoch)
        for cell, source in zip(cells, element, strict=True):
            at, value = cell["column"] - 1, cell["value"]
            if value is None:
                if source.find(FORMULA_TAG) is not None and source.get("t") != "str":
                    row.cells[at], row.faults[at] = "=", _NO_VALUE
                continue
            if (size := size + len(text := str(value))) > MOST_BYTES:  # Many cells can share one long string.
                raise invalid(TOO_LARGE)
            if (text := _unescaped(text)).strip():
                row.cells[at] = text
                if cell["data_type"] != "s":
                    row.faults[at] = _ERROR if cell["data_type"] == "e" else _NOT_TEXT
        if row.cells:
            yield row


def _unescaped(text: str) -> str:
    if "_x" not in text:
        return text
    # An emoji is escaped as two halves.
    return unescape(text).encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")
