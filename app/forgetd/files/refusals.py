"""The error for a file that cannot be read, and the kinds of file that never can."""

import re

from forgetd.errors import InvalidInputError

ZIP = b"PK\x03\x04"
SAVE_AS = "Save it as CSV, TSV, JSON, JSON Lines or plain text"
_FOREIGN = {
    rb"PK\x03\x04": f"The file is not text, but an xlsx file or another zip archive. {SAVE_AS}",
    rb"\xd0\xcf\x11\xe0": f"The file is an old .xls or .doc file, or has a password. {SAVE_AS}",
    rb"%PDF-": f"The file is a PDF. {SAVE_AS}",
    rb"\{\\rtf": f"The file is rich text (RTF). {SAVE_AS}",
    rb"\x1f\x8b|BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|7z\xbc\xaf|Rar!\x1a": (
        "The file is compressed. Unpack it first"
    ),
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|PAR1\x15|SQLite format 3\0": f"The file is not text. {SAVE_AS}",
    rb"(?i)\s*+--[^\r\n]{1,200}\r?\n(?:content-[^\n]{1,200}\n)?content-disposition: ?form-data": (
        "The body is a multipart form. Send the file itself, as curl's `--data-binary @FILE` does"
    ),
}


def invalid(detail: str) -> InvalidInputError:
    return InvalidInputError("invalid_file", detail)


def refuse_foreign(content: bytes) -> None:
    for start, detail in _FOREIGN.items():
        if re.match(start, content):
            raise invalid(detail)
