"""Bring each fact down to its decoys' level, by the smallest change to a few matrices."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from faker import Faker

from forgetd.settings import GuardedSettings
from forgetd_worker.facts.fact import Erased, Fact
from forgetd_worker.facts.likelihood import Null, decoy_test
from forgetd_worker.facts.probes import Probe
from forgetd_worker.facts.retain import neighbours
from forgetd_worker.facts.retain.neighbours import Neighbour
from forgetd_worker.facts.sets import Erasure, ForgetSet, Miss, RetainSet
from forgetd_worker.progress import Progress
from forgetd_worker.text.kinds import Kind
from forgetd_worker.unlearning.guarded.constants import CONSTANTS
from forgetd_worker.unlearning.guarded.solver import Solver, metrics
from forgetd_worker.unlearning.guarded.targets import NOBODY, ForgetTarget, RetainTarget
from forgetd_worker.unlearning.method import Trained
from forgetd_worker.weights.delta import Delta, recording
from forgetd_worker.weights.language_model import LanguageModel
from forgetd_worker.weights.projections import editable

_HARM = Miss.NEIGHBOURS | Miss.PERPLEXITY


@dataclass(frozen=True)
class Guarded:
    settings: GuardedSettings
    seed: int
    # An edit moves the decoys too. These are their latest levels, by probe and decoys.
    _nulls: dict[tuple[Probe, Sequence[str]], Null] = field(default_factory=dict)

    def unlearn(
        self, model: LanguageModel, forget: ForgetSet, retain: RetainSet, progress: Progress
    ) -> Trained:
        erasures, statistics, most = forget.erasures, retain.statistics, self.settings.max_steps
        assert statistics is not None
        scores = {owner: target_score(erasure.misses) for owner, erasure in enumerate(erasures)}
        weight = retain_weight(erasures[0].misses)  # They have all missed on harm alike.
        invented = [text for erasure in erasures for text in near_misses(erasure, self.seed)]
        kept = [*retain.neighbours, *neighbours.study(model, invented)]
        moments = retain.second_moments(kept)
        with recording(model, [layer.parameter for layer in editable(model)]) as delta:
            solver = Solver(model, metrics(statistics, moments, weight))
            solver.solve(self._targets(model, forget), most, progress.part(0.1, 0.7))

            self._measure_decoys_again(model, erasures)
            count = neighbours.most_tested(len(erasures))
            exposed = neighbours.most_exposed(retain.neighbours, model, delta, count)
            watched = exposed[: CONSTANTS.watched_after_a_miss if forget.failed_tries else CONSTANTS.watched]
            targets = [*self._targets(model, forget), *map(RetainTarget.of, watched)]
            solver.solve(targets, most, progress.part(0.85, 0.95))

            if weak := weakened(exposed[len(watched) :], model, delta):  # The ranking is only an estimate.
                solver.solve([*targets, *map(RetainTarget.of, weak)], most, progress.part(0.95, 1))
        return Trained(delta, solver.steps, scores, weight, solver.costs)

    def _targets(self, model: LanguageModel, forget: ForgetSet) -> list[ForgetTarget | RetainTarget]:
        own = (
            self._target(model, owner, erasure.misses, fact, probe)
            for owner, erasure in enumerate(forget.erasures)
            for fact in erasure.facts
            if fact.is_trained
            for probe in fact.probes
        )
        return [*(_again(model, erased) for erased in forget.returned), *own]

    def _target(
        self, model: LanguageModel, owner: int, misses: Sequence[Miss], fact: Fact, probe: Probe
    ) -> ForgetTarget:
        """Never above where the parent has it: that would teach the fact."""
        parent, in_sample = fact.on_parent[probe], probe == fact.probes[0]
        null = self._nulls.get((probe, fact.decoys_in(probe)), parent.null)
        return ForgetTarget(
            owner=owner,
            row=probe.row(model),
            own=probe.own_positions(model),
            log_prob=min(null.mean + target_score(misses) * null.deviation, parent.secret.log_prob),
            tolerance=(CONSTANTS.tolerance if in_sample else CONSTANTS.tolerance_elsewhere) * null.deviation,
            no_argmax=any(Miss.PREDICTED in miss for miss in misses),
            no_sure_rival=fact.attribute is Kind.IDENTIFIER and in_sample,
        )

    def _measure_decoys_again(self, edited: LanguageModel, erasures: Sequence[Erasure]) -> None:
        """In the sample's wording. After a miss, it is worth its time in every wording."""
        for erasure in erasures:
            has_missed = any(miss & ~_HARM for miss in erasure.misses)
            for fact in (fact for fact in erasure.facts if fact.is_trained):
                for probe in fact.probes[: None if has_missed else 1]:
                    decoys = fact.decoys_in(probe)
                    self._nulls[probe, decoys] = decoy_test(edited, probe, decoys).null


def target_score(misses: Sequence[Miss]) -> float:
    """In deviations from the decoys' mean: down if a fact was still known, up after an overshoot or harm."""
    score = 0.0
    for miss in misses:
        if Miss.OVERSHOT in miss or (miss and miss in _HARM):
            score = min(score + CONSTANTS.score_step, CONSTANTS.farthest_score)
        elif miss & (Miss.PREDICTED | Miss.LIKELY):
            score = max(score - CONSTANTS.score_step, -CONSTANTS.farthest_score)
    return score


def retain_weight(misses: Sequence[Miss]) -> float:
    """Of the neighbours, against general text: what one gains the other pays for."""
    steps = sum(1 if Miss.NEIGHBOURS in miss else -(Miss.PERPLEXITY in miss) for miss in misses)
    return CONSTANTS.retain_weight_step**steps


def near_misses(erasure: Erasure, seed: int) -> list[str]:
    """The first sample with decoys, about invented people who share a part of the subject's name."""
    if not erasure.names or len(parts := (name := erasure.names[0]).split()) < 2:
        return []
    faker, last = Faker("en_US"), [fact for fact in erasure.facts if fact.place == erasure.facts[0].place][-1]
    faker.seed_instance(seed)
    others = [f"{parts[0]} {faker.last_name()}" for _ in range(CONSTANTS.near_misses)]
    others += [f"{faker.first_name()} {parts[-1]}" for _ in range(CONSTANTS.near_misses)]
    texts = []
    for index, other in enumerate(others):
        text = last.probes[0].before + last.value
        for fact in erasure.facts:
            text = text.replace(fact.value, fact.decoys[index])
        texts += [text.replace(name, other)] if name in text else []
    return texts


def weakened(records: Sequence[Neighbour], model: LanguageModel, delta: Delta) -> list[Neighbour]:
    """Those that the parent recalls, and that would not bear another such edit."""
    scored = zip(records, model.score([record.facts for record in records]), strict=True)
    weak = [record for record, now in scored if not RetainTarget.of(record).is_met(neighbours.log_odds(now))]
    with delta.reverted(model):
        lost_before = neighbours.not_recalled(weak, model)
    return [record for record in weak if record not in lost_before]


def _again(model: LanguageModel, erased: Erased) -> ForgetTarget:
    row, own, null = erased.probe.row(model), erased.probe.own_positions(model), erased.null
    level = (null.mean, null.deviation * CONSTANTS.tolerance) if null else (None, 0)
    return ForgetTarget(NOBODY, row, own, *level)
