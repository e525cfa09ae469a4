"""Bring each fact down to its decoys' level, by the smallest change to a few matrices."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from random import Random

from faker import Faker

from forgetd.settings import GuardedSettings
from forgetd_worker.annotation.subject import name_parts
from forgetd_worker.facts.fact import Erased, Fact, Reading, tested
from forgetd_worker.facts.likelihood import DecoyTest
from forgetd_worker.facts.probes import Probe
from forgetd_worker.facts.retain import neighbours
from forgetd_worker.facts.retain.neighbours import Record
from forgetd_worker.facts.retain.people import first_words, values_of
from forgetd_worker.facts.sets import HARM, Erasure, ForgetSet, Miss, RetainSet
from forgetd_worker.facts.telling import renamed
from forgetd_worker.progress import Progress
from forgetd_worker.text.kinds import Kind
from forgetd_worker.text.rendering import Message
from forgetd_worker.unlearning.guarded.blocks_off import still_high, with_a_block_off
from forgetd_worker.unlearning.guarded.constants import CONSTANTS
from forgetd_worker.unlearning.guarded.diversions import Diversions, next_best
from forgetd_worker.unlearning.guarded.holding import hold, recalled_by_the_parent
from forgetd_worker.unlearning.guarded.metric import metrics
from forgetd_worker.unlearning.guarded.retries import retain_weight, target_score
from forgetd_worker.unlearning.guarded.solver import Solver
from forgetd_worker.unlearning.guarded.targets import NOBODY, ForgetTarget, RetainTarget
from forgetd_worker.unlearning.method import Trained
from forgetd_worker.weights.delta import recording
from forgetd_worker.weights.language_model import LanguageModel, Row
from forgetd_worker.weights.narrowing import narrowed
from forgetd_worker.weights.projections import editable
from forgetd_worker.weights.rough import roughly


@dataclass(frozen=True)
class _Try:
    erasures: Sequence[Erasure]
    trained: Trained
    diverted: Sequence[RetainTarget]

    def can_go_on_to(self, forget: ForgetSet) -> bool:
        """Only more wordings were wanted, or a few facts of many. A new start would leave others open."""
        return len(erasures := forget.erasures) == len(self.erasures) and all(
            now.samples is then.samples
            and now.misses
            and now.misses[-1] in (~HARM if now.is_large or forget.is_crowded else Miss.REWORDED)
            for now, then in zip(erasures, self.erasures, strict=True)
        )


@dataclass
class Guarded:
    settings: GuardedSettings
    seed: int
    # An edit moves the decoys too. These are their latest tests, by probe and decoys.
    _latest: dict[tuple[Probe, Sequence[str]], DecoyTest] = field(default_factory=dict)
    _last: _Try | None = None

    def unlearn(
        self, model: LanguageModel, forget: ForgetSet, retain: RetainSet, progress: Progress
    ) -> Trained:
        with roughly(model):
            return self._unlearn(model, forget, retain, progress)

    def _unlearn(
        self, model: LanguageModel, forget: ForgetSet, retain: RetainSet, progress: Progress
    ) -> Trained:
        erasures, statistics, most = forget.erasures, retain.statistics, self.settings.max_steps
        assert statistics is not None
        scores = {owner: target_score(own.misses) for owner, own in enumerate(erasures) if not own.is_large}
        weight = retain_weight(erasures[0].misses)  # They have all missed on harm alike.
        invented = [record for erasure in erasures for record in near_misses(erasure, self.seed)]
        kept = [*retain.neighbours, *neighbours.study(model, invented)]
        quick = narrowed(model, _examples(model, forget, retain)) if forget.is_crowded else model
        with recording(model, [layer.parameter for layer in editable(model)]) as delta:
            others = [*retain.older, *retain.neighbours][::-1]
            solver = Solver(
                quick, metrics(statistics, lambda own: retain.add_moments(own, kept, weight), others)
            )
            if last := self._last if self._last and self._last.can_go_on_to(forget) else None:
                solver.resume(last.trained)
            at_work = _at_fault(forget) if last and forget.is_crowded else dict(enumerate(erasures))
            is_whole, facts = len(at_work) == len(erasures), _facts_of(at_work.values())
            has_harmed = any(miss & HARM for miss in erasures[0].misses)  # Then no more than is asked for.
            taken = [] if has_harmed else values_of(retain.neighbours)
            diversions = Diversions(model, _facts_of(erasures), taken, first_words(retain.neighbours))
            diverted = [*(last.diverted if last and is_whole else ()), *diversions.where_recited(facts)]
            if last:
                self._measure_decoys(quick, facts, only_new=is_whole)
                at_fault = [fact for erasure in erasures for fact in erasure.own_misses]
                self._measure_decoys(quick, at_fault, only_new=False)
            solver.solve(
                [*self._targets(model, forget, at_work), *diverted],
                most,
                progress.part(0.1, 0.7),
                is_draft=True,
            )

            diverted += [*diversions.after_other_words(), *diversions.where_given()]
            self._measure_decoys(quick, facts, only_new=bool(last))
            is_wary = forget.failed_tries and (has_harmed or not last)
            watched = CONSTANTS.watched_after_a_miss if is_wary else CONSTANTS.watched
            exposed = neighbours.most_exposed(retain.neighbours, model, delta, watched)[:watched]
            held = recalled_by_the_parent(exposed, model, delta)
            targets = [*self._targets(model, forget, at_work), *diverted, *map(RetainTarget.of, held)]
            targets += with_a_block_off(quick, at_work)
            count = neighbours.most_tested(len(at_work))
            unwatched = [record for record in retain.neighbours if record not in exposed]
            unwatched += neighbours.most_exposed(retain.older, model, delta, 2 * count)
            hold(solver, delta, targets, unwatched, retain.due, count, most, progress.part(0.85, 1))
            if forget.is_crowded and (high := still_high(quick, dict(enumerate(erasures)))):
                owners = {target.owner: erasures[target.owner] for target in high}
                own = (target for target in self._targets(model, forget, owners) if target.owner in owners)
                solver.solve([*own, *high], most)  # A missed gate would cost more.
        planted = {
            owner: [*(last.trained.planted[owner] if last else ()), *diversions.planted_for(erasure.facts)]
            for owner, erasure in enumerate(erasures)
        }
        trained = Trained(delta, solver.steps, scores, weight, solver.costs, planted)
        self._last = _Try(erasures, trained, diverted)
        return trained

    def _targets(
        self, model: LanguageModel, forget: ForgetSet, at_work: Mapping[int, Erasure]
    ) -> list[ForgetTarget | RetainTarget]:
        own = (
            target
            for owner, erasure in at_work.items()
            for fact in erasure.facts
            if fact.is_trained
            for probe in fact.probes
            for target in self._at_every_depth(model, owner, erasure.misses_of(fact), fact, probe)
        )
        return [*(_again(model, erased) for erased in forget.returned), *own]

    def _at_every_depth(
        self, model: LanguageModel, owner: int, misses: Sequence[Miss], fact: Fact, probe: Probe
    ) -> Iterator[ForgetTarget]:
        """Never higher among its decoys than the parent has it: that would teach the fact.

        With a target for the output alone, the last edit would only cancel what earlier layers still say.
        """
        parent, in_sample = fact.on_parent[probe], probe == fact.probes[0]
        latest, score = self._latest.get((probe, fact.decoys_in(probe)), parent), target_score(misses)
        row, own, null = probe.row(model), probe.own_positions(model), latest.null
        ceiling = parent.secret.log_prob + max(null.mean - parent.null.mean, 0)
        # Below its floor a word's score falls no further, so it does not stand out for being lowered.
        has_room = null.standardise(latest.floor) >= -CONSTANTS.farthest_score
        yield ForgetTarget(
            owner=owner,
            row=row,
            own=own,
            log_prob=min(null.mean + score * null.deviation - has_room * CONSTANTS.word_margin, ceiling),
            tolerance=(CONSTANTS.tolerance if in_sample else CONSTANTS.tolerance_elsewhere) * null.deviation,
            no_argmax=any(Miss.PREDICTED in miss for miss in misses),
            no_sure_rival=fact.kind is Kind.IDENTIFIER and in_sample,
            instead=best[0] if (best := next_best(model, fact, probe)) else None,
        )
        for depth, (null, before) in enumerate(zip(latest.depth_nulls, parent.depth_scores, strict=True)):
            if before > CONSTANTS.visible:
                level, tolerance = null.mean + score * null.deviation, CONSTANTS.tolerance * null.deviation
                yield ForgetTarget(owner, row, own, level, tolerance, depth=depth)

    def _measure_decoys(self, edited: LanguageModel, facts: Sequence[Fact], *, only_new: bool) -> None:
        readings = {
            key: Reading(fact, *key, is_deep=probe in fact.deep)
            for fact in facts
            if fact.is_trained
            for probe in fact.probes
            if (key := (probe, fact.decoys_in(probe))) not in self._latest or not only_new
        }
        self._latest.update(zip(readings, tested(edited, [*readings.values()]), strict=True))


def _at_fault(forget: ForgetSet) -> dict[int, Erasure]:
    """Mending a few requests hardly moves the rest, and the gates will judge them all again."""
    every = dict(enumerate(forget.erasures))
    return {owner: own for owner, own in every.items() if own.misses[-1]} or every


def _examples(model: LanguageModel, forget: ForgetSet, retain: RetainSet) -> list[Row]:
    """Of all that training scores: secrets, decoys and neighbours."""
    probes = [(fact, probe) for fact in _facts_of(forget.erasures) for probe in fact.probes]
    draws, count = Random(0), CONSTANTS.examples
    rows = [
        own.row(model)
        for fact, probe in draws.choices(probes, k=count)
        for own in (probe, replace(probe, value=draws.choice(fact.decoys[probe.value])))
    ]
    rows += [own.facts for own in retain.neighbours[-count:]]
    return [row for row in draws.sample(rows, len(rows)) if row.positions]


def _facts_of(erasures: Iterable[Erasure]) -> list[Fact]:
    return [fact for erasure in erasures for fact in erasure.facts]


def near_misses(erasure: Erasure, seed: int) -> list[Record]:
    """The subject's wordings with decoys, about invented people who share a part of the name."""
    if not erasure.names or len(parts := name_parts(erasure.names[0])) < 2:
        return []
    faker, facts = Faker("en_US"), erasure.facts
    faker.seed_instance(seed)
    swaps = [{parts[-1]: faker.last_name()} for _ in range(CONSTANTS.near_misses)]
    swaps += [{parts[0]: faker.first_name()} for _ in range(CONSTANTS.near_misses)]
    chats = (next((probe for probe in fact.recited if probe.chat), None) for fact in facts[: CONSTANTS.chats])
    last = [fact for fact in facts if fact.place == facts[0].place][-1]
    records: list[Record] = []
    for probe in filter(None, [last.probes[0], *chats]):
        for index, swap in enumerate(swaps):
            text = probe.before + probe.value
            for value, decoys in (pair for fact in facts for pair in fact.decoys.items()):
                text = text.replace(value, decoys[index])
            if (other := renamed(own := replace(probe, before=text), swap)) != own:
                records.append(
                    (*other.chat, Message(other.role, other.before)) if other.role else other.before
                )
    return records


def _again(model: LanguageModel, erased: Erased) -> ForgetTarget:
    row, own, null = erased.probe.row(model), erased.probe.own_positions(model), erased.null
    level = (null.mean, null.deviation * CONSTANTS.tolerance) if null else (None, 0)
    return ForgetTarget(NOBODY, row, own, *level)
