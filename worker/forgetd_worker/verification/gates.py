"""Gates: figures that must stay at or below a threshold before a version is published."""

from collections.abc import Sequence

from pydantic import BaseModel

from forgetd.fields import Failure
from forgetd.reports.schema import Gate

PERPLEXITY = "perplexity_ratio"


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


def describe(missed: Sequence[Gate]) -> str:
    return ", ".join(f"{gate.name} is {gate.value:.4g} (at most {gate.threshold:.4g})" for gate in missed)


def all_pass(gates: Sequence[Gate]) -> bool:
    return all(gate.passed for gate in gates)


def failure_of(gates: Sequence[Gate], steps: int) -> Failure | None:
    missed = [gate for gate in gates if not gate.passed]
    if not missed:
        return None
    if [gate.name for gate in missed] == [PERPLEXITY]:
        code, advice = "utility_budget_exceeded", "Mark narrower spans, or lower the learning rate"
    else:
        code, advice = "verification_failed", "Allow more steps or a higher learning rate"
    return Failure(
        code=code,
        detail=f"At step {steps}, {describe(missed)}. The model is unchanged. {advice}, then retry.",
    )
