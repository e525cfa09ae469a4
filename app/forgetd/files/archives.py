"""A zip archive of XML, read within a budget. The sizes that it declares are not believed."""

import io
import re
from collections.abc import Iterator
from typing import Any
from xml.etree.ElementTree import Element, XMLPullParser
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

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


class Archive(ZipFile):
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
