"""A training file of text as batches of records, which a copy keeps byte for byte."""

import codecs
import csv
import gzip
import io
import re
import zlib
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic_core import from_json, to_json

from forgetd.files.decoding import encoding_of
from forgetd.files.delimited import DELIMITERS
from forgetd.files.formats import format_of
from forgetd.files.refusals import invalid, refuse_foreign
from forgetd.files.samples import Reading

_BLOCK, _HEAD, _LONGEST = 1 << 20, 1 << 16, 1 << 26  # bytes
_STRAY = "surrogateescape"
_TABLES, _JSON = ("csv", "tsv"), ("json", "jsonl")
_GZIP = b"\x1f\x8b"
# A quote opens a cell only at its start. The last alternatives are for a record that the block has cut.
_CELLS = re.compile(rb'(?:[^"\r\n]++|(?<=[^,;\t|\r\n])"|"(?:[^"]++|"")*+")*+')
_ROW = re.compile(_CELLS.pattern + rb"(?:\r\n?|\n)|(?s:.+)")
_PARAGRAPH = re.compile(rb"(?:[^\r\n]*+(?:\r\n?|\n)(?![ \t]*+[\r\n]))*+[^\r\n]*+(?:[ \t]*+[\r\n])++|(?s:.+)")
_ONE_DOCUMENT = re.compile(rb'\s*+(?:\[\s*+[{"]|\{[ \t]*+[\r\n])')


@dataclass(frozen=True)
class Batch:
    searched: Sequence[bytes]  # each record, in UTF-8
    value: Callable[[int], Any]  # of a record: its text, or its fields
    place: Callable[[int], str]
    copy_without: Callable[[Collection[int]], None]


def batches(path: Path, reading: Reading, copy: Path | None) -> Iterator[Batch]:
    with path.open("rb") as raw, ExitStack() as files, _readable():
        is_packed = raw.peek(2).startswith(_GZIP)
        source = gzip.GzipFile(fileobj=raw) if is_packed else raw
        refuse_foreign(head := source.read(_HEAD))
        codec, mark = _encoding(head, reading.encoding)
        out = files.enter_context(_created(copy, is_packed=is_packed)) if copy else None
        yield from _Text(path, reading, codec, out).batches(head, mark, source)


def _encoding(head: bytes, given: str | None) -> tuple[str, bytes]:
    """UTF-8 with a stray or a cut byte must not pass for another encoding, in which names would be missed."""
    codec, mark = encoding_of(head, given)
    has_utf8 = not (given or codec.startswith("utf-") or head.decode(errors="ignore").isascii())
    return "utf-8" if has_utf8 or codec in ("ascii", "utf-8-sig") else codec, mark


def _created(path: Path, *, is_packed: bool) -> io.BufferedIOBase:
    return gzip.open(path, "wb", 6) if is_packed else path.open("wb")


@contextmanager
def _readable() -> Iterator[None]:
    try:
        yield
    except (EOFError, zlib.error, gzip.BadGzipFile):
        raise invalid("The gzip file is damaged or cut short") from None


class _Text:
    def __init__(self, path: Path, reading: Reading, codec: str, out: io.BufferedIOBase | None) -> None:
        self.reading, self.codec, self.out = reading, codec, out
        self.form = reading.format or format_of(path.name.lower().removesuffix(".gz"))
        self.header: list[str] | None = None
        self.delimiter, self.line = ",", 1

    def batches(self, head: bytes, mark: bytes, source: io.BufferedIOBase) -> Iterator[Batch]:
        # With `encoding`, the user has vouched for the file, and a stray byte is carried along.
        errors = _STRAY if self.reading.encoding else "strict"
        decoder, block, rest = codecs.getincrementaldecoder(self.codec)(errors), head[len(mark) :], b""
        if self.out:
            self.out.write(mark)
        while block or rest:
            try:
                text = decoder.decode(block, final=not block)
            except UnicodeDecodeError as error:
                line = self.line + (rest + error.object[: error.start]).count(b"\n")
                raise invalid(f"Line {line} is not valid {self.codec}. Name the file's `encoding`") from None
            utf8 = rest + (block if self.codec == "utf-8" else text.encode(errors=_STRAY))
            records = self._split(utf8)
            rest = records.pop() if block and records else b""
            is_last_row = not block and self.form in _TABLES
            if len(rest) > _LONGEST or (is_last_row and not _CELLS.fullmatch(records[-1].rstrip(b"\r\n"))):
                detail = f"has a quote that is never closed, or is longer than {_LONGEST >> 20} MB"
                raise invalid(f"The record from line {self.line} {detail}")
            if records:
                yield self._batch(records)
                self.line += _line_ends(utf8[: len(utf8) - len(rest)])
            block = source.read(max(_BLOCK, len(rest)))

    def _split(self, utf8: bytes) -> list[bytes]:
        if self.line == 1:
            self._recognise(utf8)
        if self.form in _TABLES and b'"' in utf8:
            return _ROW.findall(utf8)
        is_prose = self.form == "text" and self.reading.split != "lines"
        return _PARAGRAPH.findall(utf8) if is_prose else utf8.splitlines(keepends=True)

    def _recognise(self, utf8: bytes) -> None:
        if b"\0" in utf8[:_HEAD]:
            raise invalid("The file is not text")
        if self.reading.format is None and self.form not in _TABLES:
            self.form = "jsonl" if re.match(rb'\s*+\{\s*+"', utf8) else self.form or "text"
        if self.form in _JSON and _ONE_DOCUMENT.match(utf8):
            raise invalid("The file is one JSON document. Make it JSON Lines, as `jq -c '.[]'` does")

    def _batch(self, records: list[bytes]) -> Batch:
        is_table, is_json = self.form in _TABLES, self.form in _JSON
        searched = [_unescaped(own) if b"\\u" in own else own for own in records] if is_json else records
        if is_table and self.header is None:
            self._read_header(records[0].decode(errors="replace"))
        lines = [0, self.line]  # of the record that was last asked about

        def place(index: int) -> str:
            lines[:] = index, lines[1] + _line_ends(b"".join(records[lines[0] : index]))
            return f"line {lines[1]}"

        def copy_without(places: Collection[int]) -> None:
            if self.out:
                self.out.write(
                    self._encoded(b"".join([own for at, own in enumerate(records) if at not in places]))
                )

        read = self._cells if is_table else _json if is_json else str
        return Batch(
            searched, lambda index: read(searched[index].decode(errors="replace")), place, copy_without
        )

    def _encoded(self, utf8: bytes) -> bytes:
        return utf8 if self.codec == "utf-8" else utf8.decode(errors=_STRAY).encode(self.codec, _STRAY)

    def _read_header(self, line: str) -> None:
        self.delimiter = "\t" if self.form == "tsv" else max(DELIMITERS, key=line.count)
        self.header = next(csv.reader([line], delimiter=self.delimiter), [])

    def _cells(self, row: str) -> Any:
        cells = [cell for own in csv.reader(io.StringIO(row), delimiter=self.delimiter) for cell in own]
        names = self.header or []
        fits = len(set(names)) == len(cells) == len(names) and cells != names
        return dict(zip(names, cells, strict=True)) if fits else row


def _line_ends(utf8: bytes) -> int:
    return utf8.count(b"\n") or utf8.count(b"\r")


def _unescaped(record: bytes) -> bytes:
    with suppress(ValueError):
        return to_json(from_json(record))
    return record.decode("raw_unicode_escape", "replace").encode(errors="replace")


def _json(line: str) -> Any:
    """A line that is damaged is still searched, as text."""
    with suppress(ValueError):
        return from_json(line)
    return line
