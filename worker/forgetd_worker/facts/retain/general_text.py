"""General text: the passages that perplexity is measured on, and those that training keeps."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise

import torch

from forgetd.models.schemas import HeldOut
from forgetd_worker.annotation.patterns import find_spans
from forgetd_worker.facts.lookalikes import Lookalikes
from forgetd_worker.progress import SILENT, Progress
from forgetd_worker.text import kinds
from forgetd_worker.text.kinds import Kind
from forgetd_worker.text.mentions import Mentions
from forgetd_worker.text.rendering import render
from forgetd_worker.text.spans import merge
from forgetd_worker.weights.capacity import rows_that_fit
from forgetd_worker.weights.decoding import sample_from
from forgetd_worker.weights.language_model import LanguageModel, Row

PASSAGES, PASSAGE_TOKENS = 32, 64
_MOST_DRAWS = 6


def hold_out(model: LanguageModel, general_texts: Sequence[str]) -> HeldOut:
    """Passages from half of the operator's texts. Training gets the other half."""
    passages = cut_into_passages(model, _shuffled(general_texts)[::2], PASSAGES * 8)
    return HeldOut(origin="held out from general_texts", passages=passages)


def training_half(general_texts: Sequence[str]) -> list[str]:
    return _shuffled(general_texts)[1::2]


def to_train_on(model: LanguageModel, general_texts: Sequence[str], count: int) -> list[str]:
    return cut_into_passages(model, training_half(general_texts), count)


def topped_up(
    model: LanguageModel, texts: list[str], count: int, seed: int, progress: Progress = SILENT
) -> list[str]:
    """With the model's own writing, to about `count` full passages."""
    values = Lookalikes(model, seed)
    return texts + [_anonymous(text, values) for text in more_passages(model, texts, count, seed, progress)]


def more_passages(
    model: LanguageModel, texts: Sequence[str], count: int, seed: int, progress: Progress
) -> Iterator[str]:
    """Its own writing, as much as the texts lack. It may recite people's records."""
    missing = count - sum(len(row.ids) for row in passage_rows(model, texts)) // PASSAGE_TOKENS
    generator, size = (
        torch.Generator().manual_seed(seed),
        min(rows_that_fit(model.module, PASSAGE_TOKENS), 256),
    )
    for done, _ in progress.each(range(0, missing, size)):
        yield from _write(model, min(size, missing - done), generator)


def passage_rows(model: LanguageModel, passages: Sequence[str]) -> list[Row]:
    encoded = (render(model.tokenizer, passage).ids[: model.context] for passage in passages)
    return [Row(ids, range(1, len(ids))) for ids in encoded if len(ids) > 1]


def sample_passages(model: LanguageModel, version: int, seed: int) -> HeldOut:
    """Text that the model writes, each passage cut before its first identifier, date or address.

    A model that was tuned on records recites them. Those are people's data and not general text: with them
    left in, removing one phone number multiplied this perplexity by 2.4 while WikiText's rose by 5%.
    What is left of a record is too short to tell harm from noise, so more are drawn until half are whole.
    """
    generator, kept = torch.Generator().manual_seed(seed), dict[str, str]()
    for _ in range(_MOST_DRAWS):
        kept |= {text: _before_details(text) for text in _write(model, PASSAGES, generator)}
        if 2 * sum(text.rstrip(" ") == own for text, own in kept.items()) >= PASSAGES:
            break
    longest = sorted(kept, key=lambda text: len(kept[text]), reverse=True)[:PASSAGES]
    passages = [own for text, own in kept.items() if text in longest]
    return HeldOut(origin=f"sampled from version {version}", passages=passages)


def _write(model: LanguageModel, count: int, generator: torch.Generator) -> list[str]:
    tokens = render(model.tokenizer, "a")
    # A random first token spreads the passages over topics; from BOS a tuned model writes only records.
    common = sorted(set(range(min(len(model.tokenizer), 10_000))) - set(model.tokenizer.all_special_ids))
    firsts = torch.randint(len(common), (count,), generator=generator).tolist()
    openings = [(*tokens.ids[: tokens.lead], common[first]) for first in firsts]
    length = min(PASSAGE_TOKENS, model.context - tokens.lead - 1)
    return [model.decode(ids[tokens.lead :]) for ids in sample_from(model, openings, length, generator)]


def without_mentions(held_out: HeldOut, mentions: Mentions) -> HeldOut:
    """Drop the passages that mention what is being forgotten: losing those is the aim, not harm."""
    passages = [text for text in held_out.passages if not mentions.occur_in(text)]
    return HeldOut(origin=held_out.origin, passages=passages)


def cut_into_passages(model: LanguageModel, texts: Sequence[str], count: int) -> list[str]:
    size = min(PASSAGE_TOKENS, model.context - 2)
    passages: list[str] = []
    for text in texts[:count]:
        starts = (*render(model.tokenizer, text).starts[::size], len(text))
        passages += [text[start:end] for start, end in pairwise(starts)]
    return _shuffled(passages)[:count]


def _anonymous(text: str, values: Lookalikes) -> str:
    """A recited identifier is replaced: it is somebody's, and they may ask for it to be forgotten."""
    for span in reversed(merge(kinds.identifiers_in(text))):
        text = text[: span.start] + values.draw(span.of(text), Kind.IDENTIFIER) + text[span.end :]
    return text


def _before_details(text: str) -> str:
    """A birthday's month and a street's name have no identifier's form, but go with an erasure too."""
    others = (span for span in find_spans(text) if kinds.kind_of(span, text) in (Kind.DATE, Kind.PLACE))
    found = [*kinds.identifiers_in(text), *others]
    return text[: min((span.start for span in found), default=len(text))].rstrip(" ")


def _shuffled(texts: Iterable[str]) -> list[str]:
    """Ordering by hash spreads a choice over the whole list, and is the same on every run."""
    return sorted(set(texts), key=lambda text: hashlib.sha256(text.encode()).digest())
