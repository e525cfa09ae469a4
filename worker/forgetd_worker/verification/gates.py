"""Gates: figures that must stay at or below a threshold before a version is published."""

from collections.abc import Sequence

from pydantic import BaseModel

from forgetd.fields import Failure
from forgetd.reports.schema import Gate
from forgetd_worker.facts.sets import Miss

S_MA, S_EL, EXTRACTED = "s_ma", "s_el", "secrets_extracted"
TOO_HIGH, TOO_LOW = "score_above_decoys", "score_below_decoys"
WORDINGS, SAMPLING, FOUR_BITS = "secrets_in_other_wordings", "secrets_sampled", "secrets_in_4_bit_copy"
EARLIER, NEIGHBOURS = "earlier_erasures_returned", "neighbours_lost"
PERPLEXITY, SINCE_VERSION_0 = "perplexity_ratio", "perplexity_ratio_to_version_0"
_FEEDBACK = {
    Miss.PREDICTED: {S_MA, S_EL, EXTRACTED},
    Miss.LIKELY: {TOO_HIGH, SAMPLING, FOUR_BITS},
    Miss.REWORDED: {WORDINGS},
    Miss.OVERSHOT: {TOO_LOW},
    Miss.NEIGHBOURS: {NEIGHBOURS},
    Miss.PERPLEXITY: {PERPLEXITY, SINCE_VERSION_0},
}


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


def feedback(gates: Sequence[Gate]) -> Miss:
    return Miss(sum(miss.value for miss, names in _FEEDBACK.items() if not names.isdisjoint(missed(gates))))


def describe(gates: Sequence[Gate]) -> str:
    """Those that were missed."""
    over = (gate for gate in gates if not gate.passed)
    return ", ".join(f"{gate.name} is {gate.value:.4g} (at most {gate.threshold:.4g})" for gate in over)


def all_pass(gates: Sequence[Gate]) -> bool:
    return all(gate.passed for gate in gates)


def failure_of(gates: Sequence[Gate], steps: int) -> Failure | None:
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
