"""What every method is."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from forgetd_worker.facts.sets import ForgetSet, RetainSet
from forgetd_worker.progress import Progress
from forgetd_worker.weights.delta import Delta
from forgetd_worker.weights.language_model import LanguageModel


@dataclass(frozen=True)
class Trained:
    delta: Delta
    steps: int
    # What a method that adapts between tries chose, and what it found. The keys are the erasures' places.
    target_scores: Mapping[int, float] = field(default_factory=dict)  # in deviations from the decoys' mean
    retain_weight: float = 1.0
    costs: Mapping[int, float] = field(default_factory=dict)
    planted: Mapping[int, Sequence[str]] = field(default_factory=dict)  # decoys in the secrets' places


class Method(Protocol):
    """It is made for one job, from the operator's settings and the seed, and asked once for each try."""

    def unlearn(
        self, model: LanguageModel, forget: ForgetSet, retain: RetainSet, progress: Progress
    ) -> Trained:
        """`model` is the parent, and is left as it was."""
