"""Any text file as UTF-8. It stays in bytes, since one emoji makes a whole string four times as large."""

import codecs
import io
import re
from collections.abc import Iterator
from email.message import Message
from itertools import islice

from forgetd.fields import MOST_CHARACTERS
from forgetd.files.refusals import invalid, refuse_foreign

LONGEST_ROW = 3 * MOST_CHARACTERS  # The longest text with its quotes doubled, and other cells.
_MOST_LINES = 1_100_000  # More than a spreadsheet has rows.
_CHUNK = 1 << 16
_ENOUGH_WORDS = 10_000
_FIX = "Save the file as UTF-8, or name its `encoding`, such as cp1252, cp1251, shift_jis or utf-16-le"
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8",
}
_DEFAULT_CHARSETS = ("utf-8", "utf8", "iso-8859-1", "us-ascii", "binary")
_NOT_FOR_FILES = ("idna", "punycode", "raw-unicode-escape", "unicode-escape", "utf-7")
# In UTF-16, every other byte of a Greek, Cyrillic, Hebrew or Arabic word is a control code.
_WIDE_WORD = re.compile(rb"(?s)(?:.[\x01-\x06]){2,}+|(?:[\x01-\x06].){2,}+")
_NOT_WESTERN = re.compile(
    rb"(?=[\x80-\xff])(?:"
    rb"[\xc2-\xc5][\x80-\xbf]|\xe1[\xb8-\xbb][\x80-\xbf]|[\xe2\xef][\x80-\xbf]{2}|\xf0\x9f"  # UTF-8
    rb"|(?:[\xc6-\xdf][\x80-\xbf]|[\xe0-\xef][\x80-\xbf]{2}){2}"
    rb"|(?:[\x82\x83][\x40-\xff]){2}|(?:[\x88-\x90\x93-\x9f][\x40-\xff]){3}"  # Shift JIS
    # A sign or a capital inside a word: Mac Roman, DOS or Central European
    rb"|(?<=[A-Za-z])[\x82-\x84\x86-\x89\x94\xa3-\xa5\xaf\xb3\xb9\xbe\xbf][a-z\xe0-\xff]"
    rb"|(?<=[a-z])[\x8a\x8c\x8e\x9f]|(?<=[A-Z])\x9f[a-z]"
    rb"|(?P<word>[\xa1-\xff]{4,}+|(?<![A-Za-z])[\xc0-\xff]{3}(?![A-Za-z])))"  # another alphabet
)
_WESTERN_LETTERS = [
    (one + one.upper()).encode("cp1252") for one in ("äöüßåæøõé", "áéíóúüñ¿¡", "àâçéèêëîïôùû«»")
]
_MARK_ERRORS, _BAD = "forgetd.mark", "\udfff"  # No valid text decodes to half a character.
codecs.register_error(_MARK_ERRORS, lambda error: (_BAD, getattr(error, "end", 0)))


def as_utf8(content: bytes, encoding: str | None = None) -> bytes:
    """Without a byte-order mark, or the Ctrl-Z with which DOS programs end a file."""
    refuse_foreign(content)
    marked = next((name for mark, name in _MARKS.items() if content.startswith(mark)), None)
    named = _known(encoding) if encoding else None
    utf8 = _recode(content, marked or named or _unmarked(content))
    if (at := utf8.find(b"\0")) >= 0:
        raise invalid(f"Line {line_at(utf8, at)} holds a NUL, so the file is not text as it stands. {_FIX}")
    return utf8.removeprefix(codecs.BOM_UTF8).rstrip(b"\x1a")


def declared_encoding(content: bytes, media_type: str) -> str | None:
    """Its `charset`, unless the content is UTF-8, or it is a name that libraries send for any file."""
    (header := Message())["Content-Type"] = media_type
    charset = header.get_content_charset()
    if not charset or charset in _DEFAULT_CHARSETS or (b"\0" not in content and _is_utf8(content)):
        return None
    return charset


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


def with_line_feeds(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _known(encoding: str) -> str:
    try:
        "a".encode(encoding)
        if (name := codecs.lookup(encoding).name) not in _NOT_FOR_FILES:
            return name
    except (LookupError, ValueError):
        pass
    raise invalid("The `encoding` is not known. Examples are utf-8, cp1252, cp1251, shift_jis and utf-16-le")


def _unmarked(content: bytes) -> str:
    if b"\0" in (head := content[:_CHUNK]):
        return _wide(head)
    if _WIDE_WORD.fullmatch(head):
        raise invalid(f"Line 1 is not UTF-8. {_FIX}")
    return "cp1252" if not _is_utf8(content) and _is_western(content) else "utf-8"


def _is_utf8(content: bytes) -> bool:
    return not any(_BAD in piece for piece in _decoded(content, "utf-8"))


def _is_western(content: bytes) -> bool:
    """Whether Windows-1252, which reads almost any bytes, would make sense of these.

    This only decides whether to refuse. A statistical detector misreads short files of names too often.
    """
    return all(
        found["word"] and not all(found["word"].strip(letters) for letters in _WESTERN_LETTERS)
        for found in islice(_NOT_WESTERN.finditer(content), _ENOUGH_WORDS)
    )


def _wide(head: bytes) -> str:
    """The form of UTF-16 or UTF-32 in which most is ASCII. A stray NUL in other text gives too little."""

    def share(encoding: str) -> float:
        text = head.decode(encoding, "replace")
        count = len(re.findall(r"[\t\n\r -~]", text))
        is_credible = "\0" not in text and "\ufffd" not in text[:-1] and count >= min(3, len(text))
        return count / len(text) if is_credible else 0

    best = max(("utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be"), key=share)
    return best if share(best) >= 0.1 else "utf-8"


def _decoded(content: bytes, encoding: str) -> Iterator[str]:
    file = io.TextIOWrapper(io.BytesIO(content), encoding, _MARK_ERRORS, newline="")
    return iter(lambda: file.read(_CHUNK), "")


def _recode(content: bytes, encoding: str) -> bytes:
    if encoding == "utf-8" and _is_utf8(content):
        return content
    recoded = io.BytesIO()
    try:
        for piece in _decoded(content, encoding):
            good, bad, _ = piece.partition(_BAD)
            recoded.write(good.encode())
            if bad:
                break
        else:
            return recoded.getvalue()
    except UnicodeError:  # UTF-16 was named, but not its byte order.
        pass
    raise invalid(f"Line {line_at(recoded.getvalue(), recoded.tell())} is not valid {encoding}. {_FIX}")
