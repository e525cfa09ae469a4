"""A task file's rows as items, under the column names that common benchmarks use."""

import json
import random
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from string import ascii_lowercase
from typing import Any

from pydantic import TypeAdapter, ValidationError

from forgetd.fields import Text
from forgetd.tasks.files import Fields, invalid, read_rows
from forgetd.tasks.schemas import Item

_CONTEXTS = ("abstract", "passage", "premise", "context")
_PROMPTS = ("prompt", "ctx", "goal", "query", "sentence", "text")
_CHOICES = ("choices", "options", "endings")
_ANSWERS = ("answer", "answerkey", "gold", "label", "finaldecision", "target")
_CHOICE_COLUMN = re.compile(r"(?:choice|option|sol|ending)(\d{1,2}|[a-z])|([a-j])")
_MOST_CLASSES, _MOST_CHOICES = 10, 26
_TEXTS = TypeAdapter(list[Text])


def read_items(content: bytes, limit: int | None = None, seed: int = 0) -> list[Item]:
    """With `limit`, a seeded choice of that many."""
    rows = read_rows(content)
    prompts, answers = [_prompt(row) for row in rows], [_first(row, _ANSWERS) for row in rows]
    choices = [_choices(row) for row in rows]
    if not any(choices) and all(one is None for one in answers):  # Then it is each text's last word.
        answers = ["".join(prompt.split()[-1:]) for prompt in prompts]
        prompts = [one.rstrip().removesuffix(word) for one, word in zip(prompts, answers, strict=True)]
        choices = [[answer] for answer in answers]
    elif None in answers:
        raise invalid(f"Row {answers.index(None) + 1} has no `answer`")
    elif not any(choices):
        answers = [str(one).strip() for one in answers]
        classes = sorted(set(answers))
        choices = [classes if 1 < len(classes) <= _MOST_CLASSES else [one] for one in answers]
    for number, (prompt, own) in enumerate(zip(prompts, choices, strict=True), start=1):
        _check(number, prompt, own)
    items = [
        Item(prompt=prompt.rstrip(" "), choices=tuple(own), answer=answer)
        for prompt, own, answer in zip(prompts, choices, _indices(answers, choices), strict=True)
    ]
    return random.Random(seed).sample(items, limit) if limit and limit < len(items) else items


def _first(row: Fields, names: Sequence[str]) -> Any:
    return next((row[name] for name in names if row.get(name) is not None), None)


def _prompt(row: Fields) -> str:
    asked = f"Question: {row['question']}\nAnswer:" if row.get("question") else _first(row, _PROMPTS)
    return "\n".join(str(part) for part in (_first(row, _CONTEXTS), asked) if part is not None)


def _choices(row: Fields) -> list[str]:
    listed = _first(row, _CHOICES)
    if isinstance(listed, str):
        with suppress(ValueError, RecursionError):
            listed = json.loads(listed)
    if isinstance(listed, str):
        listed = listed.split("|") if "|" in listed else []
    if isinstance(listed, dict):
        listed = listed.get("text", list(listed.values()))
    if not isinstance(listed, list) or not listed:
        columns = sorted(filter(_CHOICE_COLUMN.fullmatch, row), key=lambda name: (len(name), name))
        listed = ["" if row[name] is None else str(row[name]) for name in columns]
        while listed and not listed[-1]:  # A row may have fewer choices than the table has columns.
            listed.pop()
    if len(listed) < 2 and _first(row, _CHOICES) is not None:
        raise invalid("`choices` must hold two or more: a JSON list, or texts with `|` between them")
    return [str(one).strip() for one in listed]


def _check(number: int, prompt: str, choices: Sequence[str]) -> None:
    if not prompt.strip():
        raise invalid(f"Row {number} has no `question` or `prompt`")
    if not 0 < len(choices) <= _MOST_CHOICES:
        raise invalid(f"Row {number} has {len(choices)} `choices`, and needs from 2 to {_MOST_CHOICES}")
    if not all(choices):
        raise invalid(f"Row {number} has an empty choice")
    try:
        _TEXTS.validate_python([prompt, *choices])
    except ValidationError as error:
        raise invalid(f"Row {number}: {error.errors()[0]['msg'].removeprefix('Value error, ')}") from None


def _indices(answers: Sequence[Any], choices: Sequence[list[str]]) -> list[int]:
    """By the first way of naming a choice that suits every row: its text, its letter, from 0, from 1."""
    ways: list[Callable[[list[str]], Sequence[str]]] = [
        lambda own: own,
        lambda own: ascii_lowercase[: len(own)],
        lambda own: [str(index) for index in range(len(own))],
        lambda own: [str(index + 1) for index in range(len(own))],
    ]
    furthest, is_numbered = 0, all(type(one) is int for one in answers)
    for way in ways[2:] if is_numbered else ways:
        found = []
        for answer, own in zip(answers, choices, strict=True):
            names, given = list(way(own)), str(answer).strip()
            if (name := given if given in names else given.lower()) not in names:
                break
            found.append(names.index(name))
        else:
            return found
        furthest = max(furthest, len(found))
    raise invalid(
        f"The `answer` of row {furthest + 1} is not the text, letter or number of one of its choices"
    )
