"""A helper model that reads short texts, or pairs of them, in batches."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from transformers import AutoTokenizer

from forgetd_worker.annotation.strategy import not_loaded, unavailable
from forgetd_worker.progress import Progress
from forgetd_worker.weights.capacity import USUAL_TOKENS, by_length
from forgetd_worker.weights.devices import choose_device
from forgetd_worker.weights.fetching import locate
from forgetd_worker.weights.onednn import accelerate

_LONGEST = 256  # tokens


class Encoder:
    def __init__(self, what: str, name: str, kind: Any, device: str) -> None:
        self._what, self._device = what, choose_device(device)
        try:
            self._tokenizer: Any = AutoTokenizer.from_pretrained(
                folder := locate(name), trust_remote_code=False
            )
            self._model = kind.from_pretrained(
                folder, dtype="float32", use_safetensors=True, trust_remote_code=False
            )
        except Exception as error:
            raise not_loaded(what, error) from None
        accelerate(self._model.to(self._device).eval())

    def label(self, name: str) -> int:
        if (found := {own.lower(): at for at, own in self._model.config.id2label.items()}.get(name)) is None:
            raise unavailable(self._what, f"it has no label `{name}`.")
        return int(found)

    @torch.no_grad()
    def run(
        self,
        texts: Sequence[tuple[str, ...]],
        read: Callable[[Any, torch.Tensor], torch.Tensor],
        progress: Progress,
    ) -> torch.Tensor:
        """`read` takes a batch's output and its mask, and gives a row for each text."""
        sides = map(list, zip(*texts, strict=True))
        encoded = self._tokenizer(*sides, truncation=True, max_length=_LONGEST, split_special_tokens=True)
        lengths, rows = dict(enumerate(map(len, encoded["input_ids"]))), dict[int, torch.Tensor]()
        for batch, _ in progress.each(by_length(lengths, USUAL_TOKENS, USUAL_TOKENS)):
            chosen = {key: [own[at] for at in batch] for key, own in encoded.items()}
            given = self._tokenizer.pad(chosen, return_tensors="pt").to(self._device)
            rows.update(zip(batch, read(self._model(**given), given["attention_mask"]).cpu(), strict=True))
        return torch.stack([rows[at] for at in lengths])
