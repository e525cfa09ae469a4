"""Training all the weights, with KUL's settings: Adam, no dropout, one step an epoch on the whole batch."""

import copy
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import partial

import torch
from torch import nn
from torch.utils.checkpoint import checkpoint

from forgetd_worker.facts.sets import ForgetSet
from forgetd_worker.progress import Progress
from forgetd_worker.unlearning.precision import bears_bfloat16
from forgetd_worker.weights.capacity import is_tight, whatever_the_batch
from forgetd_worker.weights.devices import blocks
from forgetd_worker.weights.language_model import LanguageModel, Row

Loss = Callable[[LanguageModel, Sequence[Row]], torch.Tensor]  # summed over a batch


def repeat(
    step: Callable[[], None], model: LanguageModel, forget: ForgetSet, max_steps: int, progress: Progress
) -> int:
    """Until the forget set's rule passes or the steps run out. Returns the steps taken."""
    for done in range(1, max_steps + 1):
        step()
        progress(done / (done + 8))  # Most runs end within 20 steps, but any may go on: so it never fills.
        if forget.may_stop(model):
            return done
    return max_steps


class Trainer:
    """Small updates round away in half precision, so such a model is trained through a float32 copy.

    The model itself always holds the rounded weights: the stopping rule sees what would be served.
    """

    def __init__(self, model: LanguageModel, learning_rate: float, *, allow_bfloat16: bool = False) -> None:
        self._served = self._trained = model
        if model.module.dtype != torch.float32:
            with whatever_the_batch("a float32 copy of the weights"):
                self._trained = LanguageModel(copy.deepcopy(model.module).float(), model.tokenizer)
        weights = self._trained.module.eval().parameters()
        self._optimizer = torch.optim.Adam(weights, lr=learning_rate, betas=(0.9, 0.98), fused=True)
        self.in_bfloat16 = None if allow_bfloat16 else False  # The first rows decide it.

    def backward(self, loss: Loss, rows: Sequence[Row]) -> None:
        model = self._trained
        if self.in_bfloat16 is None:
            self.in_bfloat16 = bears_bfloat16(model, rows)
        with checkpointing(model.module) if is_tight(model.module) else nullcontext():
            for batch in model.batches(rows):
                with torch.autocast(model.device.type, torch.bfloat16, enabled=self.in_bfloat16):
                    value = loss(model, batch)
                value.backward()

    def update(self, learning_rate: float | None = None) -> None:
        """A rate that is given holds from then on."""
        if learning_rate is not None:
            self._optimizer.param_groups[0]["lr"] = learning_rate
        with whatever_the_batch("Adam's state"):
            self._optimizer.step()
        self._optimizer.zero_grad()
        if self._trained is not self._served:
            self._served.module.load_state_dict(self._trained.module.state_dict())


@contextmanager
def checkpointing(module: nn.Module) -> Iterator[None]:
    """A block keeps only its input, and runs again in the backward pass.

    That of transformers works only in training mode, which turns dropout on.
    """
    own = {block: vars(block).get("forward") for _, block in blocks(module)}  # A device map sets one.
    for block in own:
        block.forward = partial(checkpoint, block.forward, use_reentrant=False, preserve_rng_state=False)
    try:
        yield
    finally:
        for block, forward in own.items():
            del block.forward
            if forward:
                block.forward = forward
