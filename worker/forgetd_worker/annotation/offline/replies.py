"""Making sense of what a language model answers."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import json_repair
from rapidfuzz import fuzz

from forgetd_worker.text.spans import Span
from forgetd_worker.text.words import whole_words

# The type goes into a report, so it is chosen from this list and is never the model's own text.
_TYPES = {
    "EMAIL_ADDRESS": "MAIL",
    "IP_ADDRESS": "IP_",
    "STREET_ADDRESS": "ADDRESS",
    "PHONE_NUMBER": "PHONE",
    "PASSWORD": "PASSWORD",
    "ORGANIZATION": "ORG|COMPANY",
    "LOCATION": "LOC|CITY|COUNTRY|PLACE",
    "PERSON": "PERSON|NAME",
    "DATE_TIME": "DATE|TIME",
    "HEALTH": "HEALTH|MEDIC",
    "MONEY": "MONEY|SALARY",
    "OCCUPATION": "JOB|OCCUPATION",
    "IDENTIFIER": "(?:^|_)ID$|NUMBER|ACCOUNT|CARD|IBAN|CODE|KEY|URL",
}
_THINKING = re.compile(r"<think>.*?(?:</think>|\Z)", re.DOTALL)
_LONGEST_REPLY, _CLOSE_ENOUGH = 20_000, 85


@dataclass(frozen=True)
class Reply:
    text: str
    truncated: bool = False


def proposals(reply: Reply) -> list[tuple[str, str]]:
    """The (text, type) pairs in a reply, through code fences, chatter, broken JSON and other layouts."""
    try:
        parsed = json_repair.loads(_THINKING.sub("", reply.text)[:_LONGEST_REPLY])
        return list(dict.fromkeys(_pairs(parsed)))
    except (ValueError, RecursionError):
        return []


def score(reply: Reply) -> int | None:
    found = re.search(r"(?<![\d.])[012](?!\d|\.\d)", _THINKING.sub("", reply.text))
    return int(found[0]) if found else None


def locate(value: str, text: str) -> list[Span]:
    """Where a proposed span lies, forgiving case, spacing and rewording. An invented one is nowhere."""
    if not any(char.isalnum() for char in value):
        return []
    loose = re.compile(r"\s*".join(map(re.escape, value.split())), re.IGNORECASE)
    found = [Span(*match.span()) for match in loose.finditer(text)]
    if exact := [span for span in found if whole_words(text, span) == span]:
        return exact
    if not 6 <= len(value) <= len(text):
        return []
    close = fuzz.partial_ratio_alignment(value, text, score_cutoff=_CLOSE_ENOUGH)
    return [whole_words(text, Span(close.dest_start, close.dest_end))] if close else []


def _pairs(parsed: object) -> Iterator[tuple[str, str]]:
    if isinstance(parsed, list):
        for item in parsed:
            yield from [(item, "OTHER")] if isinstance(item, str) else _pairs(item)
    elif isinstance(parsed, dict):
        value = next((parsed[key] for key in ("text", "span", "value") if key in parsed), None)
        if isinstance(value, str | int):
            label = str(parsed.get("type", parsed.get("label"))).upper()
            yield str(value), next((name for name, cue in _TYPES.items() if re.search(cue, label)), "OTHER")
        for inner in parsed.values():
            yield from _pairs(inner)
