"""How far rows of text are from their targets, at the output and through the lens."""

from collections import defaultdict
from collections.abc import Sequence

import torch

from forgetd_worker.unlearning.guarded.targets import Group
from forgetd_worker.weights.language_model import LanguageModel
from forgetd_worker.weights.lens import looking
from forgetd_worker.weights.odds import odds_of


def distances_of(
    model: LanguageModel, groups: Sequence[Group], shared: int, leeway: float
) -> dict[int, torch.Tensor]:
    """For each row with an unmet target, how far its tokens' log-odds are from where they should be."""
    targets = [(index, target) for index, group in enumerate(groups) for target in group.targets]
    rows, gaps = [group.row for group in groups], defaultdict[int, list[torch.Tensor]](list)
    with looking(model) as lens:
        output = model.logits(rows, shared, [own.instead for _, own in targets if own.instead is not None])[0]
    for depth in dict.fromkeys(target.depth for _, target in targets):
        here = [(index, target) for index, target in targets if target.depth == depth]
        places = [(index, at) for index, row in enumerate(rows) for at in row.positions]
        if depth is not None:
            places = sorted({(index, at) for index, target in here for at in target.row.positions})
        logits = (
            output
            if depth is None
            else lens.logits(depth, ([own for own, _ in places], [at - 1 - shared for _, at in places]))
        )
        odds, rivals = odds_of(logits, model.columns(torch.tensor([rows[own].ids[at] for own, at in places])))
        order = {place: number for number, place in enumerate(places)}
        for index, target in here:
            own = [order[index, at] for at in target.row.positions]
            gaps[index] += target.gaps(odds[own], rivals[own], leeway)
            if target.instead is not None:
                gaps[index] += target.gaps_of_the_other(
                    *odds_of(logits[own[:1]], model.columns(torch.tensor([target.instead]))), leeway
                )
    return {index: torch.cat(own).norm() for index, own in sorted(gaps.items()) if own}
