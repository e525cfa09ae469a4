"""Telling a file's format: from its name or media type, which may be wrong, and from what it holds."""

import re
from collections import Counter
from itertools import takewhile
from typing import Literal

from forgetd.files import delimited
from forgetd.files.decoding import line_at
from forgetd.files.headers import NO_COLUMN, ROW_COUNT, USUAL_TITLE_ROWS, Row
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
_FENCED = re.compile(rb"(\s*+)```\w*+[ \t]*+([\r\n](?:[^`]++|`(?!``))*+)(?<=[\r\n])```\s*+")
_RULE = re.compile(r"(?m)-\+-|─┬─|─┼─|^-{2,}+(?: ++-{2,}+)++ *+\r?$".encode())  # under a shell's header
_UNLIKE_A_TITLE = re.compile(r"[.!?]\Z|@|\d{3}[ -]?\d{3}")  # a sentence, an address or a number to ring
_MARKUP = re.compile(rb"(?i)\s*+<(?:\?xml|!doctype|html|table)")


def format_of(name_or_media_type: str) -> Format | None:
    """None where it says nothing, as `text/plain` and `application/vnd.ms-excel` do."""
    name = name_or_media_type.strip().lower()
    name = name.partition(";")[0].rstrip() if name.startswith(("text/", "application/")) else name
    return next((form for form, endings in _ENDINGS.items() if name.endswith(endings)), None)


def unfenced(utf8: bytes) -> bytes:
    """Without a Markdown code fence around the whole file. Its lines keep their numbers."""
    return found[1] + found[2] if (found := _FENCED.fullmatch(utf8)) else utf8


def is_json(utf8: bytes) -> bool:
    """It starts as JSON does, or as JSON with a common mistake."""
    return bool(_JSON_START.match(utf8, 0, 1 << 16))


def recognise(utf8: bytes, hint: Format | None, column: str) -> Row | Literal["json", "text"]:
    """A table's header, or another format. Whatever looks like something else is not plain text."""
    if is_json(utf8):
        return "json"
    if _MARKUP.match(utf8):
        raise invalid(f"The file is HTML or XML. {SAVE_AS}, or give `format` as text")
    is_table = hint in ("csv", "tsv") or delimited.declared_delimiter(utf8) is not None
    header = delimited.find_delimited_header(utf8, column)
    if header and (is_table or _is_header(utf8, header, hint)):
        return header
    if hint in ("json", "jsonl") or _is_json_lines(utf8, hint):
        return "json"
    if is_table or column != "text" or any(_is_table(utf8, mark) for mark in delimited.DELIMITERS):
        raise invalid(f"{NO_COLUMN}. {_AS_TEXT}")
    if rule := _RULE.search(utf8, 0, 1000):
        raise invalid(f"Line {line_at(utf8, rule.start())} is a table's rule. Export it as CSV. {_AS_TEXT}")
    if ROW_COUNT.fullmatch((body := utf8.rstrip())[-100:].splitlines()[-1].decode(errors="replace").strip()):
        raise invalid(f"Line {line_at(body, len(body))} seems to be a table's footer. Delete it. {_AS_TEXT}")
    return "text"


def _is_header(utf8: bytes, header: Row, hint: Format | None) -> bool:
    """Prose can have the word `text` between commas, or alone on a line. What is above it would be lost."""
    rows = [row for row in delimited.first_records(utf8, header.delimiter) if not delimited.is_rule(row)]
    above = [row.source.strip() for row in rows if row.number < header.number]
    if header.width == 1:
        is_sure = hint is None and len(above) <= 3 and not any(map(_UNLIKE_A_TITLE.search, above))
    else:
        below = next((row for row in rows if row.number > header.number), header)
        is_sure = header.is_all_names and below.width >= header.width
        if delimited.is_spaced(header) and not is_sure:
            return False
    if len(above) > (USUAL_TITLE_ROWS if is_sure else 0):
        detail = f"{header.place} may be a header under a title, or a sample. Give `format` as csv or text"
        raise invalid(detail)
    return True


def _is_json_lines(utf8: bytes, hint: Format | None) -> bool:
    whole_lines = utf8[: 1 << 16].splitlines()[: -1 if len(utf8) > 1 << 16 else None]
    lines = [line.strip() for line in whole_lines if line.strip()]
    objects = sum(line.startswith(b'{"') for line in lines)
    strings = sum(bool(_JSON_STRING.fullmatch(line)) for line in lines)
    if objects:
        return 2 * (objects + strings) >= len(lines)
    return hint is None and 0 < strings == len(lines)


def _is_table(utf8: bytes, delimiter: str) -> bool:
    """Prose puts a space after its commas, but for those in numbers."""
    prose = re.compile({",": r" |\d{3}(?!\d)", "\t": "$"}.get(delimiter, " "))

    def is_tight(row: Row) -> bool:
        return len(row.cells) > 1 and not all(prose.match(cell) for at, cell in row.cells.items() if at)

    rows = delimited.first_records(utf8, delimiter)
    last = list(takewhile(lambda row: is_tight(row) and row.width == rows[-1].width, reversed(rows)))
    most = max(Counter(row.width for row in rows[:50] if is_tight(row)).values(), default=0)
    if (most >= 2 and 2 * most >= len(rows[:50])) or (len(last) >= 2 and last[-1].is_all_names):
        return True
    if len(rows) < 2 or not all(re.fullmatch(r" ?[^\W\d]\w*", cell) for cell in rows[0].cells.values()):
        return False
    # The first row has only single words, as a header does.
    if rows[0].width == 1:
        return rows[1].source.startswith('"') and rows[1].source.rstrip().endswith('"')
    return all(row.width >= rows[0].width for row in rows[:50]) and not all(row.is_all_names for row in rows)
