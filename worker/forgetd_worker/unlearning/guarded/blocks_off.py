"""Targets with an edited block's MLP switched off, where the other edits alone must do."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from forgetd_worker.facts.fact import Reading, tested
from forgetd_worker.facts.likelihood import DecoyTest
from forgetd_worker.facts.sets import Erasure
from forgetd_worker.unlearning.guarded.constants import CONSTANTS
from forgetd_worker.unlearning.guarded.retries import target_score
from forgetd_worker.unlearning.guarded.targets import ForgetTarget
from forgetd_worker.weights.language_model import LanguageModel


@dataclass(frozen=True)
class _Aim:
    owner: int
    score: float  # deviations
    reading: Reading  # with all the decoys

    def target(self, edited: LanguageModel, test: DecoyTest) -> ForgetTarget:
        probe, null = self.reading.probe, test.null
        level = null.mean + self.score * null.deviation
        tolerance = CONSTANTS.tolerance_with_a_block_off * null.deviation
        row, own = probe.row(edited), probe.own_positions(edited)
        return ForgetTarget(self.owner, row, own, level, tolerance, without=self.reading.without)


def with_a_block_off(edited: LanguageModel, erasures: Mapping[int, Erasure]) -> list[ForgetTarget]:
    """These are set after the draft, which has done most of their work."""
    few = _tests(edited, [*_aims(edited, erasures)], slice(CONSTANTS.decoys_with_a_block_off))
    return [aim.target(edited, test) for aim, test in few]


def still_high(edited: LanguageModel, erasures: Mapping[int, Erasure]) -> list[ForgetTarget]:
    """Of hundreds of targets from few decoys some are too high. Other decoys show which."""
    others = _tests(edited, [*_aims(edited, erasures)], slice(-2 * CONSTANTS.decoys_with_a_block_off, None))
    high = [aim for aim, test in others if test.score > CONSTANTS.high_with_a_block_off]
    return [aim.target(edited, test) for aim, test in _tests(edited, high, slice(None))]


def _tests(edited: LanguageModel, aims: Sequence[_Aim], which: slice) -> Iterator[tuple[_Aim, DecoyTest]]:
    readings = [replace(aim.reading, decoys=aim.reading.decoys[which]) for aim in aims]
    return zip(aims, tested(edited, readings), strict=True)


def _aims(edited: LanguageModel, erasures: Mapping[int, Erasure]) -> Iterator[_Aim]:
    for owner, erasure in erasures.items():
        for fact in (fact for fact in erasure.facts if fact.is_trained):
            score = target_score(erasure.misses_of(fact)) - CONSTANTS.lower_with_a_block_off
            for probe, layer in fact.with_a_block_off(edited):
                yield _Aim(owner, score, Reading(fact, probe, fact.decoys[probe.value], without=layer))
