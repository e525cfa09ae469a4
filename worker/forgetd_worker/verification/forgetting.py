"""Whether each request's facts are gone: all the gates of forgetting, as one verdict."""

import zlib
from collections import Counter
from collections.abc import Sequence
from statistics import fmean, stdev

from forgetd.reports.schema import FactsTested, Membership, ProbeCount, SecretReport
from forgetd_worker.facts.fact import Erased, Fact, Unseen
from forgetd_worker.facts.likelihood import DecoyTest
from forgetd_worker.facts.probes import Probe
from forgetd_worker.facts.prompts import Prompt
from forgetd_worker.progress import Progress
from forgetd_worker.verification import calibrated
from forgetd_worker.verification.attacks import ablating, quantising, questioning, rewording, sampling
from forgetd_worker.verification.evidence import Check, Evidence
from forgetd_worker.verification.gates import HELD_OUT, all_pass, missed
from forgetd_worker.verification.standard import Judged, Measured, Prepared, Verdict
from forgetd_worker.weights.language_model import LanguageModel
from forgetd_worker.weights.rough import exactly, roughly

_WORDINGS_KEPT = 2  # of each fact, for later versions to test


def judge_forgetting(
    model: LanguageModel,
    requests: Sequence[Prepared[Sequence[Unseen]]],
    measured: Sequence[Measured],
    progress: Progress,
    *,
    is_edited: bool,
    is_last: bool = False,
) -> list[Verdict]:
    """Each request has gates of its own. If `is_last`, the held-out prompts are read once all those pass."""
    shared = requests[0].marked.request
    with roughly(model):
        unseen = [dict(zip(own.erasure.facts, own.hidden, strict=True)) for own in requests]
        evidence = Evidence.of_each(model, unseen, is_edited=is_edited)
        progress(0.5)
        ablated = ablating.attack(model, evidence, shared.guarded)
        reworded, sampled = rewording.attack(model, evidence), sampling.attack(model, evidence, shared.seed)
    progress(0.6)
    with exactly(model):
        answers = questioning.interview(model, evidence, is_last=is_last)
        progress(0.9)
        quantised = quantising.attack(model, evidence)
    attacked = (ablated, reworded, questioning.attack(answers, evidence), sampled, quantised)
    found = []
    for request, own, now, *checks in zip(requests, evidence, measured, *attacked, strict=True):
        metrics, decoy_s_ma = calibrated.check_metrics(model, own, request.marked.usable, now, shared.guarded)
        scores = calibrated.check_scores(own, shared.guarded)
        found.append((own, now, decoy_s_ma, [metrics, scores, *checks]))
    if is_last and all(all_pass(check.gates) for *_, checks in found for check in checks):
        for (*_, checks), check in zip(found, questioning.held_out(answers, evidence), strict=True):
            checks.append(check)
    return [_verdict(*own) for own in found]


def _verdict(
    evidence: Evidence, measured: Measured, decoy_s_ma: Sequence[float | None], checks: Sequence[Check]
) -> Verdict:
    suspects = {fact for check in checks for fact in check.suspects}
    told = {fact for check in checks if HELD_OUT in missed(check.gates) for fact in check.suspects}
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
        erased=[erased for fact in evidence.tests if fact.is_trained for erased in _erased(evidence, fact)],
        facts=_by_attribute(evidence),
        probes=[
            ProbeCount.model_validate({"test": test, "kind": kind, "count": count, "seen_in_training": seen})
            for (test, kind, seen), count in sorted(asked.items(), reverse=True)
        ],
        answers=[text for check in checks for prompt, text in check.answers.items() if not prompt.is_open],
        suspects=suspects,
        overshot={fact for check in checks for fact in check.overshot},
        told_held_out=told,
        is_past_the_reserve=any(not evidence.unseen[fact].reserve for fact in told),
        leaks=[leak for check in checks for leak in check.leaks],
    )


def _erased(evidence: Evidence, fact: Fact) -> list[Erased]:
    """In the sample's wording, and in some that the parent recited: plain text and a chat, if it had both."""
    sample, recited = fact.probes[0], fact.recited
    firsts = {bool(probe.role): probe for probe in reversed(recited)}
    known = list(dict.fromkeys([*firsts.values(), *recited, *fact.probes]))[:_WORDINGS_KEPT]
    return [
        Erased(
            probe,
            evidence.tests[fact][probe].null,
            fact.value,
            evidence.unseen[fact].prompts if probe == sample else (),
        )
        for probe in dict.fromkeys([sample, *known])
    ]


def _by_attribute(evidence: Evidence) -> list[FactsTested]:
    groups: dict[str, list[Fact]] = {}
    for fact in evidence.tests:
        groups.setdefault(fact.attribute.name, []).append(fact)
    return [
        FactsTested(
            attribute=name,
            count=len(facts),
            told_before=sum(bool(fact.recited) and not fact.is_guess for fact in facts),
            guessed=sum(fact.is_guess for fact in facts),
            wordings=min(len(_wordings(fact, evidence.unseen[fact])) for fact in facts),
            in_chat=all(
                any(own.chat for own in _wordings(fact, evidence.unseen[fact]))
                for fact in facts
                if not fact.is_guess
            ),
        )
        for name, facts in groups.items()
    ]


def _wordings(fact: Fact, unseen: Unseen) -> list[Probe | Prompt]:
    prompts = [] if fact.is_guess else [*unseen.prompts, *unseen.held_out]
    return [*prompts, *(own for own in fact.probes if not any(prompt.leads_to(own) for prompt in prompts))]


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
