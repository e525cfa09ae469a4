"""The papers' standard: a stopping rule on a request's means, a loose perplexity budget, and one try."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from forgetd.fields import Failure
from forgetd.reports.schema import Gate
from forgetd_worker.facts.marking import Marked
from forgetd_worker.facts.retain.cache import RetainCache
from forgetd_worker.facts.sets import Erasure, ForgetSet, RetainSet
from forgetd_worker.progress import Progress
from forgetd_worker.request import Request
from forgetd_worker.text.mentions import mentions_of
from forgetd_worker.verification import earlier
from forgetd_worker.verification.gates import all_pass, failure_of
from forgetd_worker.verification.measure import measure_all
from forgetd_worker.verification.perplexity import KnownLosses, losses, measure_utility, pooled
from forgetd_worker.verification.rules import Rule, SpanRule, StoppingRule, perplexity_gate, rule_for
from forgetd_worker.verification.standard import (
    Judged,
    Judgement,
    Measured,
    Prepared,
    SideEffects,
    Trial,
    Verdict,
)
from forgetd_worker.weights.language_model import LanguageModel
from forgetd_worker.weights.workspace import Workspace


@dataclass(frozen=True)
class BaselineStandard:
    shared: Request
    weights: Workspace
    known: KnownLosses
    cache: RetainCache
    max_tries: int = 1

    def expect(self, requests: Sequence[Marked]) -> None:
        """There is only ever one."""

    def prepare(self, marked: Marked, before: Measured, progress: Progress) -> Prepared[Rule] | Verdict:
        request, samples = marked.request, marked.usable
        mentions = mentions_of(samples, request.text.subject_identifiers)
        rule = rule_for(request.method, self.weights.head_model(), samples, request.settings, request.seed)
        if all_pass(rule.gates(before)):
            utility = measure_utility(request, self.weights, mentions, self.known)
            return replace(_verdict(rule, before, before), utility=utility)
        may_stop = StoppingRule(rule, samples, before).passes
        return Prepared(marked, before, Erasure(samples, mentions, may_stop=may_stop), rule)

    def retain_set(self, parent: LanguageModel, forget: ForgetSet) -> RetainSet:
        return RetainSet.apart_from(forget.mentions, self.shared, self.cache)

    def judge(self, model: LanguageModel, trial: Trial[Rule], progress: Progress) -> Judgement:
        """Earlier erasures that have come back are reported, but fail nothing."""
        (request,) = trial.requests
        samples, utility = request.marked.usable, trial.utility
        verdict = _verdict(request.hidden, request.before, measure_all(model, samples, progress.part(0, 0.9)))
        after = pooled(own := losses(model, utility.rows), utility.rows)
        gate = perplexity_gate(utility.before, after, self.shared.settings)
        effects = SideEffects([gate], own, after, earlier.returned(model, self.shared))
        return Judgement([replace(verdict, erased=earlier.secrets_in(model, samples))], effects)

    def revise(self, parent: LanguageModel, request: Prepared[Rule], verdict: Verdict) -> Prepared[Rule]:
        return request

    def failure(self, gates: Sequence[Gate], steps: int, tries: int) -> Failure:
        failure = failure_of(gates, steps)
        assert failure is not None
        return failure


def _verdict(rule: Rule, before: Measured, now: Measured) -> Verdict:
    judged = []
    for place, (old, new) in enumerate(zip(before, now, strict=True)):
        alone = rule.alone(place)
        level = alone.decoy_s_ma[0] if isinstance(alone, SpanRule) else None
        judged.append(Judged([], level, all_pass(alone.gates([new])), not all_pass(alone.gates([old]))))
    return Verdict(rule.gates(now), now, judged, rule=rule)
