"""Whether each request's facts are gone: all the gates of forgetting, as one verdict."""

import zlib
from collections import Counter
from collections.abc import Sequence
from statistics import fmean, stdev

from forgetd.reports.schema import Membership, ProbeCount, SecretReport
from forgetd_worker.facts.fact import Erased, Fact, Unseen
from forgetd_worker.facts.likelihood import DecoyTest
from forgetd_worker.progress import Progress
from forgetd_worker.verification import attacks, calibrated
from forgetd_worker.verification.evidence import Check, Evidence
from forgetd_worker.verification.standard import Judged, Measured, Prepared, Verdict
from forgetd_worker.weights.language_model import LanguageModel

_WORDINGS_KEPT = 2  # of each fact, for later versions to test


def judge_forgetting(
    model: LanguageModel,
    requests: Sequence[Prepared[Sequence[Unseen]]],
    measured: Sequence[Measured],
    progress: Progress,
    *,
    is_edited: bool,
) -> list[Verdict]:
    """Each request has gates of its own. They only share their batches."""
    shared = requests[0].marked.request
    evidence = [
        Evidence.of(model, dict(zip(request.erasure.facts, request.hidden, strict=True)), is_edited=is_edited)
        for request, _ in progress.part(0, 0.6).each(requests)
    ]
    attacked = [attack(model, evidence, shared.seed) for attack, _ in progress.part(0.6, 1).each(attacks.ALL)]
    verdicts = []
    for request, own, now, *checks in zip(requests, evidence, measured, *attacked, strict=True):
        metrics, decoy_s_ma = calibrated.check_metrics(model, own, request.marked.usable, now, shared.guarded)
        scores = calibrated.check_scores(own, shared.guarded)
        verdicts.append(_verdict(own, now, decoy_s_ma, [metrics, scores, *checks]))
    return verdicts


def _verdict(
    evidence: Evidence, measured: Measured, decoy_s_ma: Sequence[float | None], checks: Sequence[Check]
) -> Verdict:
    suspects = {fact for check in checks for fact in check.suspects}
    asked = sum((check.asked for check in checks), Counter[tuple[str, str, bool]]())
    judged = [
        Judged(
            secrets=[_secret_report(evidence, fact) for fact in facts],
            decoy_s_ma=level,
            meets_rule=suspects.isdisjoint(facts),
            was_known=any(map(evidence.was_trained, facts)),
        )
        for facts, level in zip(evidence.by_sample(len(measured)), decoy_s_ma, strict=True)
    ]
    return Verdict(
        gates=[gate for check in checks for gate in check.gates],
        measured=measured,
        judged=judged,
        erased=[
            Erased(probe, tests[probe].null)
            for fact, tests in evidence.tests.items()
            if fact.is_trained
            for probe in fact.probes[:_WORDINGS_KEPT]
        ],
        probes=[
            ProbeCount.model_validate({"test": test, "kind": kind, "count": count, "seen_in_training": seen})
            for (test, kind, seen), count in sorted(asked.items(), reverse=True)
        ],
        suspects=suspects,
        leaks={leak for check in checks for leak in check.leaks},
    )


def _secret_report(evidence: Evidence, fact: Fact) -> SecretReport:
    now = membership(evidence.in_sample(fact))
    return SecretReport(
        start=fact.span.start,
        end=fact.span.end,
        trained=evidence.was_trained(fact),
        guessable=evidence.is_guessable(fact),
        before=membership(fact.before) if evidence.is_edited else now,
        after=now if evidence.is_edited else None,
    )


def membership(test: DecoyTest) -> Membership:
    """The usual membership inference scores, each against the decoys."""
    scored, sizes = test.likelihoods, [len(zlib.compress(value.encode())) for value in test.values]
    return Membership(
        decoys=len(test.decoys),
        score=test.score,
        loss=_deviations([value.log_prob / value.tokens for value in scored]),
        zlib=_deviations([value.log_prob / size for value, size in zip(scored, sizes, strict=True)]),
        min_k_pp=_deviations([value.min_k for value in scored]),
    )


def _deviations(values: Sequence[float]) -> float | None:
    secret, *decoys = values
    return (secret - fmean(decoys)) / spread if (spread := stdev(decoys)) > 1e-6 else None
