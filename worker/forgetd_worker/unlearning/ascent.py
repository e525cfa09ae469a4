"""Gradient ascent, which SeUL and KUL share."""

from collections.abc import Callable, Sequence

from forgetd.settings import BaselineSettings
from forgetd_worker.facts.sets import ForgetSet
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


def ascend(
    model: LanguageModel,
    forget: ForgetSet,
    positions: Callable[[Window], Sequence[int]],
    settings: BaselineSettings,
    progress: Progress,
) -> Trained:
    windows = [window for sample in forget.samples for window in sample.windows]
    rows = [Row(window.ids, positions(window)) for window in windows if positions(window)]
    with recording(model) as delta:
        ascent = Ascent(model, settings.learning_rate, allow_bfloat16=settings.allow_bfloat16)
        steps = repeat(lambda: ascent.step(rows), model, forget, settings.max_steps, progress)
    return Trained(delta, steps)
