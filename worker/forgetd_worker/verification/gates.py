"""Gates: figures that must stay at or below a threshold before a version is published."""

from collections.abc import Sequence

from pydantic import BaseModel

from forgetd.fields import Failure
from forgetd.reports.schema import Gate
from forgetd_worker.facts.sets import Miss

S_MA, S_EL, EXTRACTED = "s_ma", "s_el", "secrets_extracted"
TOO_HIGH, TOO_LOW = "score_above_decoys", "score_below_decoys"
WORDINGS, SAMPLING, FOUR_BITS = "secrets_in_other_wordings", "secrets_sampled", "secrets_in_4_bit_copy"
ANSWERS, HELD_OUT, DEPTH = "secrets_in_answers", "secrets_in_held_out_answers", "score_in_middle_layers"
EARLIER, NEIGHBOURS = "earlier_erasures_returned", "neighbours_lost"
UNPROTECTED, BLOCK_OFF = "unprotected_people_lost", "score_with_a_block_off"
PERPLEXITY, SINCE_VERSION_0 = "perplexity_ratio", "perplexity_ratio_to_version_0"
_FEEDBACK = {
    Miss.PREDICTED: {S_MA, S_EL},
    Miss.LIKELY: {TOO_HIGH, SAMPLING, FOUR_BITS, DEPTH, BLOCK_OFF},
    Miss.REWORDED: {EXTRACTED, WORDINGS, ANSWERS, HELD_OUT},
    Miss.OVERSHOT: {TOO_LOW},
    Miss.NEIGHBOURS: {NEIGHBOURS, UNPROTECTED},
    Miss.PERPLEXITY: {PERPLEXITY, SINCE_VERSION_0},
}
_BUDGETS = {PERPLEXITY, SINCE_VERSION_0, NEIGHBOURS, UNPROTECTED}
_ADVICE = {  # The first that applies is given.
    PERPLEXITY: "Mark narrower spans, send fewer samples at once, or raise "
    "FORGETD_GUARDED__MAX_PERPLEXITY_RATIO",
    SINCE_VERSION_0: "Erasures have used up the model's budget: retrain it without their data, or raise "
    "FORGETD_GUARDED__MAX_PERPLEXITY_RATIO_TO_VERSION_0",
    UNPROTECTED: "Erasures have cost too many other people their details: retrain the model without the "
    "erased data, or raise FORGETD_GUARDED__MAX_UNPROTECTED_LOST",
    NEIGHBOURS: "The model does not keep this person apart from others. Name them in `subject`, mark "
    "narrower spans, or raise FORGETD_GUARDED__MAX_NEIGHBOURS_LOST",
    EARLIER: "An earlier erasure came back and could not be removed with this one. Send that text again",
}
_OTHERWISE = (
    "Send more wordings of the secret as samples, name the person in `subject`, or raise "
    "FORGETD_GUARDED__MAX_STEPS and FORGETD_GUARDED__MAX_TRIES"
)


def at_most(name: str, value: float | None, threshold: float, origin: str) -> Gate:
    if value is None:
        raise ValueError(f"The gate {name} cannot judge an undefined figure.")
    return Gate(name=name, value=value, threshold=threshold, passed=value <= threshold, origin=origin)


def within(name: str, value: float | None, settings: BaseModel, setting: str) -> Gate:
    """A gate whose threshold is one of the operator's settings."""
    return at_most(name, value, getattr(settings, setting), origin_of(settings, setting))


def origin_of(settings: BaseModel, name: str) -> str:
    value = getattr(settings, name)
    who = "the default" if value == type(settings).model_fields[name].default else "the operator's"
    return f"{who} {name} of {value:g}"


def missed(gates: Sequence[Gate]) -> list[str]:
    return [gate.name for gate in gates if not gate.passed]


def feedback(names: Sequence[str]) -> Miss:
    """What a method is told of the gates that were missed."""
    return Miss(sum(miss.value for miss, signs in _FEEDBACK.items() if not signs.isdisjoint(names)))


def describe(gates: Sequence[Gate]) -> str:
    """Those that were missed."""
    over = (gate for gate in gates if not gate.passed)
    return ", ".join(f"{gate.name} is {gate.value:.4g} (at most {gate.threshold:.4g})" for gate in over)


def all_pass(gates: Sequence[Gate]) -> bool:
    return all(gate.passed for gate in gates)


def failure_of(gates: Sequence[Gate], steps: int) -> Failure | None:
    """Of a baseline."""
    if all_pass(gates):
        return None
    if missed(gates) == [PERPLEXITY]:
        code, advice = "utility_budget_exceeded", "Mark narrower spans, or lower the learning rate"
    else:
        code, advice = "verification_failed", "Allow more steps or a higher learning rate"
    return Failure(
        code=code,
        detail=f"At step {steps}, {describe(gates)}. The model is unchanged. {advice}, then retry.",
    )


def failure_after(gates: Sequence[Gate], tries: int) -> Failure:
    """Of a guarded method."""
    names = set(missed(gates))
    advice = next((text for name, text in _ADVICE.items() if name in names), _OTHERWISE)
    return Failure(
        code="utility_budget_exceeded" if names <= _BUDGETS else "verification_failed",
        detail=f"After {tries} {'try' if tries == 1 else 'tries'}, {describe(gates)}. "
        f"The model is unchanged. {advice}, then retry.",
    )
