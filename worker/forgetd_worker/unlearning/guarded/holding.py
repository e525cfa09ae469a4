"""Finding the neighbours whom an edit has weakened, and holding them while the targets are solved again."""

from collections.abc import Mapping, Sequence

import torch

from forgetd_worker.facts.retain.neighbours import Neighbour, log_odds, most_exposed, not_recalled
from forgetd_worker.progress import Progress
from forgetd_worker.unlearning.guarded.constants import CONSTANTS
from forgetd_worker.unlearning.guarded.solver import Solver
from forgetd_worker.unlearning.guarded.targets import ForgetTarget, RetainTarget
from forgetd_worker.weights.delta import Delta
from forgetd_worker.weights.language_model import LanguageModel


def hold(
    solver: Solver,
    delta: Delta,
    targets: Sequence[ForgetTarget | RetainTarget],
    near: Sequence[Neighbour],
    due: Sequence[Neighbour],
    count: int,
    max_steps: int,
    progress: Progress,
) -> None:
    """After the draft. The `near` ones are ranked in each pass, `count` at a time. The others are all scored
    once, and after that only those that had fallen at all.
    """
    model = solver.model
    if is_crowded := count > CONSTANTS.most_ranked:  # So many edits reach everyone.
        near, due = [], [*near, *due]
    odds = _odds(due, model)
    due = _fallen(odds, leeway=0)
    for again, share in progress.each(range(CONSTANTS.last_passes)):
        weak = _weakened_by_rank(near, model, delta, count)
        weak += recalled_by_the_parent(_fallen(_odds(due, model) if again else odds), model, delta)
        if again and not weak:
            return
        if again and is_crowded:  # Mending a few hardly moves the rest, which would all be scored again.
            targets = []
        targets, steps, held = [*targets, *map(RetainTarget.of, weak)], solver.steps, set(weak)
        near, due = ([record for record in own if record not in held] for own in (near, due))
        solver.solve(targets, max_steps, share)
        if solver.steps == steps or not solver.is_settled:  # Nothing moved, or they are at odds.
            return


def weakened(records: Sequence[Neighbour], model: LanguageModel, delta: Delta) -> list[Neighbour]:
    """Those that the parent recalls, and that would not bear another such edit."""
    return recalled_by_the_parent(_fallen(_odds(records, model)), model, delta)


def recalled_by_the_parent(
    records: Sequence[Neighbour], model: LanguageModel, delta: Delta
) -> list[Neighbour]:
    """To hold any other would teach it again, and its owner may just have been told that it is not known."""
    if not records:
        return []
    with delta.reverted(model):
        lost_before = set(not_recalled(records, model.with_every_token()))
    return [record for record in records if record not in lost_before]


def _weakened_by_rank(
    records: Sequence[Neighbour], model: LanguageModel, delta: Delta, count: int
) -> list[Neighbour]:
    """The ranking is only an estimate, so it goes on for as long as each lot has a weakened one."""
    found, rest = list[Neighbour](), list(records)
    while weak := weakened(lot := most_exposed(rest, model, delta, count), model, delta):
        found, rest = [*found, *weak], [record for record in rest if record not in lot]
    return found


def _odds(records: Sequence[Neighbour], model: LanguageModel) -> dict[Neighbour, torch.Tensor]:
    records = [record for record in records if record.facts.positions]
    return dict(zip(records, map(log_odds, model.score([record.facts for record in records])), strict=True))


def _fallen(odds: Mapping[Neighbour, torch.Tensor], leeway: float = 1) -> list[Neighbour]:
    return [record for record, now in odds.items() if not RetainTarget.of(record).is_met(now, leeway)]
