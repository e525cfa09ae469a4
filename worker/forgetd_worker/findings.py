"""What comes out of the pipeline."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Self

from forgetd.fields import Failure
from forgetd.reports.schema import (
    Control,
    EarlierErasures,
    FactsTested,
    Gate,
    Neighbours,
    Outcome,
    ProbeCount,
    StandIns,
    TaskScore,
    Try,
    Unprotected,
)
from forgetd.requests.findings import StoredFindings
from forgetd.store.snapshots import Snapshot
from forgetd_worker.facts.fact import Erased
from forgetd_worker.facts.marking import Marked
from forgetd_worker.verification.measure import Measurement
from forgetd_worker.verification.perplexity import Utility
from forgetd_worker.verification.rules import Rule
from forgetd_worker.verification.standard import Judged, Verdict


@dataclass(frozen=True, kw_only=True, eq=False)
class Findings(Marked):
    """How a request ended. `before`, `after` and `judged` have an entry for each usable sample."""

    outcome: Outcome = "failed"
    error: Failure | None = None
    is_held: bool = False  # It waits for a reviewer, and has no outcome yet.
    is_deferred: bool = False  # It cannot share this version, and has no outcome yet.
    before: Sequence[Measurement] = ()
    discovered: StoredFindings | None = None  # what a search that ended the request found
    # Once it has been judged:
    gates: list[Gate] = field(default_factory=list)
    judged: Sequence[Judged] = ()
    probes: list[ProbeCount] = field(default_factory=list)
    facts: list[FactsTested] = field(default_factory=list)
    control: Control | None = None
    utility: Utility | None = None
    method: Rule | None = None  # the stopping rule of a baseline
    # Once it has been trained on:
    signs: Sequence[Gate] = ()  # the gates of a parent that recited nothing
    after: Sequence[Measurement] = ()
    steps: int = 0
    tries: list[Try] = field(default_factory=list)
    perplexity_after: float | None = None
    neighbours: Neighbours | None = None
    unprotected: Unprotected | None = None
    planted: Sequence[str] = ()  # the decoys that training put in its secrets' places
    stand_ins: StandIns | None = None
    earlier: EarlierErasures | None = None
    # Once a version has been published:
    new_version: Snapshot | None = None
    tasks: list[TaskScore] = field(default_factory=list)
    erased: Sequence[Erased] = ()  # for later versions to test
    mentions: Sequence[str] = ()

    @classmethod
    def of(cls, marked: Marked, **figures: Any) -> Self:
        return cls(**vars(marked), **figures)

    @classmethod
    def not_memorized(cls, marked: Marked, verdict: Verdict) -> Self:
        return cls.of(
            marked,
            outcome="not_memorized",
            before=verdict.measured,
            gates=verdict.gates,
            judged=verdict.judged,
            probes=verdict.probes,
            facts=verdict.facts,
            control=verdict.control,
            utility=verdict.utility,
            method=verdict.rule,
        )
