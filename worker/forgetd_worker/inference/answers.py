"""The pieces that generation yields, and their shapes in OpenAI's answers, whole or as a stream."""

import json
import secrets
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import structlog

from forgetd.completions.schemas import ChatCompletion, Completion

log = structlog.get_logger(__name__)
Json = dict[str, Any]


@dataclass(frozen=True)
class Token:
    """Log-probabilities are the model's own, before temperature, penalties or bias."""

    text: str
    logprob: float | None  # None for a prompt's first token
    top: Sequence[tuple[str, float]]  # the likeliest first
    offset: int  # in the prompt followed by the completion


@dataclass(frozen=True)
class Piece:
    choice: int
    text: str = ""
    tokens: Sequence[Token] = ()  # only if log-probabilities were asked for
    generated: int = 0
    finish_reason: Literal["stop", "length", "content_filter"] | None = None


@dataclass(frozen=True)
class Run:
    prompt_tokens: int
    pieces: Iterator[Piece]


class Answer:
    def __init__(self, asked: Completion | ChatCompletion, fingerprint: str, prompt_tokens: int) -> None:
        self._asked, self._prompt_tokens, self._generated = asked, prompt_tokens, 0
        self._is_chat = isinstance(asked, ChatCompletion)
        chat_kind = "chat.completion.chunk" if asked.stream else "chat.completion"
        self._head = {
            "id": f"{'chatcmpl' if self._is_chat else 'cmpl'}-{secrets.token_hex(12)}",
            "object": chat_kind if self._is_chat else "text_completion",
            "created": int(time.time()),
            "model": asked.model,
            "system_fingerprint": fingerprint,
        }

    async def whole(self, pieces: AsyncIterator[Piece]) -> Json:
        by_choice = defaultdict(list)
        async for piece in pieces:
            by_choice[piece.choice].append(piece)
            self._generated += piece.generated
        choices = [self._choice(own) for own in by_choice.values()]
        return self._head | {"choices": choices, "usage": self._usage()}

    async def events(self, pieces: AsyncIterator[Piece]) -> AsyncIterator[str]:
        begun, counts_usage = set(), self._asked.stream_options.include_usage
        head = self._head | ({"usage": None} if counts_usage else {})
        try:
            async for piece in pieces:
                self._generated += piece.generated
                if piece.text or piece.tokens or piece.finish_reason:
                    choice = self._choice([piece], is_first=piece.choice not in begun)
                    yield _event(head | {"choices": [choice]})
                    begun.add(piece.choice)
        except Exception:  # The status has been sent, so this is the only way left to say it.
            log.exception("generation failed")
            error = {"message": "Generation failed; the log says where", "type": "server_error"}
            yield _event({"error": error})
            return
        if counts_usage:
            yield _event(head | {"choices": [], "usage": self._usage()})
        yield "data: [DONE]\n\n"

    def _choice(self, pieces: Sequence[Piece], *, is_first: bool = True) -> Json:
        text = "".join(piece.text for piece in pieces)
        tokens = [token for piece in pieces for token in piece.tokens]
        choice: Json = {"index": pieces[0].choice, "finish_reason": pieces[-1].finish_reason}
        if not self._is_chat:
            columns = None if self._asked.logprobs is None else _columns(tokens)
            return choice | {"text": text, "logprobs": columns}
        message = {"role": "assistant", "content": text} if is_first else {"content": text}
        logprobs = {"content": list(map(_entry, tokens))} if self._asked.logprobs else None
        return choice | {"delta" if self._asked.stream else "message": message, "logprobs": logprobs}

    def _usage(self) -> Json:
        prompt, completion = self._prompt_tokens, self._generated
        return {"prompt_tokens": prompt, "completion_tokens": completion, "total_tokens": prompt + completion}


def _event(body: Json) -> str:
    return f"data: {json.dumps(body, allow_nan=False)}\n\n"


def _columns(tokens: Sequence[Token]) -> Json:
    return {
        "tokens": [token.text for token in tokens],
        "token_logprobs": [token.logprob for token in tokens],
        "top_logprobs": [None if token.logprob is None else _top(token, token.logprob) for token in tokens],
        "text_offset": [token.offset for token in tokens],
    }


def _top(token: Token, logprob: float) -> dict[str, float]:
    """Two tokens can have one spelling. The likelier keeps it, since a harness looks for the maximum."""
    top: dict[str, float] = {}
    for text, value in (*token.top, (token.text, logprob)):
        top.setdefault(text, value)
    return top


def _entry(token: Token) -> Json:
    return _scored(token.text, token.logprob) | {"top_logprobs": [_scored(*pair) for pair in token.top]}


def _scored(text: str, logprob: float | None) -> Json:
    encoded = None if text.startswith("token_id:") else list(text.encode())
    return {"token": text, "logprob": logprob, "bytes": encoded}
