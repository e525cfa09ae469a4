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
from forgetd_worker.progress import Progress
from forgetd_worker.request import Request
from forgetd_worker.verification.forgetting import judge_forgetting
from forgetd_worker.verification.gates import all_pass, failure_after
from forgetd_worker.verification.measure import measure_each
from forgetd_worker.verification.side_effects import measure_side_effects
from forgetd_worker.verification.standard import Judgement, Measured, Prepared, Trial, Verdict
from forgetd_worker.weights.language_model import LanguageModel
from forgetd_worker.weights.workspace import Workspace

WithFacts = Prepared[Sequence[Unseen]]  # one for each fact


@dataclass(frozen=True)
class GuardedStandard:
    shared: Request
    weights: Workspace
    annotator: Annotator
    cache: RetainCache

    @property
    def max_tries(self) -> int:
        return self.shared.guarded.max_tries

    def prepare(self, marked: Marked, before: Measured, progress: Progress) -> WithFacts | Verdict:
        """The gates that a new version would have to pass decide it, unless a fact is simply extracted."""
        shared, cache = self.shared, self.cache
        if not cache.statistics:
            cache.statistics = statistics_of(self.weights, shared.texts.general, shared.seed, progress)
        cache.forget(shared.everyone_erased)  # Another worker may have erased someone.
        progress(0)
        parent = self.weights.head_model()
        erasure, unseen = derive(marked, parent, self.annotator, cache, progress.part(0, 0.8))
        request: WithFacts = Prepared(marked, before, erasure, unseen)
        if any(fact.before.secret.is_extracted for fact in erasure.facts):
            return request
        (verdict,) = judge_forgetting(parent, [request], [before], progress.part(0.8, 1), is_edited=False)
        return verdict if all_pass(verdict.gates) else self.revise(parent, request, verdict)

    def judge(self, model: LanguageModel, trial: Trial[Sequence[Unseen]], progress: Progress) -> Judgement:
        samples = [request.marked.usable for request in trial.requests]
        after = measure_each(model, samples, progress.part(0, 0.15))
        verdicts = judge_forgetting(model, trial.requests, after, progress.part(0.15, 0.6), is_edited=True)
        return Judgement(verdicts, measure_side_effects(model, trial, self.shared))

    def revise(self, parent: LanguageModel, request: WithFacts, verdict: Verdict) -> WithFacts:
        """Train on what the gates found. A wording that leaked no longer counts as unseen."""
        facts, hidden = [], []
        for fact, unseen in zip(request.erasure.facts, request.hidden, strict=True):
            leaked = [probe for probe in unseen.probes if (fact, probe) in verdict.leaks]
            probes, is_trained = [*fact.probes, *leaked], fact.is_trained or fact in verdict.suspects
            facts.append(replace(fact, probes=probes, is_trained=is_trained).scored_on(parent))
            hidden.append(replace(unseen, probes=[probe for probe in unseen.probes if probe not in leaked]))
        return replace(request, erasure=replace(request.erasure, facts=facts), hidden=hidden)

    def failure(self, gates: Sequence[Gate], steps: int, tries: int) -> Failure:
        return failure_after(gates, tries)
