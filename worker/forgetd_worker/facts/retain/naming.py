"""Whose a record is."""

import regex

from forgetd_worker.facts.attributes import ATTRIBUTES

NAMES_EACH = 2  # under which one identifier is kept: the surest is not always its owner's
_WORD = r"\p{Lu}\p{Ll}[\p{L}\p{M}-]*"
_NAME = regex.compile(rf"(?<!\p{{L}})(?:{_WORD} ){{0,3}}(?P<name>(?!Dear ){_WORD} {_WORD})")
_LABELS = {word for own in ATTRIBUTES for noun in own.nouns for word in noun.lower().split()}


def name_in(text: str) -> tuple[str, str] | None:
    """What comes before a record's first name, and that name: the end of a run of capitalised words."""
    found = next(
        (own for own in _NAME.finditer(text) if not set(own["name"].lower().split()) <= _LABELS), None
    )
    return (text[: found.start("name")], found["name"]) if found else None
