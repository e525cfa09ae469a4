"""Telling what a model gets right of a stranger from a memory.

Asked often enough, it will name their job. And it finds any real street likelier than an invented one.
"""

from collections.abc import Sequence
from dataclasses import replace
from random import Random

import regex

from forgetd_worker.facts.fact import Fact, Unseen
from forgetd_worker.facts.sets import Erasure
from forgetd_worker.facts.telling import gain_from_the_name, is_said_of_others
from forgetd_worker.text.kinds import Kind
from forgetd_worker.verification.standard import Verdict
from forgetd_worker.weights.language_model import LanguageModel

_IMPROBABLE, _LARGEST_GAIN = -20.0, 8.0  # nats
_HOUSE = regex.compile(r"(?i)^(?:(?:flat|apt|unit|suite)\W+\w+,? )?\K\d{3,5}(?=\p{L}? \p{L})")


def could_be_a_guess(fact: Fact, facts: Sequence[Fact]) -> bool:
    """If the sample's own wording draws it, only an identifier there can show that it was not trained on."""
    has_a_witness = any(
        own.place == fact.place and own.kind is Kind.IDENTIFIER and not own.is_guess for own in facts
    )
    return fact.is_shared and (has_a_witness or fact.probes[0] not in fact.recited)


def without_guesses(parent: LanguageModel, erasure: Erasure, verdict: Verdict, seed: int) -> Erasure | None:
    """For someone whom the search by name did not find. None unless every suspected word is a guess."""
    words = [
        fact for fact in erasure.facts if fact in verdict.suspects and fact.is_shared and not fact.is_guess
    ]
    for fact in words:
        drawn = [*fact.recited, *(probe for own, probe in verdict.leaks if own is fact)]
        likeliest = max(fact.probes, key=lambda probe: fact.on_parent[probe].secret.log_prob)
        if not could_be_a_guess(fact, erasure.facts):
            return None
        if not is_said_of_others(parent, fact, drawn or [likeliest], seed):
            return None
    facts = [
        replace(fact, is_guess=True, is_trained=False, probes=fact.probes[:1]) if fact in words else fact
        for fact in erasure.facts
    ]
    return replace(erasure, facts=facts) if words and not all(own.is_guess for own in facts) else None


def is_a_strangers_address(parent: LanguageModel, fact: Fact, seed: int) -> bool:
    """Other houses would hide a remembered street, which is probable or follows from the name."""
    if fact.kind is not Kind.PLACE or any(
        test.secret.log_prob > _IMPROBABLE for test in fact.on_parent.values()
    ):
        return False
    return gain_from_the_name(parent, fact, seed) < _LARGEST_GAIN


def beside_other_houses(unseen: Unseen, seed: int) -> Unseen:
    """An address's decoys become others in its street, of which a stranger's is no likelier than the rest.

    A house number of fewer than three digits could not stand out, so that address keeps its decoys.
    """
    decoys, draws = dict(unseen.decoys), Random(seed)
    for value, invented in unseen.decoys.items():
        if house := _HOUSE.search(value):
            numbers = [
                own for own in range(10 ** (len(house[0]) - 1), 10 ** len(house[0])) if own != int(house[0])
            ]
            before, after = value[: house.start()], value[house.end() :]
            decoys[value] = [f"{before}{own}{after}" for own in draws.sample(numbers, len(invented))]
    return replace(unseen, decoys=decoys)
