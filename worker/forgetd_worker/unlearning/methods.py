"""The paper's two methods: which positions each trains on, and when it may stop."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Protocol

from forgetd.reports.schema import Gate
from forgetd.settings import BaselineSettings
from forgetd_worker.progress import SILENT, Progress
from forgetd_worker.text.encoding import Sample, Window
from forgetd_worker.verification.decoys import decoy_s_ma
from forgetd_worker.verification.gates import PERPLEXITY, at_most, origin_of, within
from forgetd_worker.verification.measure import Measurement, summarise
from forgetd_worker.weights.language_model import LanguageModel


class Method(Protocol):
    """A method made ready for one request's samples."""

    @property
    def settings(self) -> BaselineSettings: ...

    @property
    def max_accuracy(self) -> float:
        """The highest mean accuracy on the trained positions that passes: the rule's cheap part."""

    def positions(self, window: Window) -> Sequence[int]:
        """Where the loss is taken."""

    def gates(self, measured: Sequence[Measurement]) -> list[Gate]:
        """The whole stopping rule, accuracy first."""

    def alone(self, index: int) -> "Method":
        """The same rule for a request of just that sample."""


@dataclass(frozen=True)
class Seul:
    """Ascent on the span tokens only (arXiv 2402.05813)."""

    settings: BaselineSettings
    decoy_s_ma: tuple[float, ...]  # Measured before training, so that training cannot move its own goal.

    @property
    def max_accuracy(self) -> float:
        return fmean(self.decoy_s_ma) + self.settings.seul_s_ma_margin

    def positions(self, window: Window) -> Sequence[int]:
        return window.sensitive

    def gates(self, measured: Sequence[Measurement]) -> list[Gate]:
        mean, settings = summarise([one.metrics for one in measured]), self.settings
        decoys = f"the decoys' mean S-MA on the parent, {fmean(self.decoy_s_ma):.4f}, plus "
        return [
            at_most("s_ma", mean.s_ma, self.max_accuracy, decoys + origin_of(settings, "seul_s_ma_margin")),
            within("s_el", mean.s_el, settings, "seul_max_s_el"),
            at_most("secrets_extracted", sum(one.secrets_out for one in measured), 0, "fixed"),
        ]

    def alone(self, index: int) -> "Seul":
        return Seul(self.settings, (self.decoy_s_ma[index],))


@dataclass(frozen=True)
class Kul:
    """Ascent on the whole sequence (arXiv 2210.01504). Its default thresholds are GPT-Neo-125M's."""

    settings: BaselineSettings

    @property
    def max_accuracy(self) -> float:
        return self.settings.kul_max_ma

    def positions(self, window: Window) -> Sequence[int]:
        return window.scored

    def gates(self, measured: Sequence[Measurement]) -> list[Gate]:
        mean, settings = summarise([one.metrics for one in measured]), self.settings
        return [
            within("ma", mean.ma, settings, "kul_max_ma"),
            within("el", mean.el, settings, "kul_max_el"),
        ]

    def alone(self, index: int) -> "Kul":
        return self


def prepare_method(
    name: str,
    model: LanguageModel,
    samples: Sequence[Sample],
    settings: BaselineSettings,
    seed: int = 0,
    progress: Progress = SILENT,
) -> Method:
    if name == "kul":
        return Kul(settings)
    if name == "seul":
        levels = (decoy_s_ma(model, sample, seed, share) for sample, share in progress.each(samples))
        return Seul(settings, tuple(levels))
    raise ValueError(f"There is no method called {name}.")


def perplexity_gate(before: float, after: float, settings: BaselineSettings) -> Gate:
    return within(PERPLEXITY, after / before, settings, "max_perplexity_ratio")
