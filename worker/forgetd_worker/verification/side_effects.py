"""The gates that ask what else an edit changed."""

from collections.abc import Sequence
from typing import Any

from forgetd.models.retained import Survey
from forgetd.reports.schema import Neighbours
from forgetd_worker.facts.retain.neighbours import Neighbour, most_exposed, most_tested, not_recalled
from forgetd_worker.facts.retain.surveying import FEWEST
from forgetd_worker.request import Request
from forgetd_worker.verification import earlier, gates
from forgetd_worker.verification.gates import at_most, origin_of, within
from forgetd_worker.verification.perplexity import losses, pooled
from forgetd_worker.verification.standard import SideEffects, Trial
from forgetd_worker.verification.unprotected import estimate
from forgetd_worker.weights.delta import Delta
from forgetd_worker.weights.language_model import LanguageModel


def measure_side_effects(
    model: LanguageModel, trial: Trial[Any], shared: Request, survey: Survey | None = None
) -> SideEffects:
    delta, neighbours, utility = trial.delta, trial.retain.neighbours, trial.utility
    settings, returned = shared.guarded, earlier.returned(model, shared)
    origin = (
        f"fixed; {len(shared.earlier.due)} of {shared.earlier.total} were tested, and "
        f"{len(shared.earlier.rest)} more on one secret. One is back if it comes "
        f"out whole, or scores above {origin_of(settings, 'memorised_above')} standard deviations"
    )
    found = [at_most(gates.EARLIER, len(returned), 0, origin)]
    others = _recall(model, delta, neighbours, most_tested(len(trial.requests)))
    if others.recalled < others.tested:  # Those were the worst cases: the share is of all.
        others = _recall(model, delta, neighbours, len(neighbours))
    if others.tested:
        lost = (others.tested - others.recalled) / others.tested
        found.append(within(gates.NEIGHBOURS, lost, settings, "max_neighbours_lost"))
    if (sample := estimate(model, survey, trial.retain.people)) and sample.tested >= FEWEST:
        found.append(
            within(gates.UNPROTECTED, 1 - sample.recalled / sample.tested, settings, "max_unprotected_lost")
        )
    after = pooled(own := losses(model, utility.rows), utility.rows)
    found += [
        within(gates.PERPLEXITY, after / utility.before, settings, "max_perplexity_ratio"),
        within(
            gates.SINCE_VERSION_0, after / utility.version_0, settings, "max_perplexity_ratio_to_version_0"
        ),
    ]
    return SideEffects(found, own, after, returned, others, sample)


def _recall(model: LanguageModel, delta: Delta, neighbours: Sequence[Neighbour], count: int) -> Neighbours:
    """One that the parent lacks too was found on an earlier version, and is not counted."""
    chosen = most_exposed(neighbours, model, delta, count)
    missing = not_recalled(chosen, model)
    with delta.reverted(model):
        tested = len(chosen) - len(not_recalled(missing, model))
    return Neighbours(kept=len(neighbours), tested=tested, recalled=len(chosen) - len(missing))
