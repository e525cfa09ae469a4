"""A task file as items. What its answers mean is decided for the file as a whole."""

import random
from collections.abc import Callable, Sequence
from dataclasses import replace
from string import ascii_lowercase

from pydantic import TypeAdapter, ValidationError

from forgetd.fields import Text
from forgetd.files.refusals import invalid
from forgetd.tasks.rows import COLUMNS, Entry, read_entry, read_rows
from forgetd.tasks.schemas import Item

_MOST_CLASSES, _MOST_CHOICES = 10, 26
_TEXTS = TypeAdapter(list[Text])
_BY_NAME: list[Callable[[Entry], Sequence[str]]] = [
    lambda entry: entry.labels[: len(entry.choices)],
    lambda entry: entry.choices,
    lambda entry: ascii_lowercase[: len(entry.choices)],
]
_BY_NUMBER: list[Callable[[Entry], Sequence[str]]] = [
    lambda entry: [str(index) for index in range(len(entry.choices))],
    lambda entry: [str(index + 1) for index in range(len(entry.choices))],
]


def read_items(content: bytes, limit: int | None = None, seed: int = 0) -> list[Item]:
    """With `limit`, a seeded choice of that many."""
    entries = [read_entry(number, row) for number, row in enumerate(read_rows(content, COLUMNS), start=1)]
    if all(entry.is_plain_text and entry.answer is None and not entry.choices for entry in entries):
        entries = [_with_its_last_word(entry) for entry in entries]
    if None in (answers := [entry.answer for entry in entries]):
        raise invalid(f"Row {answers.index(None) + 1} has no `answer`")
    if not any(entry.choices for entry in entries):
        entries = _with_answers_as_choices(entries)
    for number, entry in enumerate(entries, start=1):
        _check(number, entry)
    items = [
        Item(prompt=entry.prompt, choices=tuple(entry.choices), answer=answer)
        for entry, answer in zip(entries, _indices(entries), strict=True)
    ]
    return random.Random(seed).sample(items, limit) if limit and limit < len(items) else items


def _with_its_last_word(entry: Entry) -> Entry:
    word = entry.prompt.split()[-1]
    return replace(entry, prompt=entry.prompt.removesuffix(word).rstrip(" "), choices=[word], answer=word)


def _with_answers_as_choices(entries: Sequence[Entry]) -> list[Entry]:
    classes = sorted({str(entry.answer) for entry in entries})
    are_classes = len(classes) <= _MOST_CLASSES
    if are_classes and all(len(name) == 1 and name.isascii() for name in classes):
        raise invalid("The answers are letters or numbers, but no `choices` were found for them to name")
    return [
        replace(entry, choices=classes if are_classes else [str(entry.answer)], answer=str(entry.answer))
        for entry in entries
    ]


def _check(number: int, entry: Entry) -> None:
    if not 0 < len(entry.choices) <= _MOST_CHOICES:
        raise invalid(f"Row {number} has {len(entry.choices)} `choices`, and needs from 2 to {_MOST_CHOICES}")
    if not all(entry.choices) or not entry.prompt:
        raise invalid(f"Row {number} has an empty choice or prompt")
    try:
        _TEXTS.validate_python([entry.prompt + choice for choice in entry.choices[:1]] + entry.choices[1:])
    except ValidationError as error:
        raise invalid(f"Row {number}: {error.errors()[0]['msg'].removeprefix('Value error, ')}") from None


def _indices(entries: Sequence[Entry]) -> list[int]:
    """By the first way of naming a choice that suits every row: its label, text, letter, from 0, from 1."""
    furthest, is_numbered = 0, all(isinstance(entry.answer, int) for entry in entries)
    for way in _BY_NUMBER if is_numbered else (*_BY_NAME, *_BY_NUMBER):
        found = []
        for entry in entries:
            names, given = list(way(entry)), str(entry.answer)
            if (name := given if given in names else given.lower()) not in names:
                break
            found.append(names.index(name))
        else:
            return found
        furthest = max(furthest, len(found))
    detail = f"The `answer` of row {furthest + 1} is not the text, letter or number of one of its choices"
    raise invalid(detail)
