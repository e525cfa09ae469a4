"""What generation yields, a little at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal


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
    finish_reason: Literal["stop", "length"] | None = None


@dataclass(frozen=True)
class Run:
    prompt_tokens: int
    pieces: Iterator[Piece]
