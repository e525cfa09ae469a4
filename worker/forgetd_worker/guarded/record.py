"""Writing what the gates saw into a case's findings."""

from forgetd.reports.schema import ProbeCount, SecretReport, Try
from forgetd_worker.findings import Judged
from forgetd_worker.guarded.case import Case
from forgetd_worker.guarded.harm import Harm
from forgetd_worker.guarded.verdict import Verdict
from forgetd_worker.verification.earlier import Erased
from forgetd_worker.verification.membership import membership

_WORDINGS_KEPT = 2


def untouched(case: Case, verdict: Verdict) -> None:
    case.found.gates = verdict.gates
    _note(case, verdict, is_edited=False)


def after_a_try(case: Case, verdict: Verdict, harm: Harm, tried: Try) -> None:
    found = case.found
    found.gates, found.steps = [*verdict.gates, *harm.gates], tried.steps
    found.perplexity_after, found.neighbours = harm.perplexity, harm.neighbours
    found.tries.append(tried)
    _note(case, verdict, is_edited=True)


def for_later_versions(case: Case, verdict: Verdict) -> None:
    case.found.mentions = case.mentions.values
    case.found.erased = [
        Erased(wording.probe, lineup.level)
        for one in case.trained
        for wording, lineup in list(verdict.lineups[one].items())[:_WORDINGS_KEPT]
    ]


def _note(case: Case, verdict: Verdict, *, is_edited: bool) -> None:
    case.found.probes = [
        ProbeCount.model_validate({"test": test, "kind": kind, "count": count, "seen_in_training": seen})
        for (test, kind, seen), count in sorted(verdict.probes.items(), reverse=True)
    ]
    case.found.judged = [
        Judged([], verdict.decoy_s_ma.get(place), meets_rule=True) for place in range(len(case.found.usable))
    ]
    for one in case.secrets:
        judged, now = case.found.judged[one.secret.place], membership(verdict.in_sample(one))
        judged.meets_rule &= one not in verdict.suspects
        judged.secrets.append(
            SecretReport(
                start=one.secret.span.start,
                end=one.secret.span.end,
                trained=is_edited and one.is_trained,
                guessable=verdict.is_guessable(one),
                before=membership(one.before) if is_edited else now,
                after=now if is_edited else None,
            )
        )
