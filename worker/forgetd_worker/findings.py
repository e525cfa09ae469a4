"""What goes into the pipeline, and what comes out."""

from dataclasses import dataclass, field

from forgetd.fields import Failure
from forgetd.models.schemas import HeldOut, ModelTexts
from forgetd.reports.schema import (
    EarlierErasures,
    Gate,
    Neighbours,
    Outcome,
    ProbeCount,
    SecretReport,
    TaskScore,
    Try,
)
from forgetd.requests.samples import RequestText
from forgetd.settings import BaselineSettings, GuardedSettings
from forgetd.spans import Marks
from forgetd.store.snapshots import Snapshot
from forgetd.tasks.schemas import Tasks
from forgetd_worker.annotation.annotator import Annotated
from forgetd_worker.text.encoding import Sample
from forgetd_worker.text.mentions import Mentions
from forgetd_worker.unlearning.methods import Method
from forgetd_worker.verification.earlier import Earlier, Erased
from forgetd_worker.verification.measure import Measurement
from forgetd_worker.verification.perplexity import Utility


@dataclass(frozen=True)
class Task:
    text: RequestText
    held_out: HeldOut
    head_version: int
    texts: ModelTexts = field(default_factory=lambda: ModelTexts(general=[], retain=[]))
    evaluations: Tasks = field(default_factory=Tasks)
    earlier: Earlier = field(default_factory=Earlier)
    everyone_erased: Mentions = field(default_factory=lambda: Mentions(()))
    method: str = "seul_guarded"
    annotation: str = "auto"
    dry_run: bool = False
    check_scope: bool = False
    hold_for_review: bool = False
    reviewed: Marks | None = None  # Spans that a person or an earlier run has seen are used as they are.
    settings: BaselineSettings = field(default_factory=BaselineSettings)
    guarded: GuardedSettings = field(default_factory=GuardedSettings)
    seed: int = 0


@dataclass
class Judged:
    """What the gates of `seul_guarded` saw in one sample."""

    secrets: list[SecretReport]
    decoy_s_ma: float | None
    meets_rule: bool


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
    tasks: list[TaskScore] = field(default_factory=list)
    earlier: EarlierErasures | None = None
    new_version: Snapshot | None = None
    erased: list[Erased] = field(default_factory=list)  # for later versions to test
    mentions: list[str] = field(default_factory=list)
    # The rest is filled by `seul_guarded` alone.
    judged: list[Judged] = field(default_factory=list)  # for each usable sample
    tries: list[Try] = field(default_factory=list)
    probes: list[ProbeCount] = field(default_factory=list)
    neighbours: Neighbours | None = None
    is_deferred: bool = False  # It cannot share this version, and has no outcome yet.

    @property
    def usable(self) -> list[Sample]:
        """What is trained on and gated: the samples that were not skipped, then the restatements."""
        kept = [sample for index, sample in enumerate(self.samples) if index not in self.skipped]
        return [*kept, *self.restatements.values()]

    def ending(self, outcome: Outcome, error: Failure | None = None) -> "Findings":
        self.outcome, self.error = outcome, error
        return self
