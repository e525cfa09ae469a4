"""A token classifier for the special categories: a small trained head on a frozen multilingual encoder.

The head's weights lie beside this file. `python -m training.special_categories` makes them.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file
from torch import nn
from transformers import AutoModel, AutoTokenizer

from forgetd_worker.annotation.strategy import not_loaded, unavailable
from forgetd_worker.progress import SILENT, Progress
from forgetd_worker.weights.capacity import USUAL_TOKENS, by_length
from forgetd_worker.weights.devices import choose_device, has_bfloat16
from forgetd_worker.weights.fetching import locate
from forgetd_worker.weights.onednn import accelerate

CATEGORIES = ("HEALTH", "RELIGION", "POLITICS", "TRADE_UNION", "ETHNICITY", "SEX_LIFE", "CONVICTION")
HEAD = Path(__file__).with_name("tagger.safetensors")
_WHAT = "embedding model"
_WIDTH, _DROPOUT = 128, 0.25
_WINDOW, _OVERLAP = 96, 16  # tokens
_SAME_ENCODER = 0.98  # cosine


@dataclass(frozen=True)
class Reading:
    """Of a sentence, or of a window on a long one."""

    place: int  # of the sentence
    offsets: Sequence[tuple[int, int]]
    states: torch.Tensor  # by token: the middle layer, which has the word, and the last, which has the sense


class Encoder:
    def __init__(self, name: str, device: str) -> None:
        self._device = choose_device(device)
        try:
            folder = locate(name)
            self._tokenizer: Any = AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
            self._model = AutoModel.from_pretrained(
                folder, dtype="float32", use_safetensors=True, trust_remote_code=False
            )
        except Exception as error:
            raise not_loaded(_WHAT, error) from None
        accelerate(self._model.to(self._device).eval())

    def read(self, sentences: Sequence[str], progress: Progress = SILENT) -> Iterator[Reading]:
        """In any order."""
        windows = self._tokenizer(
            list(sentences),
            truncation=True,
            max_length=_WINDOW,
            stride=_OVERLAP,
            return_overflowing_tokens=True,
            return_offsets_mapping=True,
            split_special_tokens=True,
        )
        rows, places = windows["input_ids"], windows["overflow_to_sample_mapping"]
        batches = by_length(dict(enumerate(map(len, rows))), USUAL_TOKENS, USUAL_TOKENS)
        for batch, _ in progress.each(batches):
            for at, states in zip(batch, self._states([rows[at] for at in batch]), strict=True):
                yield Reading(places[at], windows["offset_mapping"][at], states[: len(rows[at])])

    def fingerprint(self) -> torch.Tensor:
        return next(self.read(["Ada Quill has asthma."])).states.mean(dim=0)

    @torch.no_grad()
    def _states(self, rows: list[list[int]]) -> torch.Tensor:
        padded = self._tokenizer.pad({"input_ids": rows}, padding_side="right", return_tensors="pt")
        with torch.autocast(self._device.type, torch.bfloat16, enabled=has_bfloat16(self._device)):
            layers = self._model(**padded.to(self._device), output_hidden_states=True).hidden_states
        return torch.cat([layers[len(layers) // 2], layers[-1]], dim=-1).float().cpu()


class Head(nn.Module):
    """Its first label is for no category."""

    fingerprint: torch.Tensor  # of the encoder that it was trained on
    mean: torch.Tensor
    deviation: torch.Tensor

    def __init__(self, fingerprint: torch.Tensor, mean: torch.Tensor, deviation: torch.Tensor) -> None:
        super().__init__()
        for name, value in (("fingerprint", fingerprint), ("mean", mean), ("deviation", deviation)):
            self.register_buffer(name, value.float())
        self.words = nn.Sequential(nn.Linear(len(mean), _WIDTH), nn.GELU(), nn.Dropout(_DROPOUT))
        self.context = nn.GRU(_WIDTH, _WIDTH // 2, batch_first=True, bidirectional=True)
        self.labels = nn.Sequential(nn.Dropout(_DROPOUT), nn.Linear(2 * _WIDTH, 1 + len(CATEGORIES)))

    def forward(self, states: torch.Tensor) -> torch.Tensor:
        """For rows of one length. Training drops an input for a whole row."""
        kept = nn.functional.dropout(torch.ones_like(states[:, :1]).float(), _DROPOUT, self.training)
        words = self.words((states - self.mean) * (kept / self.deviation))
        return torch.as_tensor(self.labels(torch.cat([words, self.context(words)[0]], dim=-1)))


class Tagger:
    def __init__(self, encoder: str, device: str = "auto") -> None:
        self._encoder, saved = Encoder(encoder, device), load_file(HEAD)
        self._head = Head(saved["fingerprint"], saved["mean"], saved["deviation"]).eval()
        self._head.load_state_dict(saved)
        own, wanted = self._encoder.fingerprint(), self._head.fingerprint
        if own.shape != wanted.shape or torch.cosine_similarity(own, wanted, dim=0) < _SAME_ENCODER:
            raise unavailable(_WHAT, "it is not a copy of the default, which the tagger was trained on.")

    @torch.no_grad()
    def tag(self, sentences: Sequence[str], progress: Progress) -> list[tuple[int, int, int, list[float]]]:
        """For each token: its sentence's place, its offsets there, and each category's probability."""
        return [
            (own.place, start, end, shares[1:])
            for own in self._encoder.read(sentences, progress)
            for (start, end), shares in zip(
                own.offsets, self._head(own.states[None])[0].softmax(dim=-1).tolist(), strict=True
            )
        ]
