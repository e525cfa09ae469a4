"""The default standard: every fact beside its decoys and under attack, tight budgets, and several tries."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from forgetd.fields import Failure
from forgetd.reports.schema import Gate
from forgetd_worker.annotation.annotator import Annotator
from forgetd_worker.facts.derivation import derive
from forgetd_worker.facts.fact import Unseen
from forgetd_worker.facts.marking import Marked
from forgetd_worker.facts.retain.cache import RetainCache
from forgetd_worker.facts.retain.statistics import statistics_of
from forgetd_worker.facts.sets import ForgetSet
from forgetd_worker.progress import Progress
from forgetd_worker.request import Request
from forgetd_worker.verification.forgetting import judge_forgetting
from forgetd_worker.verification.gates import (
    EARLIER,
    NEIGHBOURS,
    PERPLEXITY,
    SINCE_VERSION_0,
    all_pass,
    describe,
    missed,
)
from forgetd_worker.verification.measure import Measurement, measure_each
from forgetd_worker.verification.perplexity import Utility
from forgetd_worker.verification.side_effects import measure_side_effects
from forgetd_worker.verification.standard import Judgement, Prepared, Verdict
from forgetd_worker.weights.delta import Delta
from forgetd_worker.weights.language_model import LanguageModel
from forgetd_worker.weights.workspace import Workspace

WithFacts = Prepared[Sequence[Unseen]]  # one for each fact

_BUDGETS = {PERPLEXITY, SINCE_VERSION_0, NEIGHBOURS}
_ADVICE = {  # The first that applies is given.
    PERPLEXITY: "Mark narrower spans, send fewer samples at once, or raise "
    "FORGETD_GUARDED__MAX_PERPLEXITY_RATIO",
    SINCE_VERSION_0: "Erasures have used up the model's budget: retrain it without their data, or raise "
    "FORGETD_GUARDED__MAX_PERPLEXITY_RATIO_TO_VERSION_0",
    NEIGHBOURS: "The model does not keep this person apart from others. Name them in `subject`, mark "
    "narrower spans, or raise FORGETD_GUARDED__MAX_NEIGHBOURS_LOST",
    EARLIER: "An earlier erasure came back and could not be removed with this one. Send that text again",
}
_OTHERWISE = (
    "Send more wordings of the secret as samples, name the person in `subject`, or raise "
    "FORGETD_GUARDED__MAX_STEPS and FORGETD_GUARDED__MAX_TRIES"
)


@dataclass(frozen=True)
class GuardedStandard:
    shared: Request
    weights: Workspace
    annotator: Annotator
    cache: RetainCache

    @property
    def max_tries(self) -> int:
        return self.shared.guarded.max_tries

    def prepare(
        self, marked: Marked, before: Sequence[Measurement], progress: Progress
    ) -> WithFacts | Verdict:
        """The gates that a new version would have to pass decide it, unless a fact is simply extracted."""
        shared, cache = self.shared, self.cache
        cache.statistics = cache.statistics or statistics_of(
            self.weights, shared.texts.general, shared.seed, progress
        )
        cache.forget(shared.everyone_erased)  # Another worker may have erased someone.
        progress(0)
        parent = self.weights.head_model()
        request: WithFacts = Prepared(marked, before, *derive(marked, parent, self.annotator, cache))
        if any(fact.before.secret.is_extracted for fact in request.erasure.facts):
            return request
        (verdict,) = judge_forgetting(parent, [request], [before], progress.part(0.8, 1), is_edited=False)
        return verdict if all_pass(verdict.gates) else self.revise(parent, request, verdict)

    def judge(
        self,
        model: LanguageModel,
        requests: Sequence[WithFacts],
        delta: Delta,
        utility: Utility,
        progress: Progress,
    ) -> Judgement:
        measured = measure_each(
            model, [request.marked.usable for request in requests], progress.part(0, 0.15)
        )
        verdicts = judge_forgetting(model, requests, measured, progress.part(0.15, 0.6), is_edited=True)
        progress(0.6)
        others = self.cache.neighbourhood.apart_from(
            ForgetSet([request.erasure for request in requests]).mentions
        )
        return Judgement(
            verdicts,
            measure_side_effects(model, delta, self.shared, utility, others, len(requests)),
        )

    def revise(self, parent: LanguageModel, request: WithFacts, verdict: Verdict) -> WithFacts:
        """Train on what the gates found. A wording that leaked no longer counts as unseen."""
        facts, hidden = [], []
        for fact, unseen in zip(request.erasure.facts, request.hidden, strict=True):
            leaked = [probe for other, probe in verdict.leaks if other is fact]
            is_trained = fact.is_trained or fact in verdict.suspects
            facts.append(
                replace(fact, probes=[*fact.probes, *leaked], is_trained=is_trained).scored_on(parent)
            )
            hidden.append(replace(unseen, probes=[probe for probe in unseen.probes if probe not in leaked]))
        return replace(request, erasure=replace(request.erasure, facts=facts), hidden=hidden)

    def failure(self, gates: Sequence[Gate], steps: int, tries: int) -> Failure:
        names = set(missed(gates))
        advice = next((text for name, text in _ADVICE.items() if name in names), _OTHERWISE)
        return Failure(
            code="utility_budget_exceeded" if names <= _BUDGETS else "verification_failed",
            detail=f"After {tries} {'try' if tries == 1 else 'tries'}, {describe(gates)}. "
            f"The model is unchanged. {advice}, then retry.",
        )
