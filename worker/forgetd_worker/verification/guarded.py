"""The default standard: every fact beside its decoys and under attack, tight budgets, and several tries."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace

from forgetd.errors import JobError
from forgetd.fields import Failure
from forgetd.reports.schema import Gate, StandIns
from forgetd_worker.annotation.annotator import Annotator
from forgetd_worker.facts.derivation import Outline, derive, deriver_for, interview_of, outline_together
from forgetd_worker.facts.fact import Fact, Unseen
from forgetd_worker.facts.marking import Marked
from forgetd_worker.facts.probes import SAMPLE
from forgetd_worker.facts.retain.cache import RetainCache
from forgetd_worker.facts.retain.people import holds_a_value_of, values_of
from forgetd_worker.facts.retain.statistics import statistics_of
from forgetd_worker.facts.sets import Erasure, ForgetSet, Miss, RetainSet
from forgetd_worker.facts.spellings import Spellings
from forgetd_worker.progress import Progress
from forgetd_worker.request import Request
from forgetd_worker.verification.control import control
from forgetd_worker.verification.forgetting import judge_forgetting
from forgetd_worker.verification.gates import HELD_OUT, all_pass, failure_after, missed
from forgetd_worker.verification.guessing import (
    beside_other_houses,
    could_be_a_guess,
    is_a_strangers_address,
    without_guesses,
)
from forgetd_worker.verification.measure import measure_each
from forgetd_worker.verification.side_effects import measure_side_effects
from forgetd_worker.verification.standard import Judgement, Measured, Prepared, Trial, Verdict
from forgetd_worker.weights.language_model import LanguageModel
from forgetd_worker.weights.rough import roughly
from forgetd_worker.weights.workspace import Workspace

WithFacts = Prepared[Sequence[Unseen]]  # one for each fact
_DUE_FOR_A_FACT = 32  # distant records
_CANNOT_TELL = (
    "Nothing came out, but the same probes do not draw the details of other people whom the model knows, so "
    "that shows nothing. Name the person in `subject`, or send their text as the model was trained on it."
)


@dataclass(frozen=True)
class GuardedStandard:
    shared: Request
    weights: Workspace
    annotator: Annotator
    cache: RetainCache
    _expected: list[Marked] = field(default_factory=list)
    _outlines: dict[Marked, Outline] = field(default_factory=dict)

    @property
    def max_tries(self) -> int:
        return self.shared.guarded.max_tries

    def expect(self, requests: Sequence[Marked]) -> None:
        self._expected[:] = requests

    def prepare(self, marked: Marked, before: Measured, progress: Progress) -> WithFacts | Verdict:
        """The gates that a new version would have to pass decide it, unless a fact is simply extracted."""
        shared, cache = self.shared, self.cache
        if not cache.statistics:
            cache.statistics = statistics_of(self.weights, shared.texts.general, shared.seed, progress)
        progress(0)
        parent = self.weights.head_model()
        with roughly(parent):
            erasure, unseen = self._derive(marked, parent, progress.part(0, 0.8))
        request: WithFacts = Prepared(marked, before, erasure, unseen)
        recited = [fact for fact in erasure.facts if fact.recited and not fact.is_guess]
        is_unknown = bool(marked.search and not marked.search.found and erasure.names)
        # An earlier erasure may have taken all that a search could find, and left a word.
        is_unknown &= not any(shared.everyone_erased.occur_in(own.text) for own in marked.usable)
        if recited and not (is_unknown and all(could_be_a_guess(fact, erasure.facts) for fact in recited)):
            return request
        if is_unknown:
            unseen = [
                beside_other_houses(own, shared.seed)
                if is_a_strangers_address(parent, fact, shared.seed)
                else own
                for fact, own in zip(erasure.facts, unseen, strict=True)
            ]

        def judged(erasure: Erasure) -> Verdict:
            asked, rest = [replace(request, erasure=erasure, hidden=unseen)], progress.part(0.8, 1)
            return judge_forgetting(parent, asked, [before], rest, is_edited=False, is_last=True)[0]

        first = verdict = judged(erasure)
        while not all_pass(verdict.gates):
            if not (is_unknown and (fewer := without_guesses(parent, erasure, verdict, shared.seed))):
                revised = self.revise(parent, request, first, is_edited=False)
                return replace(revised, signs=() if recited else first.gates)
            erasure, verdict = fewer, judged(fewer)
        if any(fact.recited for fact in erasure.facts if not fact.is_guess):
            return request
        others, interview = (
            cache.neighbourhood.apart_from(erasure.mentions),
            interview_of(marked, parent, cache, erasure.mentions),
        )
        found = control(parent, erasure, others, interview)
        if found.tested and not found.drawn:
            raise JobError("inconclusive", _CANNOT_TELL)
        return replace(verdict, control=found)

    def _derive(
        self, marked: Marked, parent: LanguageModel, progress: Progress
    ) -> tuple[Erasure, list[Unseen]]:
        """A job's first request goes alone: the survey must be drawn before the others' namesakes are met."""
        shared, cache = self.shared, self.cache
        if (outline := self._outlines.pop(marked, None)) is None:
            cache.follow(parent, shared.retained)
            cache.forget(shared.everyone_erased)  # Another worker may have erased someone.
        erasure, unseen = derive(marked, parent, self.annotator, cache, progress, outline)
        cache.survey_once(parent, shared, erasure.mentions)
        if marked in self._expected:
            later, self._expected[:] = self._expected[self._expected.index(marked) + 1 :], []
            self._outlines.update(outline_together(later, parent, self.annotator, cache))
        return erasure, unseen

    def retain_set(self, parent: LanguageModel, forget: ForgetSet) -> RetainSet:
        records, count = self.cache.neighbourhood, sum(len(own.facts) for own in forget.erasures)
        with roughly(parent):
            records.bring_near(parent, forget.names, forget.mentions)
        due = records.due(forget.mentions, forget.names, _DUE_FOR_A_FACT * count)
        return replace(RetainSet.apart_from(forget.mentions, self.shared, self.cache), due=due)

    def judge(self, model: LanguageModel, trial: Trial[Sequence[Unseen]], progress: Progress) -> Judgement:
        samples = [request.marked.usable for request in trial.requests]
        after = measure_each(model, samples, progress.part(0, 0.15))
        with roughly(model):
            effects = measure_side_effects(model, trial, self.shared, self.cache.survey)
            is_last, rest = trial.is_saved and all_pass(effects.gates), progress.part(0.4, 1)
            verdicts = judge_forgetting(model, trial.requests, after, rest, is_edited=True, is_last=is_last)
        others = values_of(trial.retain.neighbours)
        return Judgement([_with_stand_ins(verdict, others) for verdict in verdicts], effects)

    def revise(
        self, parent: LanguageModel, request: WithFacts, verdict: Verdict, *, is_edited: bool = True
    ) -> WithFacts:
        """Train on what the gates found. A wording that leaked no longer counts as unseen."""
        erasure, facts, hidden, misses = request.erasure, [], [], {}
        deriver = deriver_for(request.marked, parent, self.cache, erasure.mentions)
        spent: Collection[Fact] = erasure.facts if HELD_OUT in missed(verdict.gates) and is_edited else ()
        spent = verdict.told_held_out if spent and erasure.is_large else spent
        for fact, unseen in zip(erasure.facts, request.hidden, strict=True):
            leaked = [probe for own, probe in verdict.leaks if own is fact]
            more, rest = deriver.extended(fact, unseen, leaked)
            facts.append(
                replace(more, is_trained=fact.is_trained or fact in verdict.suspects).scored_on(
                    parent, () if fact.deep else more.probes[len(fact.probes) :]
                )
            )
            unread = [prompt for prompt in rest.held_out if not any(map(prompt.leads_to, leaked))]
            read = [prompt for prompt in rest.held_out if prompt not in unread]  # of the parent
            rest = replace(rest, prompts=[*rest.prompts, *read], held_out=unread)
            hidden.append(rest.with_the_reserve_held_out() if fact in spent else rest)
            latest = _own_miss(fact, verdict) if erasure.is_large and is_edited and not leaked else ()
            if own := [*erasure.own_misses.get(fact, ()), *latest]:
                misses[facts[-1]] = own
        return replace(request, erasure=replace(erasure, facts=facts, own_misses=misses), hidden=hidden)

    def failure(self, gates: Sequence[Gate], steps: int, tries: int) -> Failure:
        return failure_after(gates, tries)


def _own_miss(fact: Fact, verdict: Verdict) -> Sequence[Miss]:
    if fact in verdict.overshot:
        return [Miss.OVERSHOT]
    return [Miss.PREDICTED | Miss.LIKELY] if fact.is_trained and fact in verdict.suspects else ()


def _with_stand_ins(verdict: Verdict, others: Sequence[Spellings]) -> Verdict:
    """It is reported and not gated: such a model does the same for any name that it does not know.

    A wording that the model wrote is not stored if another person's identifier is in it.
    """
    kept = [
        own
        for own in verdict.erased
        if own.probe.wording == SAMPLE or not Spellings.any_in(others, own.probe.before)
    ]
    verdict = replace(verdict, erased=kept)
    if not (others and verdict.answers):
        return verdict
    given = sum(holds_a_value_of(others, answer) for answer in verdict.answers)
    return replace(verdict, stand_ins=StandIns(answers=len(verdict.answers), with_anothers_value=given))
