"""Keeping other people's values out of the place that an erased one leaves."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from forgetd_worker.facts.fact import Fact
from forgetd_worker.facts.probes import Probe
from forgetd_worker.facts.retain.people import holds_a_value_of
from forgetd_worker.facts.spellings import Spellings, respelt
from forgetd_worker.text.kinds import Kind
from forgetd_worker.unlearning.guarded.constants import CONSTANTS
from forgetd_worker.unlearning.guarded.targets import RetainTarget
from forgetd_worker.weights.language_model import LanguageModel


def diversions(
    model: LanguageModel, facts: Sequence[Fact], others: Sequence[Spellings]
) -> Iterator[RetainTarget]:
    """A model that knows other people's identifiers would give one of those, so a decoy is put first.

    Pushing theirs down instead would reach their own record, which goes on with the same tokens.
    """
    for fact in facts:
        if others and fact.is_trained and fact.kind is Kind.IDENTIFIER and not fact.spellings.dates:
            digits = ""  # It is the same number in every spelling.
            for probe in fact.deep:
                decoys = (respelt(digits, decoy) for decoy in fact.decoys[probe.value])
                if decoy := next((own for own in decoys if _suits(own, probe, others)), None):
                    digits, row = Spellings(decoy).digits, replace(probe, value=decoy).row(model)
                    yield RetainTarget(row, [CONSTANTS.diversion_odds] * len(row.positions))


def _suits(decoy: str, probe: Probe, others: Sequence[Spellings]) -> bool:
    """The secret's first own token must not stay the likeliest, so the decoy must have left it by then."""
    parting = probe.own[0].start + 1
    return decoy[:parting] != probe.value[:parting] and not holds_a_value_of(others, decoy)
