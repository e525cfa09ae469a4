"""Decoys for an identifier: what is only its form stays, and what is its own is drawn anew.

Decoys that broke the form would all be improbable, and every true value would look memorised beside them.
"""

import random
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import partial

import regex
from faker.providers.internet import Provider as Internet

from forgetd_worker.annotation.subject import name_parts
from forgetd_worker.facts.lookalikes import Lookalikes
from forgetd_worker.facts.probes import RUN
from forgetd_worker.facts.spellings import Spellings, respelt
from forgetd_worker.text.kinds import Kind, identifiers_in
from forgetd_worker.text.spans import Span

_FEWEST, _COMMON, _NEARLY_ALL = 3, 0.15, 0.8
_PROVIDERS = "|".join(name.partition(".")[0] for name in Internet.free_email_domains)
_OF_ANY_VALUE = regex.compile(
    rf"(?i)(?<=^\+)\d{{1,3}}(?=\D)|^https?(?=://)|\bwww(?=\.)|(?<=@)(?:{_PROVIDERS})(?=\.)|(?<=(?:@|://)[^/@]{{1,253}}\.)\p{{L}}+(?=/|$)"
)


@dataclass(frozen=True)
class Part:
    span: Span
    draw: Callable[[], str]
    is_own: bool = True


@dataclass(frozen=True)
class Form:
    value: str
    parts: Sequence[Part]  # in order; what lies between them is kept
    is_from_the_name: bool = False  # Only its spelling of the name is its own.

    @property
    def own(self) -> tuple[Span, ...]:
        return tuple(part.span for part in self.parts if part.is_own)

    def draw(self) -> str:
        decoy, done = "", 0
        for part in self.parts:
            decoy, done = decoy + self.value[done : part.span.start] + part.draw(), part.span.end
        return decoy + self.value[done:]


def form_of(value: str, names: Sequence[str], others: Sequence[str], values: Lookalikes) -> Form:
    """`others` are other people's records: values of the same shape in them show what the form is."""
    runs = [Span(*run.span()) for run in RUN.finditer(value)]
    known = {part for name in names for part in name_parts(name) if len(part) >= 3}
    fixed = [Span(*found.span()) for found in _OF_ANY_VALUE.finditer(value)]
    alike, parts, named = _alike(value, others), [], []
    for index, run in enumerate(runs):
        text, column = run.of(value), [other[index] for other in alike]
        if any(part in "".join(name_parts(text)) for part in known):
            named.append(run)
        elif len(text) > 1 and column.count(text) >= max(_FEWEST, _COMMON * len(column)):
            parts.append(Part(run, partial(values.random.choice, column), is_own=False))
        elif not any(run.overlaps(span) for span in fixed):
            own = Span(run.start + _shared_opening(text, column), run.end)
            parts.append(Part(own, partial(values.draw_run, own.of(value))))
    if is_named := bool(named) and not any(
        part.is_own for part in parts
    ):  # What is secret is how the name was spelt.
        whole = Span(named[0].start, named[-1].end)
        rest = [part for part in parts if not part.span.overlaps(whole)]
        parts = sorted(
            [*rest, Part(whole, partial(_spelling, known, values.random))], key=lambda part: part.span.start
        )
    if not any(part.is_own for part in parts):
        parts = [Part(Span(0, len(value)), partial(values.draw, value, Kind.IDENTIFIER))]
    return Form(value, parts, is_named)


def _alike(value: str, others: Sequence[str]) -> list[tuple[str, ...]]:
    """The runs of each distinct value with the same punctuation and as many digits."""
    between, runs = RUN.split(value), RUN.findall(value)
    shapes = [rf"(\d{{{len(run)}}})" if run.isdigit() else r"([\p{L}\p{M}]++)" for run in runs]
    body = "".join(regex.escape(gap) + shape for gap, shape in zip(between, [*shapes, ""], strict=True))
    pattern = regex.compile(rf"(?<![\d\p{{L}}]){body}(?!\d)")
    if size := len(Spellings(value).digits):  # Theirs may be spelt otherwise.
        numbers = (Spellings(span.of(text)).digits for text in others for span in identifiers_in(text))
        others = [*others, *(respelt(digits, value) for digits in numbers if len(digits) == size)]
    return sorted({found.groups() for text in others for found in pattern.finditer(text)} - {tuple(runs)})


def _shared_opening(run: str, column: Sequence[str]) -> int:
    """How many of its first characters nearly everyone's has."""
    enough = max(_FEWEST + 1, _NEARLY_ALL * len(column))
    return sum(sum(other.startswith(run[:size]) for other in column) >= enough for size in range(1, len(run)))


def _spelling(parts: Collection[str], draws: random.Random) -> str:
    chosen = draws.sample(sorted(parts), min(len(parts), 2))
    chosen[0] = chosen[0][: draws.choice((1, 3, None, None))]
    return draws.choice((".", "_", "-", "")).join(chosen)
