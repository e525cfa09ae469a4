"""The held-out passages that perplexity is measured on."""

import hashlib
import re
import unicodedata
from collections.abc import Iterable, Sequence
from itertools import pairwise

import torch

from forgetd.models.schemas import HeldOut
from forgetd_worker.progress import SILENT, Progress
from forgetd_worker.text import kinds
from forgetd_worker.text.encoding import Sample
from forgetd_worker.text.spans import Span
from forgetd_worker.text.tokens import tokenize
from forgetd_worker.weights.language_model import LanguageModel
from forgetd_worker.weights.sampling import sample_from

PASSAGES, _PASSAGE_TOKENS = 32, 64


def hold_out(model: LanguageModel, general_texts: Sequence[str]) -> HeldOut:
    """Passages from half of the operator's texts, leaving the other half free for a method to train on."""
    # Ordering by hash spreads the choice over the whole list, and is the same on every run.
    texts = sorted(set(general_texts), key=_hash)
    size = min(_PASSAGE_TOKENS, model.context - 2)
    passages: list[str] = []
    for text in texts[::2][: PASSAGES * 4]:
        tokens = tokenize(model.tokenizer, text)
        starts = (*tokens.starts[::size], len(text))
        passages += [text[start:end] for start, end in pairwise(starts)]
    return HeldOut(origin="held out from general_texts", passages=sorted(passages, key=_hash)[: PASSAGES * 8])


def sample_passages(model: LanguageModel, version: int, seed: int, progress: Progress = SILENT) -> HeldOut:
    """Text that the model writes, each passage cut before its first identifier.

    A model that was tuned on records recites them. Those are people's data and not general text: with them
    left in, removing one phone number multiplied this perplexity by 2.4 while WikiText's rose by 5%.
    """
    generator = torch.Generator().manual_seed(seed)
    tokens = tokenize(model.tokenizer, "a")
    # A random first token spreads the passages over topics; from BOS a tuned model writes only records.
    common = sorted(set(range(min(len(model.tokenizer), 10_000))) - set(model.tokenizer.all_special_ids))
    firsts = torch.randint(len(common), (PASSAGES,), generator=generator).tolist()
    openings = [(*tokens.ids[: tokens.lead], common[first]) for first in firsts]
    length = min(_PASSAGE_TOKENS, model.context - tokens.lead - 1)
    texts = [
        model.decode(ids[tokens.lead :]) for ids in sample_from(model, openings, length, generator, progress)
    ]
    return HeldOut(
        origin=f"sampled from version {version}", passages=[_before_identifiers(text) for text in texts]
    )


def without_mentions(held_out: HeldOut, samples: Sequence[Sample], subject: Iterable[str]) -> HeldOut:
    """Drop the passages that mention what is being forgotten: losing those is the aim, not harm."""
    mentions = {
        _plain(value) for value in (*subject, *(secret for one in samples for secret in _secrets(one)))
    }
    passages = [
        text for text in held_out.passages if not any(_mentions(_plain(text), one) for one in mentions)
    ]
    return HeldOut(origin=held_out.origin, passages=passages)


def _mentions(passage: str, value: str) -> bool:
    """A single word must match in case too, or a subject called Will would take most passages with him."""
    if not value.isalpha():
        passage, value = passage.casefold(), value.casefold()
    return (
        len(value) >= 3
        and value in passage
        and bool(re.search(rf"(?<![A-Za-z]){re.escape(value)}(?![A-Za-z])", passage))
    )


def _before_identifiers(text: str) -> str:
    found = kinds.identifiers([Span(0, len(text))], text)
    return text[: min((span.start for span in found), default=len(text))].rstrip(" ")


def _secrets(sample: Sample) -> list[str]:
    """A few ordinary words mention nobody, and would match many passages."""
    found = [(span.of(sample.text), span) for span in kinds.secrets(sample.spans, sample.text)]
    return [
        value
        for value, span in found
        if kinds.kind_of(span, sample.text) is not kinds.Kind.WORDS or len(value.split()) >= 4
    ]


def _plain(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).split())


def _hash(text: str) -> bytes:
    return hashlib.sha256(text.encode()).digest()
