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

from pydantic_core import from_json

from forgetd.files.decoding import encoding_of
from forgetd.files.delimited import DELIMITERS
from forgetd.files.formats import format_of
from forgetd.files.refusals import invalid, refuse_foreign
from forgetd.files.samples import Reading

_BLOCK, _HEAD, _LONGEST = 1 << 20, 1 << 16, 1 << 26  # bytes
_STRAY = "surrogateescape"
_TABLES, _JSON = ("csv", "tsv"), ("json", "jsonl")
_GZIP = b"\x1f\x8b"
_CUT = rb"|(?s:.+)"  # a record that the block ends in
_PARAGRAPH = re.compile(rb"(?:[^\r\n]*+(?:\r\n?|\n)(?![ \t]*+[\r\n]))*+[^\r\n]*+(?:[ \t]*+[\r\n])++" + _CUT)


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
    stray = (text := head.decode(errors="replace")).count("\ufffd")
    letters = len(text) - len(text.encode("ascii", "ignore")) - stray
    is_utf8 = codec in ("ascii", "utf-8-sig") or (letters > stray and not codec.startswith("utf-"))
    return "utf-8" if is_utf8 else codec, mark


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
        self.header, self.delimiter, self.cells, self.line = list[str](), ",", b"", 1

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
            if len(rest) > _LONGEST or (
                is_last_row and not re.fullmatch(self.cells + rb"[\r\n]*", records[-1])
            ):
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
            return re.findall(self.cells + rb"(?:\r\n?|\n)" + _CUT, utf8)
        is_prose = self.form == "text" and self.reading.split != "lines"
        return _PARAGRAPH.findall(utf8) if is_prose else utf8.splitlines(keepends=True)

    def _recognise(self, utf8: bytes) -> None:
        if b"\0" in utf8[:_HEAD]:
            raise invalid("The file is not text")
        if self.reading.format is None and self.form not in _TABLES:
            is_json = self.form != "json" and re.match(rb'\s*+\{\s*+"', utf8)
            self.form = "jsonl" if is_json else self.form or "text"
        first, *others = utf8.strip().splitlines() or [b""]
        if self.form in _TABLES:
            self._read_header(first.decode(errors="replace"))
        is_alone = not others and (self.form == "json" or first.startswith(b"["))
        is_open = first.startswith((b"[", b"{")) and not first.rstrip().endswith((b"]", b"}"))
        if self.form in _JSON and first and (is_alone or (is_open and others)):
            raise invalid("The file is one JSON document. Make it JSON Lines, as `jq -c '.[]'` does")

    def _batch(self, records: list[bytes]) -> Batch:
        lines = [0, self.line]  # of the record that was last asked about

        def place(index: int) -> str:
            lines[:] = index, lines[1] + _line_ends(b"".join(records[lines[0] : index]))
            return f"line {lines[1]}"

        def copy_without(places: Collection[int]) -> None:
            if self.out:
                self.out.write(
                    self._encoded(b"".join([own for at, own in enumerate(records) if at not in places]))
                )

        read = self._fields if self.form in _TABLES else _json if self.form in _JSON else str
        return Batch(
            records, lambda index: read(records[index].decode(errors="replace")), place, copy_without
        )

    def _encoded(self, utf8: bytes) -> bytes:
        return utf8 if self.codec == "utf-8" else utf8.decode(errors=_STRAY).encode(self.codec, _STRAY)

    def _read_header(self, line: str) -> None:
        """A quote opens a cell only at its start, and only if the one that closes it is at its end."""
        self.delimiter = "\t" if self.form == "tsv" else max(DELIMITERS, key=line.count)
        self.header, edge = self._values(line), re.escape(self.delimiter) + r"\r\n"
        quoted = r'"(?:[^"]++|"")*+"'
        literal = rf'(?:(?<=[^{edge}])|(?={quoted}[^{edge}]))"'
        self.cells = rf'(?:[^"\r\n]++|{literal}|{quoted})*+'.encode()

    def _values(self, row: str) -> list[str]:
        with suppress(csv.Error):
            return [cell for own in csv.reader(io.StringIO(row), delimiter=self.delimiter) for cell in own]
        return []

    def _fields(self, row: str) -> Any:
        cells, names = self._values(row), self.header
        fits = len(set(names)) == len(cells) == len(names) and cells != names
        return dict(zip(names, cells, strict=True)) if fits else row


def _line_ends(utf8: bytes) -> int:
    return utf8.count(b"\n") or utf8.count(b"\r")


def _json(line: str) -> Any:
    """A line that is damaged is still searched, as text."""
    with suppress(ValueError):
        return from_json(line)
    return line
