"""Gradient ascent: on the spans' tokens for SeUL (arXiv 2402.05813), on all for KUL (arXiv 2210.01504)."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from forgetd.settings import BaselineSettings
from forgetd_worker.facts.sets import ForgetSet, RetainSet
from forgetd_worker.progress import Progress
from forgetd_worker.text.encoding import Window
from forgetd_worker.unlearning.method import Trained
from forgetd_worker.unlearning.training import Trainer, repeat
from forgetd_worker.weights.delta import recording
from forgetd_worker.weights.language_model import LanguageModel, Row


class Ascent(Trainer):
    def step(self, rows: Sequence[Row]) -> None:
        """Minimising the log-probability is gradient ascent on the usual training loss."""
        self.backward(lambda model, batch: model.log_probs(batch)[0].sum(), rows)
        self.update()


@dataclass(frozen=True)
class Ascending:
    positions: Callable[[Window], Sequence[int]]
    settings: BaselineSettings
    seed: int

    def unlearn(
        self, model: LanguageModel, forget: ForgetSet, retain: RetainSet, progress: Progress
    ) -> Trained:
        rows = [Row(window.ids, own) for window in forget.windows if (own := self.positions(window))]
        with recording(model) as delta:
            ascent = Ascent(model, self.settings.learning_rate, allow_bfloat16=self.settings.allow_bfloat16)
            steps = repeat(lambda: ascent.step(rows), model, forget, self.settings.max_steps, progress)
        return Trained(delta, steps)


seul = partial(Ascending, lambda window: window.sensitive)
kul = partial(Ascending, lambda window: window.scored)
