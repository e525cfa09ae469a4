"""The papers' stopping rules, which are also the baselines' gates.

A rule is made for one request. `gates` gives all of it, accuracy first; `max_accuracy` on `positions` is its
cheap part; and `alone` is the rule for a request of just one of the samples.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from forgetd.methods import METHODS
from forgetd.reports.schema import Gate, Metrics
from forgetd.settings import BaselineSettings
from forgetd_worker.text.encoding import Sample, Window
from forgetd_worker.verification.decoys import decoy_s_ma
from forgetd_worker.verification.gates import EXTRACTED, PERPLEXITY, all_pass, at_most, origin_of, within
from forgetd_worker.verification.measure import Measurement, mean_accuracy, measure, summarise
from forgetd_worker.weights.language_model import LanguageModel

_MOST_LOOKS = 32  # at the gates in one test, since each reads every sample
_BEST_CASE = Measurement(Metrics(s_el=0, s_ma=0, el=0, ma=0, extraction=0), (), secrets_out=0)


@dataclass(frozen=True)
class SpanRule:
    """SeUL's (arXiv 2402.05813), on the spans' tokens."""

    settings: BaselineSettings
    decoy_s_ma: tuple[float, ...]  # Measured before training, so that training cannot move its own goal.

    @property
    def max_accuracy(self) -> float:
        return fmean(self.decoy_s_ma) + self.settings.seul_s_ma_margin

    def positions(self, window: Window) -> Sequence[int]:
        return window.sensitive

    def gates(self, measured: Sequence[Measurement]) -> list[Gate]:
        mean, settings = summarise([sample.metrics for sample in measured]), self.settings
        decoys = f"the decoys' mean S-MA on the parent, {fmean(self.decoy_s_ma):.4f}, plus "
        return [
            at_most("s_ma", mean.s_ma, self.max_accuracy, decoys + origin_of(settings, "seul_s_ma_margin")),
            within("s_el", mean.s_el, settings, "seul_max_s_el"),
            at_most(EXTRACTED, sum(sample.secrets_out for sample in measured), 0, "fixed"),
        ]

    def alone(self, index: int) -> "SpanRule":
        return SpanRule(self.settings, (self.decoy_s_ma[index],))


@dataclass(frozen=True)
class SequenceRule:
    """KUL's (arXiv 2210.01504), on the whole text. Its default thresholds are GPT-Neo-125M's."""

    settings: BaselineSettings

    @property
    def max_accuracy(self) -> float:
        return self.settings.kul_max_ma

    def positions(self, window: Window) -> Sequence[int]:
        return window.scored

    def gates(self, measured: Sequence[Measurement]) -> list[Gate]:
        mean, settings = summarise([sample.metrics for sample in measured]), self.settings
        return [within("ma", mean.ma, settings, "kul_max_ma"), within("el", mean.el, settings, "kul_max_el")]

    def alone(self, index: int) -> "SequenceRule":
        return self


Rule = SpanRule | SequenceRule


def rule_for(
    name: str, model: LanguageModel, samples: Sequence[Sample], settings: BaselineSettings, seed: int = 0
) -> Rule:
    if METHODS[name].whole_text:
        return SequenceRule(settings)
    return SpanRule(settings, tuple(decoy_s_ma(model, sample, seed) for sample in samples))


def perplexity_gate(before: float, after: float, settings: BaselineSettings) -> Gate:
    return within(PERPLEXITY, after / before, settings, "max_perplexity_ratio")


class StoppingRule:
    """Tests a rule after each step, with as little work as gives the same answer."""

    def __init__(self, rule: Rule, samples: Sequence[Sample], before: Sequence[Measurement] = ()) -> None:
        self._rule, self._samples = rule, samples
        self._latest = list(before) or [_BEST_CASE] * len(samples)

    def passes(self, model: LanguageModel) -> bool:
        """Accuracy first, then rollouts from the worst sample on, until even the best case would miss."""
        if mean_accuracy(model, self._samples, self._rule.positions) > self._rule.max_accuracy:
            return False
        measured = [_BEST_CASE] * len(self._samples)
        order = sorted(range(len(measured)), key=self._excess, reverse=True)
        stride = max(len(order) // _MOST_LOOKS, 1)
        for done, index in enumerate(order):
            measured[index] = self._latest[index] = measure(model, self._samples[index])
            if done % stride == 0 and not all_pass(self._rule.gates(measured)):
                return False
        return all_pass(self._rule.gates(measured))

    def _excess(self, index: int) -> float:
        """How far the sample was from passing alone, leaving out accuracy, which has passed by now."""
        _accuracy, *others = self._rule.alone(index).gates([self._latest[index]])
        return sum(gate.value - gate.threshold for gate in others)
