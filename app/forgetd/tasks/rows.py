"""The rows of a JSON, JSON Lines, CSV or TSV task file, under the column names of common benchmarks.

What is not understood is refused.
"""

import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import count, islice
from typing import Any

from pydantic_core import from_json

from forgetd.files.decoding import as_utf8
from forgetd.files.delimited import declared_delimiter, first_records, records
from forgetd.files.formats import is_json, unfenced
from forgetd.files.headers import Row
from forgetd.files.json_files import json_values
from forgetd.files.names import plain
from forgetd.files.refusals import invalid

Fields = dict[str, Any]
_MOST_ROWS, _MOST_CELLS = 100_000, 2_000_000
_CONTEXTS = ("abstract", "article", "passage", "premise", "contexts", "context", "support")
_QUESTIONS = ("question", "questionstem")
_PROMPTS = ("prompt", "ctx", "goal", "query", "sentence", "text")
_CHOICES = ("choices", "options", "endings")
_ANSWERS = ("answer", "answerkey", "correctanswer", "gold", "label", "finaldecision", "target")
COLUMNS = frozenset((*_CONTEXTS, *_QUESTIONS, *_PROMPTS, *_CHOICES, *_ANSWERS))
_CHOICE_COLUMN = re.compile(r"(?:answer|choice|option|sol|ending)(\d{1,2}|[a-z])|[a-j]")
_JOINING = {"cause": "because", "effect": "therefore"}  # COPA


def read_rows(content: bytes, known: Collection[str] = ()) -> list[Fields]:
    """Names lose their case, spaces and punctuation. Empty rows are left out, and empty cells are None.

    The `known` names tell a table's header from the title rows above it.
    """
    utf8 = unfenced(as_utf8(content))
    found = _json_rows(utf8) if is_json(utf8) else _table_rows(utf8, known)
    rows = list(islice(found, _MOST_ROWS + 1))
    if len(rows) > _MOST_ROWS:
        raise invalid(f"The file has more than {_MOST_ROWS:,} rows")
    if not (rows := [row for row in rows if any(cell is not None for cell in row.values())]):
        raise invalid("The file has no rows under a header")
    return rows


def _filled(value: object) -> object:
    return None if isinstance(value, str) and not value.strip() else value


def _json_rows(utf8: bytes) -> Iterator[Fields]:
    numbers = count(1)
    for _, value in json_values(utf8):
        value = value.get("items", value) if isinstance(value, dict) else value
        for row, number in zip(value if isinstance(value, list) else [value], numbers, strict=False):
            if not isinstance(row, dict):
                raise invalid(f"Row {number} is not a JSON object")
            yield {plain(name): _filled(cell) for name, cell in row.items()}


def _table_rows(utf8: bytes, known: Collection[str]) -> Iterator[Fields]:
    def fit(row: Row) -> tuple[int, int, int]:
        return len({plain(cell) for cell in row.cells.values()}.intersection(known)), -row.number, row.width

    first = (row for mark in declared_delimiter(utf8) or ",\t;" for row in first_records(utf8, mark)[:50])
    if (header := max(first, key=fit, default=None)) is None:
        return
    names, cells = [plain(header.cells.get(at, "")) for at in range(header.width)], 0
    rows = records(utf8, header.delimiter, strict_from=header.number)
    for number, row in enumerate((row for row in rows if row.number > header.number), start=1):
        if (cells := cells + row.width) > _MOST_CELLS:
            raise invalid(f"The file has more than {_MOST_CELLS:,} cells")
        if max(row.cells) >= header.width:
            raise invalid(f"Row {number} has more cells than the header")
        if row.cells != header.cells:
            yield {name: row.cells.get(at) for at, name in enumerate(names[: row.width])}


@dataclass(frozen=True)
class Entry:
    prompt: str
    choices: list[str]
    labels: list[str]  # by which the row itself names its choices, if it does
    answer: str | int | None
    is_plain_text: bool


def read_entry(number: int, row: Fields) -> Entry:
    try:
        return _entry(row)
    except ValueError as error:
        raise invalid(f"Row {number} {error}") from None


def _entry(row: Fields) -> Entry:
    if isinstance(nested := row.get("question"), dict):  # ARC
        row = row | {"question": nested.get("stem"), "choices": nested.get("choices")}
    prompt, (choices, labels), answer = _prompt(row), _choices(row), _first(row, _ANSWERS)
    wrong = [cell for name, cell in row.items() if name.startswith("distractor") and cell is not None]
    if wrong:  # SciQ
        choices = sorted(map(_text, [*wrong, answer]))
    if row.get("sentence") and choices and prompt.count("_") == 1:  # WinoGrande: each fills the blank.
        prompt, _, rest = prompt.partition("_")
        prompt, labels = prompt.strip() or "\n", labels or choices
        choices = [choice + rest for choice in choices]
    if isinstance(answer, float) and answer.is_integer() and str(answer) not in choices:
        answer = int(answer)  # as pandas writes whole numbers
    is_plain_text = _first(row, (*_QUESTIONS, *_CONTEXTS)) is None and row.get("text") is not None
    answer = answer if answer is None or type(answer) is int else _text(answer)
    return Entry(prompt, choices, labels, answer, is_plain_text)


def _first(row: Fields, names: Sequence[str]) -> Any:
    return next((row[name] for name in names if row.get(name) is not None), None)


def _text(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, dict | list):
        raise ValueError("has a list or an object where text is expected")
    return "" if value is None else str(value).strip()


def _prompt(row: Fields) -> str:
    context, question = _first(row, _CONTEXTS), _text(_first(row, _QUESTIONS))
    if isinstance(context, dict):  # PubMedQA
        context = context.get("contexts", context)
    context = " ".join(map(_text, context)) if isinstance(context, list) else _text(context)
    if context and question in _JOINING:
        return f"{context.removesuffix('.')} {_JOINING[question]}"
    if hypothesis := _text(row.get("hypothesis")):
        question = f"Does it follow that: {hypothesis}"
    asked = f"Question: {question}\nAnswer:" if question else _text(_first(row, _PROMPTS))
    if not (prompt := "\n".join(filter(None, (context, asked)))):
        raise ValueError("has no `question` or `prompt`")
    return prompt


def _choices(row: Fields) -> tuple[list[str], list[str]]:
    if (listed := _first(row, _CHOICES)) is None:
        columns = sorted(filter(_CHOICE_COLUMN.fullmatch, row), key=lambda name: (len(name), name))
        choices = [_text(row[name]) for name in columns]
        while choices and not choices[-1]:  # A row may have fewer choices than the table has columns.
            choices.pop()
        return choices, []
    if isinstance(listed, str) and listed.lstrip().startswith(("[", "{")):
        with suppress(ValueError):
            listed = from_json(listed)
    elif isinstance(listed, str):
        listed = listed.split("|")
    labels: Any = []
    if isinstance(listed, dict):
        listed, labels = (
            (listed["text"], listed.get("label")) if "text" in listed else ([*listed.values()], [*listed])
        )
    elif isinstance(listed, list) and all(isinstance(choice, dict) for choice in listed):
        listed, labels = [choice.get("text") for choice in listed], [choice.get("label") for choice in listed]
    if not isinstance(listed, list) or len(listed) < 2:
        raise ValueError("needs two or more `choices`: a JSON list, or texts with `|` between them")
    return list(map(_text, listed)), list(map(_text, labels)) if isinstance(labels, list) else []
