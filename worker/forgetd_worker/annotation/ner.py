"""The `ner` strategy: a token-classification model, run over overlapping windows."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean
from typing import Any

import torch
from transformers import AutoModelForTokenClassification, AutoTokenizer

from forgetd_worker.annotation.strategy import not_loaded
from forgetd_worker.languages import ENGLISH, language_of
from forgetd_worker.progress import interruptibly
from forgetd_worker.text.spans import Span
from forgetd_worker.text.words import whole_words, with_capitals, without_shouting
from forgetd_worker.weights.capacity import in_batches
from forgetd_worker.weights.devices import choose_device
from forgetd_worker.weights.fetching import locate

_WINDOW, _OVERLAP, _TOKENS_PER_BATCH = 192, 32, 1536
_TYPES = {"PER": "PERSON", "LOC": "LOCATION", "ORG": "ORGANIZATION"} | {
    "private_person": "PERSON",
    "private_address": "STREET_ADDRESS",
    "private_date": "DATE_TIME",
    "private_email": "EMAIL_ADDRESS",
    "private_phone": "PHONE_NUMBER",
    "private_url": "URL",
    "account_number": "REFERENCE_NUMBER",
    "secret": "PASSWORD",
}


@dataclass(frozen=True, order=True)
class _Token:
    start: int
    end: int
    label: str
    score: float  # the probability that it is part of any entity
    margin: int  # tokens to the nearer edge of its window


class Ner:
    def __init__(
        self, name: str, device: str = "auto", *, int8: bool = False, as_saved: bool = False
    ) -> None:
        """`name` is a Hugging Face id or a folder. Labels may be BIO, BILOU or plain."""
        try:
            folder = locate(name)
            self._tokenizer: Any = AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
            model, info = AutoModelForTokenClassification.from_pretrained(
                folder,
                dtype="auto" if as_saved else "float32",
                use_safetensors=True,
                trust_remote_code=False,
                output_loading_info=True,
            )
            if info["missing_keys"] or not self._tokenizer.is_fast:
                raise ValueError("it is not a token-classification model with a fast tokenizer")
        except Exception as error:
            raise not_loaded("NER model", error) from None
        # A cased vocabulary has `court` but not `leeds`.
        vocabulary = self._tokenizer.get_vocab()
        pieces = (self._tokenizer.convert_tokens_to_string([token]).strip() for token in vocabulary)
        self.ordinary_words = frozenset(piece for piece in pieces if piece.isalpha() and piece.islower())
        self._device = choose_device(device)
        self._labels: dict[int, str] = model.config.id2label
        self._outside = [index for index, label in self._labels.items() if label == "O"]
        self._window = min(_WINDOW, getattr(model.config, "max_position_embeddings", _WINDOW + 2) - 2)
        self._model = model.to(self._device).eval()
        if int8 and self._device.type == "cpu":
            with warnings.catch_warnings(action="ignore"):  # torch advises a separate package for this.
                self._model = torch.ao.quantization.quantize_dynamic(self._model, {torch.nn.Linear})

    def find(self, texts: Sequence[str]) -> list[list[Span]]:
        windows = self._tokenizer(
            [
                with_capitals(without_shouting(text, self.ordinary_words), self.ordinary_words)
                for text in texts
            ],
            truncation=True,
            max_length=self._window,
            stride=min(_OVERLAP, self._window // 4),
            return_overflowing_tokens=True,
            return_offsets_mapping=True,
            split_special_tokens=True,
        )
        best: list[dict[int, _Token]] = [{} for _ in texts]
        rows = windows["input_ids"]
        by_length = sorted(range(len(rows)), key=lambda at: len(rows[at]))  # So that little is padding.
        for batch in interruptibly(in_batches(by_length, lambda at: len(rows[at]), _TOKENS_PER_BATCH)):
            for index, probabilities in zip(batch, self._classify([rows[at] for at in batch]), strict=True):
                known = best[windows["overflow_to_sample_mapping"][index]]
                for token in self._tokens(windows["offset_mapping"][index], probabilities):
                    # Where windows overlap, the one that sees more on both sides of the token decides.
                    if token.start not in known or token.margin > known[token.start].margin:
                        known[token.start] = token
        return [_entities(text, sorted(known.values())) for text, known in zip(texts, best, strict=True)]

    @torch.no_grad()
    def _classify(self, rows: list[list[int]]) -> torch.Tensor:
        padded = self._tokenizer.pad({"input_ids": rows}, padding_side="right", return_tensors="pt")
        probabilities: torch.Tensor = (
            self._model(**padded.to(self._device)).logits.float().softmax(dim=-1).cpu()
        )
        return probabilities

    def _tokens(self, offsets: Sequence[tuple[int, int]], probabilities: torch.Tensor) -> Iterator[_Token]:
        inside = (1 - probabilities[:, self._outside].sum(dim=-1)).tolist()
        probabilities[:, self._outside] = 0
        labels = probabilities.argmax(dim=-1).tolist()
        for at, (start, end) in enumerate(offsets):
            if start < end:
                label = self._labels[labels[at]] if inside[at] > 0.5 else "O"
                yield _Token(start, end, label, inside[at], min(at, len(offsets) - at))


@dataclass
class NerByLanguage:
    """Each model loads when a text first needs it."""

    english: str
    multilingual: str | None
    device: str = "auto"
    int8: bool = False

    def find(self, texts: Sequence[str]) -> list[list[Span]]:
        models, found = [self._for(text) for text in texts], dict[int, list[Span]]()
        for model in dict.fromkeys(models):
            places = [at for at, own in enumerate(models) if own is model]
            found.update(zip(places, model.find([texts[at] for at in places]), strict=True))
        return [found[at] for at in range(len(texts))]

    def ordinary_words(self, text: str) -> frozenset[str]:
        return self._for(text).ordinary_words

    def _for(self, text: str) -> Ner:
        return (
            self._multilingual if self.multilingual and language_of(text).code != ENGLISH else self._english
        )

    @cached_property
    def _english(self) -> Ner:
        return Ner(self.english, self.device, int8=self.int8)

    @cached_property
    def _multilingual(self) -> Ner:
        """The default has 1.5B weights, of which a token uses 50M. As saved, they stay mapped from disk."""
        return Ner(str(self.multilingual), self.device, as_saved=True)


def _entities(text: str, tokens: Sequence[_Token]) -> list[Span]:
    """Whole words. A word takes the label of its first labelled token, which is the one that was trained."""
    groups: list[tuple[str, Span, list[float]]] = []
    for token in tokens:
        word = whole_words(text, Span(token.start, token.end))
        if token.label == "O" or not word or (groups and word.end <= groups[-1][1].end):
            continue
        tag, kind = (token.label[0], token.label[2:]) if token.label[1:2] == "-" else ("I", token.label)
        if groups and groups[-1][0] == kind:
            _, last, scores = groups[-1]
            gap = text[last.end : word.start]
            if not gap or (tag not in "BUS" and len(gap) <= 2 and "\n" not in gap):
                scores.append(token.score)
                groups[-1] = (kind, Span(last.start, word.end), scores)
                continue
        groups.append((kind, word, [token.score]))
    return [
        Span(span.start, span.end, _TYPES.get(kind, kind.upper()), "ner", round(fmean(scores), 3))
        for kind, span, scores in groups
        if any(char.isalnum() for char in span.of(text))
    ]
