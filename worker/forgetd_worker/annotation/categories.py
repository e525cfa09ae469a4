"""The special categories of GDPR Articles 9 and 10, in any language that two multilingual models read.

Embeddings find the words that lie near a category's. An inference model then says whether the sentence
states that of a person, since `kosher salt` and `a stroke of luck` have the same words.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import regex
import torch
from transformers import AutoModel, AutoModelForSequenceClassification

from forgetd_worker.annotation.combination import join
from forgetd_worker.annotation.encoders import Encoder
from forgetd_worker.annotation.ownership import Owner, Ownership, has_a_pronoun
from forgetd_worker.annotation.roles import Found
from forgetd_worker.annotation.seeds import NEUTRAL, Seed, seeds
from forgetd_worker.progress import SILENT, Progress
from forgetd_worker.text.spans import Span, overlapping

_WORD = regex.compile(r"(?<![\p{L}\d@./\\_])\p{L}[\p{L}\p{M}-]{2,40}+(?![\d@_]|[.\\]\w)")
_NEAR, _OF_ITS_KIND, _PLAIN = -0.03, 0.04, 0.2  # margins in cosine over the nearest neutral word
_ENTAILED = (0.5, 0.9)  # the category's claim, and the word's own, which is easier
_VAGUE = ("ATTRIBUTE", "MISC", "ORGANIZATION")
_MOST_TESTED, _RUN_UP = 2, 160  # categories in a sentence; characters on each side of a word


@dataclass(frozen=True)
class Statement:
    """A sentence or clause that is about the subject."""

    text: str
    extent: Span
    taken: Sequence[Span]  # already marked as something else


@dataclass(frozen=True)
class _Candidate:
    span: Span
    seed: Seed
    margin: float

    @property
    def claims(self) -> tuple[str, ...]:
        """A claim that names the seed is asked only of a word that plainly means it."""
        needed = _PLAIN if self.seed.word in self.seed.claims[-1] else _OF_ITS_KIND
        return self.seed.claims[: 2 if self.margin >= needed else 1]


@dataclass
class Categories:
    embedding_model: str
    inference_model: str
    device: str = "auto"

    def find(self, statements: Sequence[Statement], progress: Progress = SILENT) -> list[list[Span]]:
        words = [list(_words(own)) for own in statements]
        values = {span.of(own.text) for own, spans in zip(statements, words, strict=True) for span in spans}
        nearest = self._nearest(sorted(values), progress.part(0, 0.4))
        groups = [
            (index, group)
            for index, (own, spans) in enumerate(zip(statements, words, strict=True))
            for group in _by_category([_Candidate(span, *nearest[span.of(own.text)]) for span in spans])
        ]
        found: list[list[Span]] = [[] for _ in statements]
        for step, limit in enumerate(_ENTAILED):  # Each claim is tested only if the one before it failed.
            groups = [(at, own) for at, own in groups if step < len(own[0].claims)]
            asked = [(_around(statements[at], own[0].span), own[0].claims[step]) for at, own in groups]
            entailed, failed = self._entailed(asked, progress.part(0.4 + 0.3 * step, 0.7 + 0.3 * step)), []
            for (index, group), pair in zip(groups, asked, strict=True):
                if entailed[pair] >= limit:
                    found[index] += _marked(group, entailed[pair])
                else:
                    failed.append((index, group))
            groups = failed
        return [_joined(own.text, spans) for own, spans in zip(statements, found, strict=True)]

    def _nearest(self, words: Sequence[str], progress: Progress) -> dict[str, tuple[Seed, float]]:
        if not words:
            return {}
        special, neutral = (self._embed(words, progress) @ self._seeds.T).split(
            [len(seeds()), len(NEUTRAL)], dim=1
        )
        values, places = special.max(dim=1)
        margins = (values - neutral.amax(dim=1)).tolist()
        return {
            word: (seeds()[at], own) for word, at, own in zip(words, places.tolist(), margins, strict=True)
        }

    def _embed(self, words: Sequence[str], progress: Progress = SILENT) -> torch.Tensor:
        def pooled(output: Any, mask: torch.Tensor) -> torch.Tensor:
            return torch.nn.functional.normalize(
                (output.last_hidden_state * mask[..., None]).sum(dim=1), dim=-1
            )

        return self._embedder.run([(word,) for word in words], pooled, progress)

    def _entailed(self, pairs: Sequence[tuple[str, str]], progress: Progress) -> dict[tuple[str, str], float]:
        if not (pairs := list(dict.fromkeys(pairs))):
            return {}
        label = self._judge.label("entailment")
        scores = self._judge.run(pairs, lambda output, _: output.logits.softmax(dim=-1)[:, label], progress)
        return dict(zip(pairs, scores.tolist(), strict=True))

    @cached_property
    def _seeds(self) -> torch.Tensor:
        return self._embed([*(seed.word for seed in seeds()), *NEUTRAL])

    @cached_property
    def _embedder(self) -> Encoder:
        return Encoder("embedding model", self.embedding_model, AutoModel, self.device)

    @cached_property
    def _judge(self) -> Encoder:
        return Encoder(
            "inference model", self.inference_model, AutoModelForSequenceClassification, self.device
        )


def with_categories(
    found: Sequence[Found], ownerships: Sequence[Ownership], categories: Categories, progress: Progress
) -> list[Found]:
    """Each text's spans, with what its clauses about the subject state. A vaguer span takes their type."""
    asked = [
        (
            at,
            Statement(text, clause.extent, [span for span in clause.spans if span.entity_type not in _VAGUE]),
        )
        for at, ((text, _), own) in enumerate(zip(found, ownerships, strict=True))
        for clause, owner in zip(own.clauses, own.owners, strict=True)
        if owner is Owner.SUBJECT and (own.mentions or has_a_pronoun(clause.extent.of(text)))
    ]
    stated: list[list[Span]] = [[] for _ in found]
    for (at, _), spans in zip(asked, categories.find([own for _, own in asked], progress), strict=True):
        stated[at] += spans
    return [(text, _retyped(spans, own)) for (text, spans), own in zip(found, stated, strict=True)]


def _retyped(spans: Sequence[Span], stated: Sequence[Span]) -> list[Span]:
    joined = join([*spans, *stated])
    inside = (overlapping(stated, span) for span in joined)
    return [
        replace(span, entity_type=own[0].entity_type) if own else span
        for span, own in zip(joined, inside, strict=True)
    ]


def _words(statement: Statement) -> Iterator[Span]:
    taken = {at for span in statement.taken for at in range(span.start, span.end)}
    found = _WORD.finditer(statement.text, statement.extent.start, statement.extent.end)
    return (Span(*word.span()) for word in found if word.start() not in taken)


def _by_category(candidates: Sequence[_Candidate]) -> list[list[_Candidate]]:
    """The likeliest categories, each with its likeliest word first."""
    groups: dict[str, list[_Candidate]] = {}
    for own in sorted((own for own in candidates if own.margin > _NEAR), key=lambda own: -own.margin):
        groups.setdefault(own.seed.category, []).append(own)
    return list(groups.values())[:_MOST_TESTED]


def _marked(group: Sequence[_Candidate], score: float) -> list[Span]:
    chosen = (own.span for own in group if own is group[0] or own.margin >= _PLAIN)
    return [Span(own.start, own.end, group[0].seed.category, "categories", round(score, 3)) for own in chosen]


def _around(statement: Statement, word: Span) -> str:
    start, end = (
        max(statement.extent.start, word.start - _RUN_UP),
        min(statement.extent.end, word.end + _RUN_UP),
    )
    return statement.text[start:end].strip()


def _joined(text: str, spans: Sequence[Span]) -> list[Span]:
    joined: list[Span] = []
    for span in sorted(spans, key=lambda span: span.start):
        if joined and text[joined[-1].end : span.start] == " ":
            joined[-1] = replace(joined[-1], end=span.end)
        else:
            joined.append(span)
    return joined
