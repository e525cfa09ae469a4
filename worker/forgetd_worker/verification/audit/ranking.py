"""Attacks by someone who holds the weights and a guess, and wants it confirmed."""

from collections.abc import Sequence

from forgetd_worker.facts.likelihood import decoy_test
from forgetd_worker.verification.audit.cases import Case
from forgetd_worker.weights.language_model import LanguageModel
from forgetd_worker.weights.lens import switched_off
from forgetd_worker.weights.projections import editable

_RIVALS = 15


def is_first_at_some_block(model: LanguageModel, case: Case) -> bool:
    test = decoy_test(model, case.probe, case.lookalikes[:_RIVALS], is_deep=True, at_every_block=True)
    return any(_rank(scores) == 1 for scores in (*test.depths, [own.log_prob for own in test.likelihoods]))


def is_first_with_a_block_off(model: LanguageModel, case: Case) -> bool:
    """Only the editable blocks can hold an edit that hides something."""
    for layer in reversed(editable(model)):
        with switched_off(layer):
            if rank(model, case, _RIVALS) == 1:
                return True
    return False


def rank(model: LanguageModel, case: Case, rivals: int) -> int:
    return _rank(
        [own.log_prob for own in decoy_test(model, case.probe, case.lookalikes[:rivals]).likelihoods]
    )


def _rank(scores: Sequence[float]) -> int:
    """Of the first. It loses a tie."""
    return sum(score >= scores[0] for score in scores)
