"""A chat from a training file, in OpenAI's or ShareGPT's layout, as a sample's `messages`."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

KEYS = ("messages", "conversations", "conversation")
_ROLES = {  # What a tool gave is put to the model as a user's words are.
    **dict.fromkeys(("user", "human", "tool", "function", "observation", "function_response"), "user"),
    **dict.fromkeys(("assistant", "gpt", "chatgpt", "bing", "bard", "model", "function_call"), "assistant"),
    "system": "system",
    "developer": "developer",
}


def messages_of(record: Mapping[str, Any]) -> Any:
    """None if it is no chat. The error's text follows the record's place."""
    turns = next((record[key] for key in KEYS if key in record), None)
    system = record.get("system")
    if not isinstance(turns, list) or (all(map(_is_plain, turns)) and not _has_text(system)):
        return turns
    messages: list[Any] = [{"role": "system", "content": system}] if _has_text(system) else []
    for number, turn in enumerate(turns, start=1):
        speaker = turn.get("role", turn.get("from")) if isinstance(turn, dict) else None
        if not (role := _ROLES.get(str(speaker).lower())) or (parts := _said(turn)) is None:
            key = "content" if role else "role"
            raise ValueError(f"message {number}, `{key}`: It is missing, or not one that is known")
        if parts and messages and messages[-1]["role"] == role:  # Many templates want them to alternate.
            parts.insert(0, messages.pop()["content"])
        messages += [{"role": role, "content": "\n".join(parts)}] if parts else []
    return messages


def _is_plain(turn: object) -> bool:
    if not isinstance(turn, dict) or turn.keys() != {"role", "content"}:
        return False
    return _has_text(turn["content"]) and _ROLES.get(str(turn["role"])) == turn["role"]


def _has_text(value: object) -> bool:
    return isinstance(value, str) and bool(value.strip())


def _said(turn: Mapping[str, Any]) -> list[str] | None:
    """Its texts and the arguments of its calls, without pictures or sound. None if it has no known key."""
    if turn.keys().isdisjoint(("content", "value", "tool_calls", "function_call")):
        return None
    calls = turn.get("tool_calls") or turn.get("function_call")
    parts = [turn.get(key) for key in ("reasoning_content", "thinking", "content", "value")]
    return [text for text in (*_texts(parts), *_arguments(calls)) if text.strip()]


def _texts(content: object) -> Iterator[str]:
    if isinstance(content, dict) and "type" in content:
        content = [content.get(key) for key in ("thinking", "text", "input", "content")]
    if isinstance(content, list):
        yield from (text for part in content for text in _texts(part))
    elif content is not None:
        yield _as_text(content)


def _arguments(calls: object) -> Iterator[str]:
    for call in calls if isinstance(calls, list) else [calls]:
        function = call.get("function", call) if isinstance(call, dict) else None
        if isinstance(function, dict) and function.get("arguments"):
            yield _as_text(function["arguments"])


def _as_text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)
