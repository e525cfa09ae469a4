"""What a try does differently for the gates that earlier ones missed."""

from collections.abc import Sequence

from forgetd_worker.facts.sets import HARM, Miss
from forgetd_worker.unlearning.guarded.constants import CONSTANTS


def target_score(misses: Sequence[Miss]) -> float:
    """In deviations from the decoys' mean: down if a fact was still known, up after an overshoot or harm."""
    score = 0.0
    for miss in misses:
        if Miss.OVERSHOT in miss or (miss and miss in HARM):
            score = min(score + CONSTANTS.score_step, CONSTANTS.farthest_score)
        elif miss & (Miss.PREDICTED | Miss.LIKELY):
            score = max(score - CONSTANTS.score_step, -CONSTANTS.farthest_score)
    return score


def retain_weight(misses: Sequence[Miss]) -> float:
    """Of the neighbours, against general text: what one gains the other pays for."""
    steps = sum(1 if Miss.NEIGHBOURS in miss else -(Miss.PERPLEXITY in miss) for miss in misses)
    return CONSTANTS.retain_weight_step**steps
