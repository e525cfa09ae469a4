"""A change to some of a model's weights."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import torch

from forgetd_worker.weights.capacity import whatever_the_batch
from forgetd_worker.weights.language_model import LanguageModel


@dataclass(eq=False)
class Delta:
    """It holds the tensors that the model does not, and swaps them: so it is exact, and keeps no third copy.

    Once the changed model has been saved and loaded again, it can still be reverted.
    """

    tensors: dict[str, torch.Tensor]  # in the host's memory: the changed ones, or the parent's once applied
    is_applied: bool = False

    def apply(self, model: LanguageModel) -> None:
        if not self.is_applied:
            self._swap(model)

    def revert(self, model: LanguageModel) -> None:
        if self.is_applied:
            self._swap(model)

    @contextmanager
    def reverted(self, model: LanguageModel) -> Iterator[None]:
        """A changed model is its parent for a moment, and then gets its own tensors back."""
        self.revert(model)
        try:
            yield
        finally:
            self.apply(model)

    def _swap(self, model: LanguageModel) -> None:
        for name, tensor in self.tensors.items():
            weight = model.module.get_parameter(name)
            self.tensors[name], weight.data = weight.data.cpu(), tensor.to(weight.device)
        self.is_applied = not self.is_applied


@contextmanager
def recording(model: LanguageModel, names: Collection[str] | None = None) -> Iterator[Delta]:
    """What is done in place to these parameters, or to all, goes into the delta. Unless that raises, it is
    then reverted.
    """
    delta = Delta({}, is_applied=True)
    with whatever_the_batch("a copy of the weights that are trained"):
        for name, weight in model.module.named_parameters():
            if names is None or name in names:
                # A few are copied, or they would keep all the parent's mapped file in memory.
                parents = weight.data.to("cpu", copy=names is not None)
                delta.tensors[name], weight.data = parents, weight.data.clone()
    yield delta
    delta.revert(model)
