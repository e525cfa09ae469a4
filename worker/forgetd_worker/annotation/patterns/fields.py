"""Values that a field's label or a column's header names, whatever their form."""

from collections.abc import Iterator

import regex

from forgetd.attributes import entity_type_of
from forgetd_worker.annotation.patterns.matching import marked
from forgetd_worker.languages import CODES, Language, language
from forgetd_worker.text.spans import Span

_LABEL_WORDS, _VALUE_WORDS, _FEWEST_COLUMNS = 4, 10, 2
_LONGEST_HEADER = 400
_COLON = regex.compile(r"(?<=[\p{L}.][\"']?) ?:(?!//)[ \t]*+[\"']?")
_WORD = regex.compile(r"[\p{L}°'-]+(?:\.\p{L})*")
_VALUE = regex.compile(
    r"(?:[^\n;|\".,]|\.(?![ \t]*+(?:[\r\n]|\Z))(?<!\p{L}{5}\.|\d{3}\.(?= ))|,(?= ?\d)){1,120}"
)
_LINE = regex.compile(r"[^\r\n]+")
_CELLS = {
    gap: regex.compile(rf'(?:^|{regex.escape(gap)}) *+(?:"(?P<v>[^"]*+)"|(?P<v>[^{gap}]*+))')
    for gap in ",;\t|"
}
_NAME_COLUMN = regex.compile(r"(?i)(?:(?:full|first|last|given|family|sur|customer|patient)[ _]?)?name")


def fields(text: str, spoken: Language) -> Iterator[Span]:
    """A value ends with its line or sentence, or where the next label begins."""
    found = [(colon, _label_before(text, colon.start(), spoken)) for colon in _COLON.finditer(text)]
    for (colon, label), (_, following) in zip(found, [*found[1:], (None, None)], strict=False):
        if label and (value := _VALUE.match(text, colon.end(), following.start if following else len(text))):
            span = marked(*value.span(), str(label.entity_type), 0.8).trimmed(text)
            words = span.of(text).split()
            if 0 < len(words) <= _VALUE_WORDS and _fits(span.of(text), span.entity_type):
                yield span


def _label_before(text: str, end: int, spoken: Language) -> Span | None:
    """The most words that make a known one."""
    start = max(text.rfind("\n", max(end - 60, 0), end) + 1, end - 60)
    for word in list(_WORD.finditer(text, start, end))[-_LABEL_WORDS:]:
        if entity_type := spoken.type_of(text[word.start() : end].rstrip(".\"'")):
            return Span(word.start(), end, entity_type)
    return None


def _fits(value: str, entity_type: str | None) -> bool:
    if entity_type in ("DATE_OF_BIRTH", "AGE", "PHONE_NUMBER", "NATIONAL_ID", "REFERENCE_NUMBER"):
        return any(map(str.isdigit, value))
    return any(map(str.isalnum, value))


def columns(text: str) -> Iterator[Span]:
    """The rows after a header, for as long as they have as many cells."""
    types, cells = list[str | None](), _CELLS[","]
    for line in _LINE.finditer(text):
        row = list(cells.finditer(line[0])) if types else []
        if len(row) != len(types) or not row:
            types, cells = _header(line[0]) or ([], cells)
            continue
        for entity_type, cell in zip(types, row, strict=True):
            if entity_type and _fits(cell["v"], entity_type):
                start, end = (line.start() + at for at in cell.span("v"))
                yield marked(start, end, entity_type, 0.9).trimmed(text)


def is_in_a_header(text: str, span: Span) -> bool:
    start, end = (
        text.rfind("\n", max(span.start - _LONGEST_HEADER, 0), span.start),
        text.find("\n", span.end, span.end + _LONGEST_HEADER),
    )
    return end >= 0 and (start >= 0 or span.start < _LONGEST_HEADER) and bool(_header(text[start + 1 : end]))


def _header(line: str) -> tuple[list[str | None], regex.Pattern[str]] | None:
    gap = max(_CELLS, key=line.count)
    if gap not in line or len(line) > _LONGEST_HEADER or regex.search(r"[\d:@]", line):
        return None
    cells = [cell["v"].strip() for cell in _CELLS[gap].finditer(line)]
    types = [*map(_type_of, cells)] if all(len(own.split()) <= _LABEL_WORDS for own in cells) else []
    return (types, _CELLS[gap]) if sum(map(bool, types)) >= _FEWEST_COLUMNS else None


def _type_of(header: str) -> str | None:
    """A table has too few words to tell its language by."""
    if _NAME_COLUMN.fullmatch(header):
        return "PERSON"
    others = (language(code).type_of(header.replace("_", " ")) for code in CODES)
    return entity_type_of(header) or next(filter(None, others), None)
