"""KUL (arXiv 2210.01504): gradient ascent on the whole text."""

from dataclasses import dataclass

from forgetd.settings import BaselineSettings
from forgetd_worker.facts.sets import ForgetSet, RetainSet
from forgetd_worker.progress import Progress
from forgetd_worker.unlearning.ascent import ascend
from forgetd_worker.unlearning.method import Trained
from forgetd_worker.weights.language_model import LanguageModel


@dataclass(frozen=True)
class Kul:
    settings: BaselineSettings
    seed: int

    def unlearn(
        self, model: LanguageModel, forget: ForgetSet, retain: RetainSet, progress: Progress
    ) -> Trained:
        return ascend(model, forget, lambda window: window.scored, self.settings, progress)
