"""What a change to a projection costs: how far it moves general text and neighbours."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from forgetd.errors import JobError
from forgetd_worker.facts.retain.neighbours import Neighbour, add_gradients
from forgetd_worker.facts.retain.statistics import Statistics
from forgetd_worker.unlearning.guarded.constants import CONSTANTS
from forgetd_worker.weights.moments import Inverse, Moment, Moments

_BARELY = 1e-3  # of damping, for a moment that has had its share


@dataclass(frozen=True)
class Metric:
    """For one projection, the inverses of the two factors."""

    inputs: Inverse
    outputs: Inverse


def metrics(
    statistics: Statistics,
    add_others: Callable[[Moments], None] | None = None,
    others: Sequence[Neighbour] = (),
) -> dict[str, Metric]:
    """`add_others` adds to some projections' inputs of general text, and `others` to their outputs."""
    found = {}
    for name, general in statistics.inputs.items():
        kept, outputs = general.copy(), statistics.outputs[name].copy()
        add_gradients(outputs, name, others, CONSTANTS.on_outputs * (usual := outputs.mean_diagonal()))
        if add_others:
            add_others({name: kept})
        found[name] = Metric(
            _inverse(kept, CONSTANTS.damping * general.mean_diagonal()),
            _inverse(outputs, CONSTANTS.damping * usual),
        )
    return found


@contextmanager
def sparing_more(metrics: dict[str, Metric]) -> Iterator[Moments]:
    """What is added to the inputs' moments meanwhile joins the metrics. Only one of the two is held."""
    outputs = {name: metric.outputs for name, metric in metrics.items()}
    moments = {name: metrics.pop(name).inputs.moment() for name in outputs}
    yield moments
    for name, own in outputs.items():
        moment = moments.pop(name)
        metrics[name] = Metric(_inverse(moment, _BARELY * moment.mean_diagonal()), own)


def _inverse(moment: Moment, damping: float) -> Inverse:
    """Rounding can leave it short of positive definite, which more damping mends."""
    for power in range(4):
        if inverse := moment.inverse((damping + 1e-20) * 10**power):
            return inverse
    raise JobError(
        "numerical_failure",
        "The model's activations overflow. Register it in bfloat16 or float32, and retry.",
    )
