"""Telling a file's format: from its name or media type, which may be wrong, and from what it holds."""

import re
from collections import Counter
from typing import Literal

from forgetd.files.delimited import DELIMITERS, Layout, Record, declared_delimiter, find_layout, first_records
from forgetd.files.headers import NO_COLUMN
from forgetd.files.refusals import SAVE_AS, invalid

Format = Literal["csv", "tsv", "xlsx", "json", "jsonl", "text"]

_ENDINGS: dict[Format, tuple[str, ...]] = {
    "csv": (".csv", "/csv", "/x-csv", "/comma-separated-values"),
    "tsv": (".tsv", ".tab", "/tsv", "/tab-separated-values"),
    "xlsx": (".xlsx", ".xlsm", ".spreadsheetml.sheet"),
    "json": (".json", "/json", "+json"),
    "jsonl": (".jsonl", "ndjson", "/jsonl", "/x-jsonl", "jsonlines"),
    "text": (".txt", ".text", ".md", ".log", "/markdown"),
}
_AS_TEXT = "If the file is plain text, give `format` as text"
_JSON_START = re.compile(
    rb"""(?x) \s*+ (?: //[^\n]*+ \s*+ | /\*[^*]*+\*/ \s*+ )*+
    (?: \{ \s*+ (?: ["'] | \xe2\x80\x9c | /[/*] | \w++\s*+:\s*+["'\[{\d] | \}?\s*+\Z )
      | \[ (?: [\s\[,.\d]++ | null )*+ (?: ["'{] | \xe2\x80\x9c[^\]]*+\]\s*+\Z | /[/*] | \]*+\s*+\Z ) )"""
)
_JSON_STRING = re.compile(rb'"(?:[^"\\]++|\\.)*+"')
_FENCE = re.compile(rb"(\s*+)```\w*+[ \t]*+(?=[\r\n])")
_UNLIKE_A_TITLE = re.compile(r"[.!?]\Z|@|\d{3}[ -]?\d{3}")  # a sentence, an address or a number to ring
_MARKUP = re.compile(rb"(?i)\s*+<(?:\?xml|!doctype|html|table)")


def format_of(name_or_media_type: str) -> Format | None:
    """None where it says nothing, as `text/plain` and `application/vnd.ms-excel` do."""
    name = name_or_media_type.strip().lower()
    name = name.partition(";")[0].rstrip() if name.startswith(("text/", "application/")) else name
    return next((form for form, endings in _ENDINGS.items() if name.endswith(endings)), None)


def unfenced(utf8: bytes) -> bytes:
    """Without a Markdown code fence around the whole file. Its lines keep their numbers."""
    if (opening := _FENCE.match(utf8)) and utf8.count(b"```") == 2:
        inside, _, after = utf8[opening.end() :].partition(b"```")
        if inside.endswith((b"\n", b"\r")) and not after.strip():
            return opening[1] + inside
    return utf8


def recognise(utf8: bytes, hint: Format | None, column: str) -> Layout | Literal["json", "text"]:
    """Plain text is what remains: whatever looks like something else is read as that, or refused."""
    if _JSON_START.match(utf8, 0, 1 << 16):
        return "json"
    if _MARKUP.match(utf8):
        raise invalid(f"The file is HTML or XML. {SAVE_AS}, or give `format` as text")
    is_table = hint in ("csv", "tsv") or declared_delimiter(utf8) is not None
    if (layout := find_layout(utf8, column)) and (is_table or _is_header(utf8, layout, hint)):
        return layout
    if hint in ("json", "jsonl") or _is_json_lines(utf8, hint):
        return "json"
    if is_table or column != "text" or any(_is_table(first_records(utf8, one), one) for one in DELIMITERS):
        raise invalid(f"{NO_COLUMN}. {_AS_TEXT}")
    return "text"


def _is_header(utf8: bytes, layout: Layout, hint: Format | None) -> bool:
    """Prose can have the word `text` between commas, or alone on a line. What is above it would be lost."""
    header, rows = layout.header, first_records(utf8, layout.delimiter)
    above = [row.source.strip() for row in rows if row.number < header.number]
    if header.width == 1:
        is_sure = hint is None and len(above) <= 3 and not any(map(_UNLIKE_A_TITLE.search, above))
    else:
        below = [row for row in rows if row.number > header.number]
        is_sure = header.is_all_names and (not below or below[0].width >= header.width)
        if layout.is_spaced and not is_sure:
            return False
    if above and not is_sure:
        raise invalid(
            f"{header.place} may be a header under a title, or a sample. Give `format` as csv or text"
        )
    return True


def _is_json_lines(utf8: bytes, hint: Format | None) -> bool:
    *lines, last = utf8[: 1 << 16].splitlines() or [b""]
    lines = [one.strip() for one in (lines if len(utf8) > 1 << 16 else [*lines, last]) if one.strip()]
    objects = sum(one.startswith(b'{"') for one in lines)
    strings = sum(bool(_JSON_STRING.fullmatch(one)) for one in lines)
    if objects:
        return 2 * (objects + strings) >= len(lines)
    return hint is None and 0 < strings == len(lines)


def _is_table(rows: list[Record], delimiter: str) -> bool:
    """Prose puts a space after its commas, but for those in numbers."""
    prose = re.compile({",": r" |\d{3}(?!\d)", "\t": "$"}.get(delimiter, " "))
    tight = Counter(
        row.width
        for row in rows
        if len(row.cells) > 1 and not all(prose.match(cell) for at, cell in row.cells.items() if at)
    )
    if (most := max(tight.values(), default=0)) >= 2 and 2 * most >= len(rows):
        return True
    if len(rows) < 2 or not all(re.fullmatch(r" ?[^\W\d]\w*", one) for one in rows[0].cells.values()):
        return False
    # The first row has only single words, as a header does.
    if rows[0].width == 1:
        return any(row.source.startswith('"') and row.source.rstrip().endswith('"') for row in rows[1:2])
    return all(row.width >= rows[0].width for row in rows) and not all(row.is_all_names for row in rows)
