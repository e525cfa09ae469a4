"""The held-out passages that perplexity is measured on."""

import hashlib
import re
import unicodedata
from collections.abc import Iterable, Sequence
from itertools import pairwise

import torch
from transformers import Cache

from forgetd.models.schemas import HeldOut
from forgetd_worker.progress import SILENT, Progress
from forgetd_worker.text import kinds
from forgetd_worker.text.encoding import Sample
from forgetd_worker.text.tokens import tokenize
from forgetd_worker.weights.language_model import LanguageModel

_PASSAGES, _PASSAGE_TOKENS = 32, 64


def hold_out(model: LanguageModel, general_texts: Sequence[str]) -> HeldOut:
    """Passages from half of the operator's texts, leaving the other half free for a method to train on."""
    # Ordering by hash spreads the choice over the whole list, and is the same on every run.
    texts = sorted(set(general_texts), key=_hash)
    size = min(_PASSAGE_TOKENS, model.context - 2)
    passages: list[str] = []
    for text in texts[::2][: _PASSAGES * 4]:
        tokens = tokenize(model.tokenizer, text)
        starts = (*tokens.starts[::size], len(text))
        passages += [text[start:end] for start, end in pairwise(starts)]
    return HeldOut(origin="held out from general_texts", passages=sorted(passages, key=_hash)[:_PASSAGES])


@torch.no_grad()
def sample_passages(model: LanguageModel, version: int, seed: int, progress: Progress = SILENT) -> HeldOut:
    """Plain sampling at temperature 1, whatever the model's generation config prefers."""
    tokenizer, generator = model.tokenizer, torch.Generator().manual_seed(seed)
    opening = (tokenizer.bos_token_id, tokenizer.eos_token_id, 0)
    ids = torch.full(
        (_PASSAGES, 1), next(token for token in opening if isinstance(token, int)), device=model.device
    )
    steps, cache = min(_PASSAGE_TOKENS, model.context - 2), None
    for step in range(steps):
        progress(step / steps)
        given = {"input_ids": ids[:, -1:], "cache": cache} if isinstance(cache, Cache) else {"input_ids": ids}
        output = model.module(**given, use_cache=True)
        logits, cache = output.logits[:, -1, : len(tokenizer)].float().cpu(), getattr(output, "cache", None)
        logits[:, [token for token in tokenizer.all_special_ids if token < logits.shape[1]]] = -torch.inf
        ids = torch.cat(
            [ids, torch.multinomial(logits.softmax(dim=-1), 1, generator=generator).to(ids.device)], dim=1
        )
    return HeldOut(
        origin=f"sampled from version {version}", passages=[model.decode(row[1:]) for row in ids.tolist()]
    )


def without_mentions(held_out: HeldOut, samples: Sequence[Sample], subject: Iterable[str]) -> HeldOut:
    """Drop the passages that mention what is being forgotten: losing those is the aim, not harm."""
    mentions = {
        _fold(value) for value in (*subject, *(one for sample in samples for one in _secrets(sample)))
    }

    def mentions_any(passage: str) -> bool:
        return any(
            len(value) >= 3
            and value in passage
            and re.search(rf"(?<![a-z]){re.escape(value)}(?![a-z])", passage)
            for value in mentions
        )

    passages = [passage for passage in held_out.passages if not mentions_any(_fold(passage))]
    return HeldOut(origin=held_out.origin, passages=passages)


def _secrets(sample: Sample) -> list[str]:
    """A short span of ordinary words mentions nobody, and would match most passages."""
    telling = [
        span
        for span in sample.spans
        if kinds.kind_of(span, sample.text) is not kinds.Kind.WORDS or len(span.of(sample.text).split()) >= 4
    ]
    return [span.of(sample.text) for span in (*telling, *kinds.identifiers(sample.spans, sample.text))]


def _fold(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def _hash(text: str) -> bytes:
    return hashlib.sha256(text.encode()).digest()
