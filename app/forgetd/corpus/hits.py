"""A record that mentions a person, as samples about them."""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import pairwise
from typing import Any

from forgetd.corpus.matching import folded, unescaped
from forgetd.files.conversations import messages_of
from forgetd.files.names import is_named

Sample = str | dict[str, Any]
_LONGEST = 2000  # characters. Measuring a sample takes time with the square of its length.
_PIECE = re.compile(rf"(?s).{{1,{_LONGEST // 2}}}(?:\s|\Z)|.{{{_LONGEST // 2}}}")
Mentions = Callable[[str], bool]  # of folded text


def all_text(value: Any) -> str:
    if isinstance(value, dict | list | tuple):
        return "\n".join(filter(None, map(all_text, value.values() if isinstance(value, dict) else value)))
    if isinstance(value, bytes):
        return "" if b"\0" in value else value.decode(errors="replace")
    return str(value) if type(value) in (str, int) else ""


def searchable(value: Any) -> str:
    """Folded: its values side by side, and all of it as JSON, which has its keys too."""
    text = all_text(value)
    whole = text.encode() if isinstance(value, str) else json.dumps(value, default=all_text).encode()
    return folded(f"{text} 0 {unescaped(whole).decode(errors='replace')}")


def samples_of(value: Any, column: str, mentions: Mentions) -> list[Sample]:
    """A chat stays a chat, and of a long record only the parts around the mentions are taken."""
    if isinstance(value, dict):
        with suppress(ValueError):
            is_chat = isinstance(messages := messages_of(value), list) and mentions(searchable(messages))
            if is_chat and (chats := _chats(messages, mentions)):
                return chats
        texts = (own for key, own in value.items() if is_named(key, column) and mentions(searchable(own)))
        fields = (f"{key}: {text}" for key, own in value.items() if (text := all_text(own)))
        value = next(texts, None) or "\n".join(fields)
    text = all_text(value).replace("\r\n", "\n").replace("\0", " ").strip()
    if len(text) <= _LONGEST:
        return [text] if text else []
    return [*_excerpts(text, mentions)] or [_PIECE.findall(text)[0]]


def _excerpts(text: str, mentions: Mentions) -> Iterator[str]:
    """Each piece in which a mention starts, with the next: the details follow the name."""
    for piece, following in pairwise([*_PIECE.findall(text), ""]):
        is_cut = not mentions(folded(following)) and mentions(folded(piece + following))
        if is_cut or mentions(folded(piece)):
            yield (piece + following).strip()


def _chats(messages: list[dict[str, str]], mentions: Mentions) -> list[Sample]:
    """Of a long one, each exchange with a mention, or with one in the exchange before."""
    if sum(len(message["content"]) for message in messages) <= _LONGEST:
        return [{"messages": messages}] if messages else []
    starts = [at for at, message in enumerate(messages) if message["role"] == "user" or not at]
    exchanges = [messages[start:end] for start, end in pairwise([*starts, len(messages)])]
    found = [
        {"messages": own + following}
        for own, following in pairwise([*exchanges, []])
        if mentions(folded(all_text(own)))
    ]
    is_short = all(len(all_text(sample)) <= 2 * _LONGEST for sample in found)
    return [*found] if is_short else []
