"""Accuracy on multiple-choice tasks. It is reported, and no gate judges it."""

import math
from collections.abc import Mapping, Sequence

from forgetd.reports.schema import Accuracy, TaskScore
from forgetd.tasks.schemas import Item
from forgetd_worker.progress import Progress
from forgetd_worker.verification.probes import Probe, line_up
from forgetd_worker.weights.language_model import LanguageModel

_Z = 1.96  # of a 95% interval

Answers = dict[Item, bool]  # whether each was answered rightly


def is_right(model: LanguageModel, item: Item) -> bool:
    """A choice is scored by its summed log-probability after the prompt. A tie is wrong."""
    before = item.prompt if item.prompt[-1].isspace() else f"{item.prompt} "
    probe = Probe(before, answer := item.choices[item.answer])
    if not probe.row(model).positions:
        return False
    lineup = line_up(model, probe, [one for one in item.choices if one != answer])
    if not lineup.decoys:
        return lineup.secret.comes_out
    return lineup.secret.log_prob > max(one.log_prob for one in lineup.decoys)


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

    def of_parent(
        self, digest: str, model: LanguageModel, tasks: Mapping[str, Sequence[Item]], progress: Progress
    ) -> None:
        known, self._tasks = self._before if digest == self._digest else {}, tasks
        self._digest, self._before = digest, self._answers(model, known, progress)

    def of_child(self, model: LanguageModel, progress: Progress) -> list[TaskScore]:
        before, after = self._before, self._answers(model, {}, progress)
        self._after = after
        return [
            TaskScore(
                name=name,
                items=len(items),
                before=accuracy([before[one] for one in items]),
                after=accuracy([after[one] for one in items]),
                became_wrong=sum(before[one] and not after[one] for one in items),
                became_right=sum(after[one] and not before[one] for one in items),
            )
            for name, items in sorted(self._tasks.items())
        ]

    def child_is(self, digest: str) -> None:
        self._digest, self._before = digest, self._after

    def _answers(self, model: LanguageModel, known: Answers, progress: Progress) -> Answers:
        wanted = list({item: None for items in self._tasks.values() for item in items})
        return {one: known[one] if one in known else is_right(model, one) for one, _ in progress.each(wanted)}
