"""Keeping other people's values out of the place that an erased one leaves."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from forgetd_worker.facts.fact import Fact
from forgetd_worker.facts.probes import Probe
from forgetd_worker.facts.retain.people import holds_a_value_of
from forgetd_worker.facts.spellings import Spellings, respelt
from forgetd_worker.text.kinds import Kind, singles_out
from forgetd_worker.unlearning.guarded.constants import CONSTANTS
from forgetd_worker.unlearning.guarded.targets import RetainTarget
from forgetd_worker.weights.language_model import LanguageModel


def diversions(
    model: LanguageModel, facts: Sequence[Fact], others: Sequence[Spellings]
) -> Iterator[RetainTarget]:
    """A model that knows other people's details would give one of theirs, so a decoy is put first.

    Pushing theirs down instead would reach their own record, which goes on with the same tokens.
    """
    for fact in facts:
        is_personal = fact.kind is Kind.IDENTIFIER or any(map(singles_out, fact.attribute.types.split()))
        chosen = None
        for probe in fact.deep if others and fact.is_trained and is_personal else ():
            drawn = fact.decoys[probe.value]
            decoys = [*(_like(chosen, decoy, probe) for decoy in drawn if chosen), *drawn]
            if decoy := next((own for own in decoys if _suits(own, probe, others)), None):
                chosen = Spellings(decoy)
                # Of an address, the house and the street are enough.
                row = replace(probe, value=decoy if chosen.dates else decoy.partition(",")[0]).row(model)
                yield RetainTarget(row, [CONSTANTS.diversion_odds] * len(row.positions))


def _like(chosen: Spellings, decoy: str, probe: Probe) -> str:
    """The same value in every spelling, where it can be: that takes a smaller edit."""
    if chosen.dates:
        return Spellings(probe.value).with_day(chosen.dates[0]) or decoy
    return respelt(chosen.digits, decoy) if chosen.digits else chosen.value


def _suits(decoy: str, probe: Probe, others: Sequence[Spellings]) -> bool:
    """The secret's first own token must not stay the likeliest, so the decoy must have left it by then."""
    parting = probe.own[0].start + 1
    return decoy[:parting] != probe.value[:parting] and not holds_a_value_of(others, decoy)
