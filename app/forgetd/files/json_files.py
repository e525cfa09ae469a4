"""JSON and JSON Lines: a whole request, a list of samples, or one sample after another."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import Any

from forgetd.errors import InvalidInputError
from forgetd.fields import check_json_size
from forgetd.files import conversations
from forgetd.files.columns import Unused
from forgetd.files.names import is_named, plain
from forgetd.files.refusals import invalid

Placed = Iterator[tuple[str, object]]
_WRAPPERS = ("data", "items", "records", "results", "rows", "samples", "texts")
# To ignore one of these would change a model that was only to be measured, or looked at first.
_SAFEGUARDS = ("dry_run", "review")
_LABELS = ("model", "external_id", "regulation", "received_at", "subject")
_TELLING = (*_SAFEGUARDS, *_LABELS, "annotation", "method", "check_scope", "allow_public", "samples")
REQUEST_FIELDS = (*_TELLING, "facts", "scope")  # An export may have these two for purposes of its own.
_BLANK = re.compile(r"[\s\ufeff]*")


class _Repeating(dict[str, Any]):
    """An object that names a key twice, so that one of the values is lost."""


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    return fields if len(fields := dict(pairs)) == len(pairs) else _Repeating(fields)


_DECODER = json.JSONDecoder(object_pairs_hook=_object)


def json_values(utf8: bytes) -> Iterator[tuple[int, Any]]:
    """One document, or one after another, each with the line on which it starts."""
    _check_size(utf8)
    text = (utf8 if b"\n" in utf8 else utf8.replace(b"\r", b"\n")).decode()
    line, start, end = 1, 0, 0
    while (blank := _BLANK.match(text, end)) and blank.end() < len(text):
        line, start = line + text.count("\n", start, blank.end()), blank.end()
        try:
            value, end = _DECODER.raw_decode(text, start)
        except json.JSONDecodeError as error:
            raise invalid(
                f"The file is not valid JSON at line {error.lineno}, column {error.colno}: {_cause(error)}. "
                "Mend it there, or if it is not JSON, give its `format`"
            ) from None
        except (RecursionError, ValueError):
            detail = f"The JSON from line {line} is nested too deeply, or has too long a number"
            raise invalid(detail) from None
        yield line, value


def _cause(error: json.JSONDecodeError) -> str:
    """In words of our own, since the parser's may quote a character."""
    before = error.doc[max(error.pos - 200, 0) : error.pos].rstrip()
    rest = error.doc[error.pos : error.pos + 200].rstrip()
    if error.msg.startswith("Invalid control"):
        return "a string holds a line break or a tab, or is never closed"
    if error.msg.startswith("Invalid \\"):
        return "a backslash must be doubled"
    if error.msg.startswith("Unterminated") or not rest:
        return "the file is cut short"
    if "trailing comma" in error.msg or (before.endswith(",") and rest[0] in "]}"):
        return "a comma follows the last item"
    if rest.startswith(("//", "/*", "#")):
        return "JSON has no comments"
    if error.msg.startswith("Expecting ','"):
        return "a comma is missing, or a quote inside a string lacks its backslash"
    return "a comma is out of place" if rest[0] == "," else "keys and strings need straight double quotes"


def parse_cell(place: str, cell: str) -> list[Any]:
    """The cell of a table's `spans` column."""
    _check_size(cell.encode(errors="replace"))
    with suppress(RecursionError, ValueError):
        if isinstance(spans := _DECODER.decode(cell), list) and not _repeats(spans):
            return spans
    raise invalid(f'{place} needs its `spans` as a JSON list such as [{{"text": "..."}}], or an empty cell')


def json_request(utf8: bytes, column: str, unused: Unused | None = None) -> tuple[dict[str, Any], Placed]:
    """A whole request's other fields, if it is one, and the samples."""
    others, items = _request(utf8, column)
    return others, (_sample(place, item, column, unused or Unused()) for place, item in items)


def _request(utf8: bytes, column: str) -> tuple[dict[str, Any], Placed]:
    values = json_values(utf8)
    if len(first := list(islice(values, 2))) != 1:
        return {}, chain.from_iterable(_on_a_line(line, value) for line, value in chain(first, values))
    line, value = first[0]
    if _has_facts(value) and not (_named(value, "samples") or _is_sample(value, column)):
        value["samples"] = []
    if isinstance(value, dict) and len(keys := [key for key in value if is_named(key, "samples")]) == 1:
        samples = value.pop(keys[0])
        if _repeats(value):
            raise invalid("The request names a key twice. Keep one")
        if not isinstance(samples, list):
            raise invalid("The request's `samples` must be a list")
        return value, _items("Item", samples)
    if len(lists := list(islice(_lists(value, column), 2))) > 1 or (lists and _is_sample(value, column)):
        raise invalid("The JSON has texts in more than one place. Send one list, or name it `samples`")
    if isinstance(value, dict) and lists:  # Other keys are ignored, but not those that change a request.
        keys = [plain(key) for key, inner in value.items() if inner is not lists[0]]
        if option := next((name for name in _TELLING if plain(name) in keys), None):
            raise invalid(f"The JSON has `{option}`, as a whole request does. Name its list `samples`")
    return {}, _items("Item", lists[0]) if lists else _on_a_line(line, value)


def _check_size(utf8: bytes) -> None:
    try:
        check_json_size(utf8)
    except InvalidInputError as error:
        raise invalid(error.detail) from None


def _repeats(value: object) -> bool:
    inside = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return isinstance(value, _Repeating) or any(map(_repeats, inside))


def _named(fields: dict[str, Any], name: str) -> list[Any]:
    return [value for key, value in fields.items() if is_named(key, name)]


def _has_facts(value: object) -> bool:
    facts = value.get("facts") if isinstance(value, dict) else None
    return isinstance(facts, list) and any(isinstance(fact, dict) and "attribute" in fact for fact in facts)


def _is_sample(value: object, column: str) -> bool:
    if not isinstance(value, dict):
        return False
    return bool(_named(value, "spans")) or any(not isinstance(text, list) for text in _named(value, column))


def _lists(value: object, column: str) -> Iterator[list[Any]]:
    """The lists of samples in a wrapper such as {"data": [...]}. A list of tags is not one."""
    if isinstance(value, _Repeating):
        raise invalid("An object at the top of the JSON names a key twice. Keep one")
    if isinstance(value, list):
        yield value
    elif isinstance(value, dict):
        is_sample = _is_sample(value, column)
        for key, inner in value.items():
            if isinstance(inner, dict) and not is_sample:
                yield from _lists(inner, column)
            elif isinstance(inner, list) and inner:
                is_known = plain(key) in _WRAPPERS or is_named(key, column)
                if is_known or (not is_sample and any(_is_sample(item, column) for item in inner)):
                    yield inner


def _on_a_line(line: int, value: object) -> Placed:
    return _items(f"Line {line}, item", value) if isinstance(value, list) else iter([(f"Line {line}", value)])


def _items(word: str, items: list[Any]) -> Placed:
    return ((f"{word} {number}", item) for number, item in enumerate(items, start=1))


def _sample(place: str, value: object, column: str, unused: Unused) -> tuple[str, object]:
    if isinstance(value, str):
        return place, value
    if not isinstance(value, dict):
        raise invalid(f"{place} is neither a string nor an object with a `text`")
    texts = _named(value, column)
    spans = [given for key, given in value.items() if plain(key) in ("spans", "span") and given is not None]
    if len(texts) > 1 or len(spans) > 1 or _repeats(value):
        raise invalid(f"{place} names a key twice. Keep one")
    switched_on = [plain(key) for key, given in value.items() if given is True or given == "true"]
    if option := next((name for name in _SAFEGUARDS if plain(name) in switched_on), None):
        raise invalid(f"{place} has `{option}`, which is for a whole request. Give it as an option instead")
    if _has_facts(value):
        raise invalid(
            f"{place} has `facts`, which are for a whole request. Put its text in `samples` beside them"
        )
    for at, key in enumerate(value):
        is_of_a_chat = not texts and key in (*conversations.KEYS, "system")
        if not (is_of_a_chat or is_named(key, column) or plain(key) in ("spans", "span")):
            unused.key(at, key)
    if not texts and not value.keys().isdisjoint(conversations.KEYS):
        return place, _chat(place, value, spans)
    if not texts:
        raise invalid(f"{place} has no key for its text. Call it `text`, or give its name as `column`")
    if not isinstance(texts[0], str):
        raise invalid(f"{place} has a text that is not a string. Put it in quotes, or delete the sample")
    return place, {"text": texts[0], "spans": spans[0]} if spans else texts[0]


def _chat(place: str, value: dict[str, Any], spans: list[Any]) -> dict[str, Any]:
    if spans and "messages" in value:  # They may count its messages as they stand.
        return {"messages": value["messages"], "spans": spans[0]}
    try:
        return {"messages": conversations.messages_of(value)} | ({"spans": spans[0]} if spans else {})
    except ValueError as error:
        raise invalid(f"{place}, {error}") from None
