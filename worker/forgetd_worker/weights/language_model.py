"""A causal language model with its tokenizer, and the one way that text is scored on it."""

import logging
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile
from pathlib import Path
from typing import Any

import torch
import transformers
from transformers import (
    MODEL_FOR_CAUSAL_LM_MAPPING,
    MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING,
    AutoConfig,
    AutoModelForCausalLM,
    AutoModelForImageTextToText,
    AutoTokenizer,
    Cache,
    PreTrainedModel,
    PreTrainedTokenizerBase,
)
from transformers.cache_utils import DynamicLayer, DynamicSlidingWindowLayer

from forgetd.errors import JobError
from forgetd_worker.progress import SILENT, Progress, allow_interruption
from forgetd_worker.weights.caches import cache_after, cache_layers
from forgetd_worker.weights.capacity import (
    by_length,
    in_batches,
    is_out_of_memory,
    rows_that_fit,
    tokens_per_pass,
    whatever_the_batch,
)
from forgetd_worker.weights.devices import choose_devices, place
from forgetd_worker.weights.kernels import forbid_hub_kernels
from forgetd_worker.weights.onednn import accelerate

_OPENING, _WORTH_SHARING = 12, 4  # tokens, and rows that have them in common
forbid_hub_kernels()


@dataclass(frozen=True)
class Row:
    """Token ids, and the positions to score. Each is predicted from the tokens before it."""

    ids: Sequence[int]
    positions: Sequence[int]


@dataclass(frozen=True)
class Scores:
    """One entry for each scored position of a row."""

    log_probs: list[float]
    greedy: list[int]
    hits: int


@dataclass(frozen=True)
class Pass:
    """Rows that are run together. Their first `shared` tokens are run once for all that have the same."""

    rows: Sequence[Row]
    places: Sequence[int]  # of the rows, among those that were given
    shared: int = 0

    @property
    def width(self) -> int:
        """The tokens that are run for each row, with its padding."""
        return max(row.positions[-1] for row in self.rows) - self.shared


@dataclass(frozen=True, eq=False)
class LanguageModel:
    module: PreTrainedModel
    tokenizer: PreTrainedTokenizerBase

    @property
    def device(self) -> torch.device:
        return self.module.device

    @property
    def dtype_name(self) -> str:
        return str(self.module.dtype).removeprefix("torch.")

    @cached_property
    def context(self) -> int:
        """The most tokens that the model takes at once."""
        config = self.module.config.get_text_config()
        limits = (getattr(config, name, None) for name in ("max_position_embeddings", "max_seq_len"))
        return next((limit for limit in limits if isinstance(limit, int) and limit > 0), 2048)

    def decode(self, ids: Sequence[int]) -> str:
        return str(self.tokenizer.decode(list(ids), clean_up_tokenization_spaces=False))

    def batches(self, rows: Sequence[Row], most_tokens: int | None = None) -> list[list[Row]]:
        """The rows in order, in groups that are small enough for one pass."""
        most = min(fitting := tokens_per_pass(self.module), most_tokens or fitting)
        return in_batches(rows, lambda row: len(row.ids), most)

    def passes(self, rows: Sequence[Row]) -> list[Pass]:
        """In any order, with little padding. Chats share their system prompt."""
        alike, found = defaultdict[tuple[int, ...], list[int]](list), list[Pass]()
        for at, row in enumerate(rows):
            alike[tuple(row.ids[:_OPENING]) if row.positions[0] > _OPENING else ()].append(at)
        for opening in [opening for opening, own in alike.items() if opening and len(own) < _WORTH_SHARING]:
            alike[()] += alike.pop(opening)
        for places in alike.values():
            found += self.passes_after(rows, places)
        return found

    def passes_after(self, rows: Sequence[Row], *families: Sequence[int]) -> list[Pass]:
        """For those of the rows, after whatever a family opens with. Equally long openings go together."""
        by_shared, found = defaultdict[int, list[int]](list), list[Pass]()
        for places in families:
            columns = zip(*(rows[at].ids[: rows[at].positions[0] - 1] for at in places), strict=False)
            shared = len(list(takewhile(lambda tokens: len(set(tokens)) == 1, columns)))
            shared *= shared * (len(places) - 1) >= _OPENING * _WORTH_SHARING and self.continues_a_cache
            by_shared[shared] += places
        for shared, own in by_shared.items():
            most = rows_that_fit(self.module, max(len(rows[at].ids) for at in own)) if shared else len(own)
            lengths = {at: rows[at].positions[-1] - shared for at in own}
            groups = by_length(lengths, tokens_per_pass(self.module), most)
            found += [Pass([rows[at] for at in group], group, shared) for group in groups]
        return found

    def logits(
        self, rows: Sequence[Row], shared: int = 0, also: Sequence[int] = ()
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """The logits and the true token's column at each scored position, row after row.

        No gradient reaches the `shared` tokens, and hooks last see the others. `also` get a column too.
        """
        (ids, wanted), cache = self.pad(rows), None
        if shared:
            openings, places = ids[:, :shared].unique(dim=0, return_inverse=True)
            cache = cache_after(self.module, openings)
            cache.reorder_cache(places)
        return self.logits_at(ids[:, shared:-1], wanted[:, shared + 1 :], cache), ids[wanted]

    def with_every_token(self) -> "LanguageModel":
        """For what a sample of the vocabulary will not do."""
        return self

    def columns(self, tokens: torch.Tensor) -> torch.Tensor:
        """Where they are in the latest logits."""
        return tokens

    def through(self, layer: torch.nn.Module, states: torch.Tensor) -> torch.Tensor:
        """One of the layers after the last block."""
        return torch.as_tensor(layer(states))

    def pad(self, rows: Sequence[Row]) -> tuple[torch.Tensor, torch.Tensor]:
        """The ids up to each row's last scored position, and which positions are scored."""
        # Padding goes on the right, where causal attention hides it, so no mask or pad token is needed.
        ids = torch.zeros(len(rows), max(max(row.positions) for row in rows) + 1, dtype=torch.long)
        wanted = torch.zeros_like(ids, dtype=torch.bool)
        for index, row in enumerate(rows):
            end = max(row.positions) + 1
            ids[index, :end] = torch.tensor(row.ids[:end])
            wanted[index, list(row.positions)] = True
        return ids.to(self.device), wanted.to(self.device)

    def logits_at(self, ids: torch.Tensor, wanted: torch.Tensor, cache: Cache | None = None) -> torch.Tensor:
        """In float32, for the token that follows each wanted position."""
        allow_interruption()
        given = {"use_cache": False} if cache is None else {"use_cache": True, "cache": cache}
        if self._selects_logits:
            logits = self.module(input_ids=ids, logits_to_keep=wanted, **given).logits
        else:
            logits = self.module(input_ids=ids, **given).logits[wanted]
        return torch.as_tensor(logits).float()

    def log_probs(self, rows: Sequence[Row], shared: int = 0) -> tuple[torch.Tensor, torch.Tensor]:
        """The true token's log-probability and the greedy token at each scored position, row after row."""
        logits, targets = self.logits(rows, shared)
        log_probs = -torch.nn.functional.cross_entropy(logits, targets, reduction="none")
        return checked(log_probs), likeliest(logits)

    def score(self, rows: Sequence[Row], progress: Progress = SILENT) -> list[Scores]:
        """Teacher-forced scores of rows, whose positions must be ascending."""
        found: dict[int, Scores] = {}
        for together, _ in progress.each(self.passes(rows)):
            found.update(zip(together.places, self._score_pass(together), strict=True))
        return [found[at] for at in range(len(rows))]

    @torch.no_grad()
    def _score_pass(self, together: Pass) -> list[Scores]:
        log_probs, greedy = self.log_probs(rows := together.rows, together.shared)
        sizes, scores = [len(row.positions) for row in rows], []
        for row, own, best in zip(rows, log_probs.split(sizes), greedy.split(sizes), strict=True):
            tokens = best.tolist()
            hits = sum(row.ids[at] == token for at, token in zip(row.positions, tokens, strict=True))
            scores.append(Scores(own.tolist(), tokens, hits))
        return scores

    @cached_property
    def continues_a_cache(self) -> bool:
        """A recurrent state cannot take several tokens at once."""
        layers = cache_layers(self.module) or [None]
        return all(type(layer) in (DynamicLayer, DynamicSlidingWindowLayer) for layer in layers)

    @cached_property
    def _selects_logits(self) -> bool:
        """Most architectures can skip the output layer at unscored positions, but not all say so."""
        wanted = torch.tensor([[True, False, True], [False, False, True]], device=self.device)
        try:
            with torch.no_grad():
                logits = self.module(input_ids=wanted.long(), logits_to_keep=wanted, use_cache=False).logits
        except (TypeError, IndexError, RuntimeError, ValueError) as error:
            if is_out_of_memory(error):
                raise
            return False
        return bool(logits.shape[:-1] == (3,))


def likeliest(logits: torch.Tensor) -> torch.Tensor:
    """On a CPU, numpy's is several times as fast."""
    return (
        torch.as_tensor(logits.detach().numpy().argmax(axis=-1)) if logits.is_cpu else logits.argmax(dim=-1)
    )


def checked(values: torch.Tensor) -> torch.Tensor:
    if not values.isfinite().all():
        raise JobError(
            "numerical_failure",
            "The model gave a value that is not a finite number. If it was training, lower the learning "
            "rate; if it runs in float16, register it in bfloat16 or float32.",
        )
    return values


def load(
    folder: Path | str,
    device: str = "auto",
    dtype: str | None = None,
    before_placing: Callable[[PreTrainedModel], None] | None = None,
) -> LanguageModel:
    """Load safetensors weights, never a pickle or the model's own code, with dropout off."""
    kind = type(AutoConfig.from_pretrained(folder, trust_remote_code=False))
    sees_images = kind in MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING and kind not in MODEL_FOR_CAUSAL_LM_MAPPING
    loaded: Any = (AutoModelForImageTextToText if sees_images else AutoModelForCausalLM).from_pretrained(
        folder, dtype=dtype or "auto", use_safetensors=True, trust_remote_code=False, output_loading_info=True
    )
    module, info = loaded
    if missing := sorted(info["missing_keys"]):  # transformers would fill them with random numbers.
        raise ValueError(f"the checkpoint lacks {len(missing)} of the model's tensors, such as {missing[0]}")
    tokenizer = AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
    accelerate(module)
    if before_placing:
        before_placing(module)
    with whatever_the_batch("the model's weights"):
        place(module, choose_devices(device))
    return LanguageModel(module.eval(), tokenizer)


def silence_libraries() -> None:
    """No progress bars or advice from transformers and the hub in a service's log."""
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    for library in map(logging.getLogger, ("transformers", "huggingface_hub")):
        library.handlers, library.propagate = [], True  # Their own handlers would bypass `forgetd.logs`.
