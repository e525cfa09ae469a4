"""After a missed gate: what to try next, and what to tell the operator when nothing is left to try."""

from collections.abc import Collection, Sequence

from forgetd.fields import Failure
from forgetd.reports.schema import Gate
from forgetd_worker.guarded.case import Case
from forgetd_worker.guarded.harm import EARLIER, NEIGHBOURS, SINCE_VERSION_0
from forgetd_worker.guarded.verdict import EXTRACTED, S_EL, S_MA, TOO_LOW, WORDINGS, Verdict
from forgetd_worker.verification.gates import PERPLEXITY, describe

_AIM_STEP, _FARTHEST_AIM, _CARE_STEP = 0.75, 1.5, 6.0
_HARM = {PERPLEXITY, SINCE_VERSION_0, NEIGHBOURS}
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


def take_suspects(case: Case, verdict: Verdict) -> None:
    """Train on what the gates found. A wording that leaked no longer counts as unseen."""
    for one in verdict.suspects:
        one.is_trained = True
    for one, wording in verdict.leaks:
        one.unseen.remove(wording)
        one.wordings.append(wording)


def adapt(case: Case, verdict: Verdict, harm_missed: Collection[str]) -> None:
    take_suspects(case, verdict)
    missed = set(verdict.missed)
    case.misses += bool(missed)
    case.firm |= bool(missed & {S_MA, S_EL, EXTRACTED})
    if TOO_LOW in missed or (not missed and _HARM.intersection(harm_missed)):
        case.aim = min(case.aim + _AIM_STEP, _FARTHEST_AIM)
    elif missed - {WORDINGS}:
        case.aim = max(case.aim - _AIM_STEP, -_FARTHEST_AIM)


def next_care(care: float, harm_missed: Collection[str]) -> float:
    """Care for the neighbours is paid for by general text."""
    if NEIGHBOURS in harm_missed:
        return care * _CARE_STEP
    return care / _CARE_STEP if _HARM.intersection(harm_missed) else care


def failure(gates: Sequence[Gate], tries: int) -> Failure:
    missed = [gate for gate in gates if not gate.passed]
    names = {gate.name for gate in missed}
    advice = next((text for name, text in _ADVICE.items() if name in names), _OTHERWISE)
    return Failure(
        code="utility_budget_exceeded" if names <= _HARM else "verification_failed",
        detail=f"After {tries} {'try' if tries == 1 else 'tries'}, {describe(missed)}. "
        f"The model is unchanged. {advice}, then retry.",
    )
