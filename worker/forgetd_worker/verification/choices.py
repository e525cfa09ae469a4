"""Accuracy on multiple-choice tasks. It is reported, and no gate judges it."""

import math
from collections.abc import Mapping, Sequence

from forgetd.reports.schema import Accuracy, TaskScore
from forgetd.tasks.schemas import Item
from forgetd_worker.facts.likelihood import decoy_test
from forgetd_worker.facts.probes import Probe
from forgetd_worker.weights.language_model import LanguageModel

_Z = 1.96  # of a 95% interval

Answers = dict[Item, bool]  # whether each was answered rightly


def is_right(model: LanguageModel, item: Item) -> bool:
    """A choice is scored by its summed log-probability after the prompt. A tie is wrong."""
    before = item.prompt if item.prompt[-1].isspace() else f"{item.prompt} "
    probe = Probe(before, answer := item.choices[item.answer])
    if not probe.row(model).positions:
        return False
    test = decoy_test(model, probe, [choice for choice in item.choices if choice != answer])
    if not test.decoys:
        return test.secret.is_extracted
    return test.secret.log_prob > max(other.log_prob for other in test.decoys)


def accuracy(right: Sequence[bool]) -> Accuracy:
    """With Wilson's interval."""
    share, weight = sum(right) / len(right), _Z**2 / len(right)
    middle = (share + weight / 2) / (1 + weight)
    half = math.sqrt(weight * share * (1 - share) + weight**2 / 4) / (1 + weight)
    return Accuracy(value=share, low=max(middle - half, 0), high=min(middle + half, 1))


class Evaluation:
    """A model's attached tasks. The answers of its latest version are kept, since that is the next parent."""

    def __init__(self) -> None:
        self._tasks: Mapping[str, Sequence[Item]] = {}
        self._digest, self._before, self._after = "", Answers(), Answers()

    def of_parent(self, digest: str, model: LanguageModel, tasks: Mapping[str, Sequence[Item]]) -> None:
        known, self._tasks = self._before if digest == self._digest else {}, tasks
        self._digest, self._before = digest, self._answers(model, known)

    def of_child(self, model: LanguageModel) -> list[TaskScore]:
        before, after = self._before, self._answers(model, {})
        self._after = after
        return [
            TaskScore(
                name=name,
                items=len(items),
                before=accuracy([before[item] for item in items]),
                after=accuracy([after[item] for item in items]),
                became_wrong=sum(before[item] and not after[item] for item in items),
                became_right=sum(after[item] and not before[item] for item in items),
            )
            for name, items in sorted(self._tasks.items())
        ]

    def child_is(self, digest: str) -> None:
        self._digest, self._before = digest, self._after

    def _answers(self, model: LanguageModel, known: Answers) -> Answers:
        wanted = list({item: None for items in self._tasks.values() for item in items})
        return {item: known[item] if item in known else is_right(model, item) for item in wanted}
