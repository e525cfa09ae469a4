"""A model that scores a sample of its vocabulary, for training on many rows of the same few kinds.

Read at several depths, a small model's output layer costs more than all its blocks. So the tokens that matter
are kept, and of the others a few stand for the rest (sampled softmax, arXiv 1412.2007). No gate uses this.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import torch
from torch import nn

from forgetd_worker.weights.language_model import LanguageModel, Row
from forgetd_worker.weights.lens import looking
from forgetd_worker.weights.odds import odds_of
from forgetd_worker.weights.onednn import accelerate
from forgetd_worker.weights.rough import as_rough_as

_DRAWS, _LEAST_CHANCE, _FEWEST_TOKENS = (24_000, 72_000), 1 / 48, 2**14
_LARGEST_SHARE = 1 / 3  # of the vocabulary: with more, little is saved
_SURE = 6.0  # log-odds above which an error does not matter
_LARGEST_ERROR = 0.15  # nats a token, at any depth: well within a target's tolerance


class NarrowHead:
    """Each token is kept by its chance, and its logit is raised to make up for those that were not."""

    def __init__(self, head: nn.Linear, chances: torch.Tensor) -> None:
        self._head, self._chances = head, chances
        self._is_kept = torch.rand(len(chances), generator=torch.Generator().manual_seed(0)) < chances
        self._gather()

    def keep(self, tokens: torch.Tensor) -> None:
        """For certain. The columns may change."""
        if (self._chances[tokens] < 1).any():
            self._chances[tokens], self._is_kept[tokens] = 1, True
            self._gather()

    def __call__(self, states: torch.Tensor) -> torch.Tensor:
        return self._forward(states)

    @contextmanager
    def in_place(self) -> Iterator[None]:
        wide = vars(self._head).pop("forward", None)
        vars(self._head)["forward"] = self
        try:
            yield
        finally:
            del self._head.forward
            vars(self._head).update({"forward": wide} if wide else {})

    def _gather(self) -> None:
        weight, bias = self._head.weight.data, self._head.bias
        self.tokens = self._is_kept.nonzero()[:, 0].to(weight.device)
        self.columns = (self._is_kept.cumsum(0) - 1).to(weight.device)
        raised = -self._chances[self._is_kept].log().to(weight)
        layer = nn.Linear(weight.shape[1], len(self.tokens), device="meta")
        layer.weight = nn.Parameter(weight[self.tokens], requires_grad=False)
        layer.bias = nn.Parameter(raised if bias is None else raised + bias.data[self.tokens], False)
        accelerate(layer)
        self._forward: Callable[[torch.Tensor], torch.Tensor] = as_rough_as(self._head, layer)


@dataclass(frozen=True, eq=False)
class Narrowed(LanguageModel):
    """It shares its weights with the whole model. What it writes is still drawn from every token."""

    whole: LanguageModel
    head: NarrowHead

    def with_every_token(self) -> LanguageModel:
        return self.whole

    def logits(
        self, rows: Sequence[Row], shared: int = 0, also: Sequence[int] = ()
    ) -> tuple[torch.Tensor, torch.Tensor]:
        self.head.keep(torch.tensor([*also, *(row.ids[at] for row in rows for at in row.positions)]))
        assert self._selects_logits is not None  # It is found out with the whole head.
        with self.head.in_place():
            logits, targets = super().logits(rows, shared)
        return logits, self.columns(targets)

    def columns(self, tokens: torch.Tensor) -> torch.Tensor:
        return self.head.columns[tokens]

    def log_probs(self, rows: Sequence[Row], shared: int = 0) -> tuple[torch.Tensor, torch.Tensor]:
        log_probs, greedy = super().log_probs(rows, shared)
        return log_probs, self.head.tokens[greedy]

    def through(self, layer: nn.Module, states: torch.Tensor) -> torch.Tensor:
        is_head = layer is self.module.get_output_embeddings()
        return self.head(states) if is_head else super().through(layer, states)


@torch.no_grad()
def narrowed(model: LanguageModel, examples: Sequence[Row]) -> LanguageModel:
    """Half of the examples choose the tokens. If those do not serve the rest, it is the model itself."""
    head, choosing, testing = model.module.get_output_embeddings(), examples[::2], examples[1::2]
    if not (testing and isinstance(head, nn.Linear) and len(head.weight) >= _FEWEST_TOKENS):
        return model
    shares = [
        logits.scatter(1, targets[:, None], -torch.inf).softmax(dim=-1).mean(dim=0).cpu()
        for logits, targets in _at_every_depth(model, choosing)
    ]
    share, exact = torch.stack(shares).amax(dim=0), _odds(model, testing)
    for chances in ((draws * share).clamp(_LEAST_CHANCE, 1) for draws in _DRAWS):
        if chances.mean() > _LARGEST_SHARE:
            break
        narrow = Narrowed(model.module, model.tokenizer, model, NarrowHead(head, chances))
        errors = (
            (one - other).abs().mean() for one, other in zip(exact, _odds(narrow, testing), strict=True)
        )
        if max(errors) <= _LARGEST_ERROR:
            return narrow
    return model


def _odds(model: LanguageModel, rows: Sequence[Row]) -> list[torch.Tensor]:
    return [odds_of(*pair)[0].clamp(max=_SURE) for pair in _at_every_depth(model, rows)]


def _at_every_depth(model: LanguageModel, rows: Sequence[Row]) -> Iterator[tuple[torch.Tensor, torch.Tensor]]:
    """The logits and the true tokens' columns."""
    for batch in model.batches(rows):
        with looking(model) as lens:
            logits, targets = model.logits(batch)
        yield logits, targets
        wanted = model.pad(batch)[1][:, 1:]
        yield from ((lens.logits(depth, wanted), targets) for depth in range(lens.depths))
