"""What every method is."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from forgetd_worker.facts.sets import ForgetSet, RetainSet
from forgetd_worker.progress import Progress
from forgetd_worker.weights.delta import Delta
from forgetd_worker.weights.language_model import LanguageModel


@dataclass(frozen=True)
class Tuning:
    """What a method that adapts between tries chose for this one."""

    target_scores: Sequence[float]  # for each erasure, in deviations from its decoys' mean
    retain_weight: float


@dataclass(frozen=True)
class Trained:
    delta: Delta
    steps: int
    tuning: Tuning | None = None
    costs: Mapping[int, float] = field(default_factory=dict)  # of each erasure's part of the delta


class Method(Protocol):
    """It is made for one job, from the operator's settings and the seed, and asked once for each try."""

    def unlearn(
        self, model: LanguageModel, forget: ForgetSet, retain: RetainSet, progress: Progress
    ) -> Trained:
        """`model` is the parent, and is left as it was."""
