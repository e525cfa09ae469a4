"""What goes into the pipeline, and what comes out."""

from dataclasses import dataclass, field

from forgetd.fields import Failure
from forgetd.models.schemas import HeldOut
from forgetd.models.store import Snapshot
from forgetd.reports.schema import Gate, Outcome
from forgetd.requests.samples import RequestText
from forgetd.settings import BaselineSettings
from forgetd.spans import Marks
from forgetd_worker.annotation.annotator import Annotated
from forgetd_worker.text.encoding import Sample
from forgetd_worker.unlearning.methods import Method
from forgetd_worker.verification.measure import Measurement
from forgetd_worker.verification.perplexity import Utility


@dataclass(frozen=True)
class Task:
    text: RequestText
    held_out: HeldOut
    head_version: int
    method: str = "seul"
    annotation: str = "auto"
    dry_run: bool = False
    check_scope: bool = False
    hold_for_review: bool = False
    reviewed: Marks | None = None  # Spans that a person has seen are used as they are.
    settings: BaselineSettings = field(default_factory=BaselineSettings)
    seed: int = 0


@dataclass
class Findings:
    """Filled in as the pipeline goes. `before` and `after` have an entry for each usable sample."""

    samples: list[Sample]  # with their secrets only
    marks: Annotated  # the spans of both roles
    skipped: dict[int, Failure]
    restatements: dict[int, Sample]
    outcome: Outcome = "failed"
    error: Failure | None = None
    before: list[Measurement] = field(default_factory=list)
    after: list[Measurement] = field(default_factory=list)
    method: Method | None = None
    steps: int = 0
    gates: list[Gate] = field(default_factory=list)
    utility: Utility | None = None
    perplexity_after: float | None = None
    new_version: Snapshot | None = None

    @property
    def usable(self) -> list[Sample]:
        """What is trained on and gated: the samples that were not skipped, then the restatements."""
        kept = [sample for index, sample in enumerate(self.samples) if index not in self.skipped]
        return [*kept, *self.restatements.values()]

    def ending(self, outcome: Outcome, error: Failure | None = None) -> "Findings":
        self.outcome, self.error = outcome, error
        return self
