"""Accuracy on multiple-choice tasks. It is reported, and no gate judges it."""

import math
from collections.abc import Mapping, Sequence

from forgetd.reports.schema import Accuracy, TaskScore
from forgetd.tasks.schemas import Item
from forgetd_worker.progress import SILENT, Progress
from forgetd_worker.verification.probes import Probe, line_up
from forgetd_worker.weights.language_model import LanguageModel

_Z = 1.96  # of a 95% interval

Answers = dict[Item, bool]  # whether each was answered rightly


def answer_all(model: LanguageModel, items: Sequence[Item], progress: Progress = SILENT) -> Answers:
    return {item: is_right(model, item) for item, _ in progress.each(items)}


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


def compare(tasks: Mapping[str, Sequence[Item]], before: Answers, after: Answers) -> list[TaskScore]:
    return [
        TaskScore(
            name=name,
            items=len(items),
            before=accuracy([before[one] for one in items]),
            after=accuracy([after[one] for one in items]),
            became_wrong=sum(before[one] and not after[one] for one in items),
            became_right=sum(after[one] and not before[one] for one in items),
        )
        for name, items in sorted(tasks.items())
    ]


class KnownAnswers:
    """Those of the latest version, which is the next job's parent."""

    def __init__(self) -> None:
        self._digest, self._answers = "", Answers()

    def of(
        self, digest: str, model: LanguageModel, tasks: Mapping[str, Sequence[Item]], progress: Progress
    ) -> Answers:
        known = self._answers if digest == self._digest else {}
        wanted = {item: None for items in tasks.values() for item in items}
        found = answer_all(model, [item for item in wanted if item not in known], progress)
        self._digest, self._answers = (
            digest,
            {item: found.get(item, known.get(item, False)) for item in wanted},
        )
        return self._answers
