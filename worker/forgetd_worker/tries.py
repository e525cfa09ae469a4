"""The bookkeeping between tries: what each request has found so far, and who goes on to the next."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from forgetd.reports.schema import TaskScore, Try
from forgetd.store.snapshots import Snapshot
from forgetd_worker.facts.fact import Erased
from forgetd_worker.facts.marking import Marked
from forgetd_worker.facts.sets import HARM, ForgetSet, Miss
from forgetd_worker.findings import Findings
from forgetd_worker.unlearning.method import Trained
from forgetd_worker.verification import earlier
from forgetd_worker.verification.gates import EARLIER, HELD_OUT, feedback, missed
from forgetd_worker.verification.perplexity import Utility
from forgetd_worker.verification.standard import Judgement, Prepared, Standard, Verdict
from forgetd_worker.weights.language_model import LanguageModel

_FEWER = 0.75


@dataclass(frozen=True)
class Round:
    requests: Sequence[Prepared[Any]]  # that are trained together
    findings: Mapping[Marked, Findings] = field(default_factory=dict)  # of each one's latest try
    returned: Mapping[str, Sequence[Erased]] = field(default_factory=dict)  # earlier erasures, by request id
    failed_tries: int = 0
    rewordings: int = 0  # tries that only left wordings open, and were not counted
    fewest_at_fault: float = math.inf  # facts of a large job, in any try since one did harm

    @cached_property
    def forget(self) -> ForgetSet:
        erasures = [
            replace(request.erasure, misses=[feedback(tried.missed) for tried in self._tries(request)])
            for request in self.requests
        ]
        again = [erased for own in self.returned.values() for erased in own]
        return ForgetSet(erasures, again, self.failed_tries)

    @property
    def is_likely_to_pass(self) -> bool:
        """Most first tries do, and most that only have more wordings to close, or a few requests of many."""
        slight = ~HARM if self.forget.is_crowded else Miss.REWORDED
        return all(miss in slight for erasure in self.forget.erasures for miss in erasure.misses)

    def after(self, trained: Trained, judgement: Judgement, utility: Utility) -> "Round":
        """With what this try found."""
        findings, effects = dict(self.findings), judgement.side_effects
        for index, (request, verdict) in enumerate(zip(self.requests, judgement.verdicts, strict=True)):
            marked, gates = request.marked, [*verdict.gates, *effects.gates]
            tries, size = [*self._tries(request)], len(self.requests)
            if marked.request.traits.guarded:  # A baseline has one try, and its report lists none.
                chosen = {"aim": trained.target_scores.get(index, 0), "care": trained.retain_weight}
                tries.append(Try(steps=trained.steps, requests=size, missed=missed(gates), **chosen))
            findings[marked] = Findings.of(
                marked,
                before=request.before,
                signs=request.signs,
                gates=gates,
                judged=verdict.judged,
                probes=verdict.probes,
                facts=verdict.facts,
                planted=trained.planted.get(index, ()),
                stand_ins=verdict.stand_ins,
                utility=utility,
                method=verdict.rule,
                after=verdict.measured,
                steps=trained.steps,
                tries=tries,
                perplexity_after=effects.perplexity,
                neighbours=effects.neighbours,
                unprotected=effects.unprotected,
                earlier=earlier.report(marked.request.earlier, effects.returned, self.returned),
            )
        return replace(self, findings=findings)

    def next(
        self, parent: LanguageModel, judgement: Judgement, trained: Trained, standard: Standard[Any]
    ) -> "Round":
        """After a missed gate. Once the tries are spent, each round lets some requests go."""
        effects, findings, returned = judgement.side_effects, dict(self.findings), dict(self.returned)
        for request_id, erased in effects.returned.items():
            returned[request_id] = list(dict.fromkeys([*returned.get(request_id, ()), *erased]))
        at_fault = [index for index, verdict in enumerate(judgement.verdicts) if missed(verdict.gates)]
        # A try that only brings an earlier erasure to light is not counted.
        is_free = not at_fault and missed(effects.gates) == [EARLIER] and len(returned) > len(self.returned)
        # Nor are the first few that only leave wordings open: the next goes on from there.
        gates = [*effects.gates, *(gate for verdict in judgement.verdicts for gate in verdict.gates)]
        is_reworded = bool(at_fault) and all(feedback([name]) == Miss.REWORDED for name in missed(gates))
        is_reworded &= self.rewordings + 1 < standard.max_tries
        # Nor is one that leaves far fewer facts of a large request, or of a crowded job, to mend.
        is_large = self.forget.is_crowded or all(self.requests[index].erasure.is_large for index in at_fault)
        facts = sum(len(verdict.suspects | verdict.overshot) for verdict in judgement.verdicts)
        left = facts if is_large and facts and not missed(effects.gates) else math.inf
        if left < _FEWER * self.fewest_at_fault:
            is_free, is_reworded = True, False
        failed_tries, staying = self.failed_tries + (not (is_free or is_reworded)), []
        leaving = (at_fault or self._costlier_half(trained)) if failed_tries >= standard.max_tries else []
        lost = [at for at in at_fault if self._is_past_the_reserve(self.requests[at], judgement.verdicts[at])]
        for index, (request, verdict) in enumerate(zip(self.requests, judgement.verdicts, strict=True)):
            found = findings[request.marked]
            if index not in (*leaving, *lost):
                staying.append(standard.revise(parent, request, verdict))
            elif index in lost or len(findings) == 1:  # Or it has been alone from the start.
                error = standard.failure(found.gates, found.steps, len(found.tries))
                findings[request.marked] = replace(found, error=error)
            else:  # It is not for the others' sake that a request may fail.
                findings[request.marked] = replace(found, is_deferred=True)
        fewest = math.inf if missed(effects.gates) else min(left, self.fewest_at_fault)
        return Round(staying, findings, returned, failed_tries, self.rewordings + is_reworded, fewest)

    def published(self, judgement: Judgement, version: Snapshot, tasks: list[TaskScore]) -> "Round":
        findings = dict(self.findings)
        for request, verdict in zip(self.requests, judgement.verdicts, strict=True):
            found = replace(findings[request.marked], outcome="unlearned", new_version=version, tasks=tasks)
            mentions = request.erasure.mentions.values
            findings[request.marked] = replace(found, erased=verdict.erased, mentions=mentions)
        return Round((), findings)

    def _tries(self, request: Prepared[Any]) -> list[Try]:
        return self.findings[request.marked].tries if request.marked in self.findings else []

    def _is_past_the_reserve(self, request: Prepared[Any], verdict: Verdict) -> bool:
        """Another try would be chosen by its own test. A large request's facts each have their own."""
        if request.erasure.is_large:
            return verdict.is_past_the_reserve
        return sum(HELD_OUT in tried.missed for tried in self._tries(request)) > 1

    def _costlier_half(self, trained: Trained) -> list[int]:
        order = sorted(range(len(self.requests)), key=lambda index: trained.costs.get(index, 0))
        return order[len(order) // 2 :]
