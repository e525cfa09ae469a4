"""The gates that ask what else an edit changed. All the requests of a version share them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import torch

from forgetd.reports.schema import Gate, Neighbours
from forgetd_worker.findings import Task
from forgetd_worker.guarded.neighbours import Neighbour, most_exposed, not_recalled
from forgetd_worker.progress import Progress
from forgetd_worker.verification.earlier import Erased
from forgetd_worker.verification.gates import PERPLEXITY, at_most, origin_of, within
from forgetd_worker.verification.perplexity import Losses, Utility, losses, pooled
from forgetd_worker.weights.language_model import LanguageModel

EARLIER, NEIGHBOURS, SINCE_VERSION_0 = (
    "earlier_erasures_returned",
    "neighbours_lost",
    "perplexity_ratio_to_version_0",
)
_TESTED, _TESTED_EACH = 32, 4  # neighbours, and more for each further request


@dataclass(frozen=True)
class Harm:
    gates: list[Gate]
    losses: Losses
    perplexity: float
    neighbours: Neighbours
    returned: dict[str, list[Erased]]

    @property
    def missed(self) -> list[str]:
        return [gate.name for gate in self.gates if not gate.passed]


def measure_harm(
    model: LanguageModel,
    parent: Mapping[str, torch.Tensor],
    task: Task,
    utility: Utility,
    neighbours: Sequence[Neighbour],
    requests: int,
    progress: Progress,
) -> Harm:
    """`parent` are the edited matrices as they were."""
    settings, earlier = task.guarded, task.earlier
    returned = earlier.returned(model, settings.memorised_above, task.head_version)
    origin = (
        f"fixed; {len(earlier.due)} of {earlier.total} were tested. One is back if it comes out whole, or "
        f"scores above {origin_of(settings, 'memorised_above')} standard deviations"
    )
    gates = [at_most(EARLIER, len(returned), 0, origin)]
    progress(0.2)
    others = _recall(model, parent, neighbours, neighbours_tested(requests))
    if _lost(others):  # Those were the worst cases: the share is of all.
        others = _recall(model, parent, neighbours, len(neighbours))
    if others.tested:
        gates.append(within(NEIGHBOURS, _lost(others), settings, "max_neighbours_lost"))
    own = losses(model, utility.rows, progress.part(0.45, 1))
    after = pooled(own, utility.rows)
    gates += [
        within(PERPLEXITY, after / utility.before, settings, "max_perplexity_ratio"),
        within(SINCE_VERSION_0, after / utility.version_0, settings, "max_perplexity_ratio_to_version_0"),
    ]
    return Harm(gates, own, after, others, returned)


def neighbours_tested(requests: int) -> int:
    return _TESTED + _TESTED_EACH * (requests - 1)


def _lost(others: Neighbours) -> float:
    return (others.tested - others.recalled) / max(others.tested, 1)


def _recall(
    model: LanguageModel, parent: Mapping[str, torch.Tensor], neighbours: Sequence[Neighbour], count: int
) -> Neighbours:
    chosen = most_exposed(neighbours, model, parent, count)
    lost, lost_before = not_recalled(chosen, model, parent)
    tested = len(chosen) - len(lost_before)
    return Neighbours(kept=len(neighbours), tested=tested, recalled=tested - len(lost))
