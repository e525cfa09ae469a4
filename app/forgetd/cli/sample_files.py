"""The file of `forgetd forget` as the body of a request. Errors give a row's number, never its text."""

import re
from typing import Any

from forgetd.tabular import decode, invalid, json_values, read_rows


def read_request(content: bytes, suffix: str) -> dict[str, Any]:
    if suffix in (".csv", ".tsv"):
        return {"samples": _column(content)}
    if suffix not in (".json", ".jsonl", ".ndjson"):
        return {"samples": _some([line for line in re.split(r"\r\n?|\n", decode(content)) if line.strip()])}
    values = list(json_values(decode(content)))
    if len(values) == 1 and isinstance(values[0], dict) and "samples" in values[0]:
        return values[0]
    return {
        "samples": _some([one for value in values for one in (value if isinstance(value, list) else [value])])
    }


def _column(content: bytes) -> list[str]:
    rows = read_rows(content)
    if not any("text" in row for row in rows):
        raise invalid("The table's first row must name a column `text`")
    if empty := [number for number, row in enumerate(rows, start=1) if row.get("text") is None]:
        raise invalid(f"Row {empty[0]} has other cells, but no text")
    return [row["text"] for row in rows]


def _some(samples: list[Any]) -> list[Any]:
    if not samples:
        raise invalid("The file holds no text")
    return samples
