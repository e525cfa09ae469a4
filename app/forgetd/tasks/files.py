"""The rows of a JSON, JSON Lines, CSV or TSV file. Its errors give a row's number, never its text."""

import codecs
import csv
import io
import json
import re
from typing import Any

from forgetd.errors import InvalidInputError

Fields = dict[str, Any]


def invalid(detail: str) -> InvalidInputError:
    return InvalidInputError("invalid_task_file", detail)


def read_rows(content: bytes) -> list[Fields]:
    """Names lose their case, spaces and punctuation. Empty rows are left out, and empty cells are None."""
    text = _decode(content).strip()
    rows = []
    for number, row in enumerate(_json(text) if text.startswith(("[", "{")) else _table(text), start=1):
        if not isinstance(row, dict):
            raise invalid(f"Row {number} is not a JSON object")
        rows.append({re.sub(r"[\W_]", "", name.lower()): _filled(one) for name, one in row.items()})
    if not (rows := [row for row in rows if any(one is not None for one in row.values())]):
        raise invalid("The file has no rows")
    return rows


def _filled(value: object) -> object:
    return value if str(value).strip() else None


def _decode(content: bytes) -> str:
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        encodings = ["utf-16"]
    else:
        encodings = [] if b"\0" in content else ["utf-8-sig", "cp1252"]
    for encoding in encodings:
        try:
            return content.decode(encoding)
        except UnicodeError:
            continue
    raise invalid("The file is not text. Save it as JSON, JSON Lines, CSV or TSV")


def _json(text: str) -> list[Any]:
    decoder, blank, at, values = json.JSONDecoder(), re.compile(r"\s*"), 0, []
    while at < len(text):
        try:
            value, at = decoder.raw_decode(text, at)
        except json.JSONDecodeError as error:
            raise invalid(
                f"The file is not valid JSON at line {error.lineno}, column {error.colno}"
            ) from None
        except (RecursionError, ValueError):
            raise invalid("The file's JSON is nested too deeply, or holds too long a number") from None
        value = value.get("items", value) if isinstance(value, dict) else value
        values += value if isinstance(value, list) else [value]
        at = spaces.end() if (spaces := blank.match(text, at)) else at
    return values


def _table(text: str) -> list[Fields]:
    delimiter = max(",\t;", key=text.partition("\n")[0].count)
    rows: list[Fields] = []
    try:
        for row in csv.DictReader(io.StringIO(text, newline=""), delimiter=delimiter, strict=True):
            if any(row.pop(None, ())):
                raise invalid(f"Row {len(rows) + 1} has more cells than the header")
            rows.append(row)
    except csv.Error:
        raise invalid(f"Row {len(rows) + 1} has a misplaced quote, or a cell that is too long") from None
    return rows
