"""Targets with an edited block's MLP switched off, where the other edits alone must do."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from forgetd_worker.facts.fact import Fact
from forgetd_worker.facts.likelihood import DecoyTest
from forgetd_worker.facts.probes import Probe
from forgetd_worker.facts.sets import Erasure
from forgetd_worker.unlearning.guarded.constants import CONSTANTS
from forgetd_worker.unlearning.guarded.retries import target_score
from forgetd_worker.unlearning.guarded.targets import ForgetTarget
from forgetd_worker.weights.language_model import LanguageModel
from forgetd_worker.weights.projections import Projection


@dataclass(frozen=True)
class _Reading:
    edited: LanguageModel
    owner: int
    aim: float  # deviations
    fact: Fact
    probe: Probe
    layer: Projection

    def test(self, which: slice) -> DecoyTest:
        decoys = self.fact.decoys[self.probe.value]
        return self.fact.test_without(self.edited, self.probe, self.layer, decoys[which])

    def target(self, test: DecoyTest) -> ForgetTarget:
        row, own, null = self.probe.row(self.edited), self.probe.own_positions(self.edited), test.null
        level, tolerance = (
            null.mean + self.aim * null.deviation,
            CONSTANTS.tolerance_with_a_block_off * null.deviation,
        )
        return ForgetTarget(self.owner, row, own, level, tolerance, without=self.layer)


def with_a_block_off(edited: LanguageModel, erasures: Mapping[int, Erasure]) -> list[ForgetTarget]:
    """These are set after the draft, which has done most of their work."""
    few = slice(CONSTANTS.decoys_with_a_block_off)
    return [own.target(own.test(few)) for own in _readings(edited, erasures)]


def still_high(edited: LanguageModel, erasures: Mapping[int, Erasure]) -> list[ForgetTarget]:
    """Of hundreds of targets from few decoys some are too high. Other decoys show which."""
    others = slice(-2 * CONSTANTS.decoys_with_a_block_off, None)
    high = (
        own for own in _readings(edited, erasures) if own.test(others).score > CONSTANTS.high_with_a_block_off
    )
    return [own.target(own.test(slice(None))) for own in high]


def _readings(edited: LanguageModel, erasures: Mapping[int, Erasure]) -> Iterator[_Reading]:
    for owner, erasure in erasures.items():
        for fact in (fact for fact in erasure.facts if fact.is_trained):
            aim = target_score(erasure.misses_of(fact)) - CONSTANTS.lower_with_a_block_off
            yield from (_Reading(edited, owner, aim, fact, *pair) for pair in fact.with_a_block_off(edited))
