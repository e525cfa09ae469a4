"""Testing a stopping rule after each step, with as little work as gives the same answer."""

from collections.abc import Sequence

from forgetd.reports.schema import Metrics
from forgetd_worker.text.encoding import Sample
from forgetd_worker.verification.gates import all_pass
from forgetd_worker.verification.measure import Measurement, mean_accuracy, measure
from forgetd_worker.verification.rules import Rule
from forgetd_worker.weights.language_model import LanguageModel

_MOST_LOOKS = 32  # at the gates in one test, since each reads every sample
_BEST_CASE = Measurement(Metrics(s_el=0, s_ma=0, el=0, ma=0, extraction=0), (), secrets_out=0)


class StoppingRule:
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
