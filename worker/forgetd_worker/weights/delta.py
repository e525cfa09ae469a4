"""A change to some of a model's weights."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass

import torch

from forgetd_worker.weights.capacity import whatever_the_batch
from forgetd_worker.weights.language_model import LanguageModel

Tensors = Mapping[str, torch.Tensor]  # by a parameter's name


@dataclass(frozen=True, eq=False)
class Delta:
    """Whole tensors and not differences, so that reverting is exact. They are swapped in, never copied."""

    before: Tensors  # in the host's memory
    after: Tensors

    def apply(self, model: LanguageModel) -> None:
        _swap_in(model, self.after)

    def revert(self, model: LanguageModel) -> None:
        _swap_in(model, self.before)

    @contextmanager
    def reverted(self, model: LanguageModel) -> Iterator[None]:
        """A changed model is its parent for a moment, and then gets its own tensors back."""
        own = _swap_in(model, self.before)
        try:
            yield
        finally:
            _swap_in(model, own)


@contextmanager
def recording(model: LanguageModel, names: Collection[str] | None = None) -> Iterator[Delta]:
    """What is done in place to these parameters, or to all, goes into the delta. Then it is reverted."""
    before, after = {}, {}
    with whatever_the_batch("a copy of the weights that are trained"):
        for name, weight in model.module.named_parameters():
            if names is None or name in names:
                before[name], after[name] = weight.data.cpu(), weight.data.clone()
                weight.data = after[name]
    yield (delta := Delta(before, after))
    delta.revert(model)


def _swap_in(model: LanguageModel, tensors: Tensors) -> Tensors:
    """Returns those that were there."""
    replaced = {}
    for name, tensor in tensors.items():
        weight = model.module.get_parameter(name)
        replaced[name], weight.data = weight.data, tensor.to(weight.device)
    return replaced
