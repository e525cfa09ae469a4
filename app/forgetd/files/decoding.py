"""Any text file as UTF-8. It stays in bytes, since one emoji makes a whole string four times as large."""

import codecs
import io
import re
from collections.abc import Iterator
from email.message import Message

import chardet

from forgetd.fields import MOST_CHARACTERS
from forgetd.files.refusals import invalid, refuse_foreign

LONGEST_ROW = 3 * MOST_CHARACTERS  # The longest text with its quotes doubled, and other cells.
_MOST_LINES = 1_100_000  # More than a spreadsheet has rows.
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
    codecs.BOM_UTF8: "utf-8",
}
_UNICODE = ("ascii", "utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be")
# What spreadsheets save. Each further candidate is one more that a short Western file can be taken for.
_LATIN = ("cp1250", "cp1252", "cp1254", "mac-roman")
_ALPHABETS = ("cp1251", "cp1253", "cp1255", "cp1256", "cp874", "koi8-r")
_OTHERS = ("cp932", "euc-jp", "gb18030", "big5", "cp949")
# A lone `£` or `è` fits several encodings almost equally. Such a near tie goes to the commonest.
_HEAD_START: dict[str | None, float] = {"cp1252": 0.005, **dict.fromkeys(_ALPHABETS, -0.04)}
# chardet weighs only the first 16 kB, so it is not shown the middle of long runs of ASCII.
_ASCII_RUN = re.compile(rb"(?<![\t-\r -~])([\t-\r -~]{20})[\t-\r -~]+([\t-\r -~]{20})")
_DEFAULT_CHARSETS = ("utf-8", "utf8", "iso-8859-1", "us-ascii", "binary")
_NOT_FOR_FILES = ("idna", "punycode", "raw-unicode-escape", "unicode-escape", "utf-7")
_FIX = "Save the file as UTF-8, or name its `encoding`, such as cp1252, cp1251, shift_jis or utf-16-le"


def as_utf8(content: bytes, encoding: str | None = None, charset: str | None = None) -> bytes:
    refuse_foreign(content)
    codec, mark = encoding_of(content, encoding, charset)
    try:
        utf8 = content[len(mark) :].decode(codec).encode()
    except UnicodeDecodeError as error:
        valid = error.object[: error.start].decode(codec, "replace").encode()
        raise invalid(f"Line {line_at(valid, len(valid))} is not valid {codec}. {_FIX}") from None
    if (at := utf8.find(b"\0")) >= 0:
        raise invalid(f"Line {line_at(utf8, at)} holds a NUL, so the file is not text as it stands. {_FIX}")
    return utf8.removeprefix(codecs.BOM_UTF8).rstrip(b"\x1a")  # DOS programs end a file with Ctrl-Z.


def encoding_of(content: bytes, encoding: str | None = None, charset: str | None = None) -> tuple[str, bytes]:
    """With its byte-order mark, which overrides `encoding`. Any Unicode overrides a `charset`."""
    if mark := next((mark for mark in _MARKS if content.startswith(mark)), None):
        return _MARKS[mark], mark
    if not encoding or _codec(encoding) in ("utf-16", "utf-32"):  # These two name no byte order.
        guesses = chardet.detect_all(
            _ASCII_RUN.sub(rb"\1\2", content, count=1000).replace(b"\r", b"\n"),  # CR would mean a Mac.
            ignore_threshold=True,
            max_bytes=len(content) + 1,
            include_encodings=_UNICODE + _LATIN + _ALPHABETS + _OTHERS,
            compat_names=False,
        )
        best = max(guesses, key=lambda guess: guess["confidence"] + _HEAD_START.get(guess["encoding"], 0))
        detected = best["encoding"]
        encoding = detected if detected in _UNICODE else charset or detected
    return _codec(encoding or "utf-8"), b""


def declared_charset(media_type: str) -> str | None:
    """None for the names that libraries send with any file."""
    (header := Message())["Content-Type"] = media_type
    return None if (charset := header.get_content_charset()) in _DEFAULT_CHARSETS else charset


def lines(utf8: bytes) -> Iterator[str]:
    """With their ends, which are LF, CRLF or CR."""
    file = io.TextIOWrapper(io.BytesIO(utf8), "utf-8", newline="")
    if line_at(utf8, len(utf8)) > _MOST_LINES:
        raise invalid(f"The file has more than {_MOST_LINES:,} lines. Delete the empty ones, or divide it")
    for number, line in enumerate(iter(lambda: file.readline(LONGEST_ROW + 1), ""), start=1):
        if len(line) > LONGEST_ROW:
            raise invalid(f"Line {number} is too long: a text can have {MOST_CHARACTERS:,} characters")
        yield line


def line_at(content: bytes, at: int) -> int:
    return 1 + content.count(b"\n", 0, at) + content.count(b"\r", 0, at) - content.count(b"\r\n", 0, at)


def _codec(encoding: str) -> str:
    try:
        "a".encode(encoding)
        if (name := codecs.lookup(encoding).name) not in _NOT_FOR_FILES:
            return name
    except (LookupError, ValueError):
        pass
    raise invalid("The `encoding` is not known. Examples are utf-8, cp1252, cp1251, shift_jis and utf-16-le")
