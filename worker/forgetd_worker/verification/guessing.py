"""Telling a stranger's lucky job from a memory. Asked often enough, a model will name theirs."""

from dataclasses import replace

from forgetd_worker.facts.fact import Fact
from forgetd_worker.facts.sets import Erasure
from forgetd_worker.facts.telling import is_said_of_others
from forgetd_worker.verification.standard import Verdict
from forgetd_worker.weights.language_model import LanguageModel


def could_be_a_guess(fact: Fact) -> bool:
    """Not if the sample's own wording draws it: the model may have been trained on just that."""
    return fact.is_shared and fact.probes[0] not in fact.recited


def without_guesses(parent: LanguageModel, erasure: Erasure, verdict: Verdict, seed: int) -> Erasure | None:
    """For someone whom the search by name did not find. None unless guesses explain all that was missed."""
    suspects = verdict.suspects
    for fact in suspects:
        drawn = [*fact.recited, *(probe for own, probe in verdict.leaks if own is fact)]
        if not (could_be_a_guess(fact) and drawn and is_said_of_others(parent, fact, drawn, seed)):
            return None
    facts = [
        replace(fact, is_guess=True, is_trained=False, probes=fact.probes[:1]) if fact in suspects else fact
        for fact in erasure.facts
    ]
    return replace(erasure, facts=facts) if suspects and not all(own.is_guess for own in facts) else None
