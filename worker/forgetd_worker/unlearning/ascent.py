"""Gradient ascent with KUL's settings: Adam, no dropout, one step an epoch on the whole batch."""

import copy
from collections.abc import Sequence
from contextlib import nullcontext

import torch

from forgetd_worker.progress import SILENT, Progress
from forgetd_worker.text.encoding import Sample
from forgetd_worker.unlearning.losses import ascent_loss
from forgetd_worker.unlearning.methods import Method
from forgetd_worker.unlearning.precision import bears_bfloat16
from forgetd_worker.unlearning.stopping import StoppingRule
from forgetd_worker.verification.measure import Measurement
from forgetd_worker.weights.capacity import USUAL_TOKENS, tokens_per_pass, whatever_the_batch
from forgetd_worker.weights.checkpointing import checkpointing
from forgetd_worker.weights.language_model import LanguageModel, Row


def unlearn(
    model: LanguageModel,
    samples: Sequence[Sample],
    method: Method,
    before: Sequence[Measurement] = (),
    progress: Progress = SILENT,
) -> int:
    """Train `model` in place until the stopping rule passes or the steps run out. Returns the steps taken."""
    windows = [window for sample in samples for window in sample.windows]
    rows = [Row(window.ids, positions) for window in windows if (positions := method.positions(window))]
    ascent = Ascent(model, method.settings.learning_rate, allow_bfloat16=method.settings.allow_bfloat16)
    rule = StoppingRule(method, samples, before)
    for step in range(1, method.settings.max_steps + 1):
        # Most runs end within 20 steps, but any may go on: so the bar slows down and never fills.
        stretch = progress.part((step - 1) / (step + 7), step / (step + 8))
        ascent.step(rows, stretch.part(0, 0.5))
        if rule.passes(model, stretch.part(0.5, 1)):
            return step
    return method.settings.max_steps


class Ascent:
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
        self.in_bfloat16 = None if allow_bfloat16 else False  # The first step's rows decide it.

    def step(self, rows: Sequence[Row], progress: Progress = SILENT) -> None:
        model = self._trained
        if self.in_bfloat16 is None:
            self.in_bfloat16 = bears_bfloat16(model, rows)
        is_tight = tokens_per_pass(model.module) < USUAL_TOKENS
        with checkpointing(model.module) if is_tight else nullcontext():
            for batch, _ in progress.each(model.batches(rows)):
                with torch.autocast(model.device.type, torch.bfloat16, enabled=self.in_bfloat16):
                    log_probs, _greedy = model.log_probs(batch)
                ascent_loss(log_probs).backward()
        with whatever_the_batch("Adam's state"):
            self._optimizer.step()
        self._optimizer.zero_grad()
        if model is not self._served:
            self._served.module.load_state_dict(model.module.state_dict())
