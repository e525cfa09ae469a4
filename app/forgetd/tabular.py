"""The rows of a JSON, JSON Lines, CSV or TSV file. Its errors give a row's number, never its text."""

import codecs
import csv
import io
import json
import re
from collections.abc import Iterator
from itertools import count, islice
from typing import Any

from forgetd.errors import InvalidInputError

Fields = dict[str, Any]
_MOST_ROWS = 100_000


def invalid(detail: str) -> InvalidInputError:
    return InvalidInputError("invalid_file", detail)


def read_rows(content: bytes) -> list[Fields]:
    """Names lose their case, spaces and punctuation. Empty rows are left out, and empty cells are None."""
    text = decode(content)
    is_json = text.lstrip().startswith(("[", "{"))
    rows = list(islice(_json_rows(text) if is_json else _table(text.lstrip("\r\n")), _MOST_ROWS + 1))
    if len(rows) > _MOST_ROWS:
        raise invalid(f"The file has more than {_MOST_ROWS:,} rows")
    if not (rows := [row for row in rows if any(one is not None for one in row.values())]):
        raise invalid("The file has no rows under a header")
    return rows


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower())


def _filled(value: object) -> object:
    return None if isinstance(value, str) and not value.strip() else value


def decode(content: bytes) -> str:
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


def json_values(text: str) -> Iterator[Any]:
    """One JSON document, or one after another as in JSON Lines."""
    decoder, blank, text, at = json.JSONDecoder(), re.compile(r"\s*"), text.strip(), 0
    while at < len(text):
        try:
            value, at = decoder.raw_decode(text, at)
        except json.JSONDecodeError as error:
            raise invalid(
                f"The file is not valid JSON at line {error.lineno}, column {error.colno}"
            ) from None
        except (RecursionError, ValueError):
            raise invalid("The file's JSON is nested too deeply, or holds too long a number") from None
        yield value
        at = spaces.end() if (spaces := blank.match(text, at)) else at


def _json_rows(text: str) -> Iterator[Fields]:
    numbers = count(1)
    for value in json_values(text):
        value = value.get("items", value) if isinstance(value, dict) else value
        for row, number in zip(value if isinstance(value, list) else [value], numbers, strict=False):
            if not isinstance(row, dict):
                raise invalid(f"Row {number} is not a JSON object")
            yield {_plain(name): _filled(one) for name, one in row.items()}


def _table(text: str) -> Iterator[Fields]:
    delimiter = max(",\t;", key=text.partition("\n")[0].count)
    rows, number = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, strict=True), 0
    try:
        names = [_plain(name) for name in next(rows, ())]
        for number, cells in enumerate(rows, start=1):
            if any(cells[len(names) :]):
                raise invalid(f"Row {number} has more cells than the header")
            yield dict(zip(names, map(_filled, cells), strict=False))
    except csv.Error:
        raise invalid(f"Row {number + 1} has a misplaced quote, or a cell that is too long") from None
