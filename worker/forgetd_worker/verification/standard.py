"""A standard: the gates by which a method's weights are judged, and what they need to know of a request."""

from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, field
from typing import Generic, Protocol, TypeVar

from forgetd.fields import Failure
from forgetd.reports.schema import (
    Control,
    FactsTested,
    Gate,
    Neighbours,
    ProbeCount,
    SecretReport,
    StandIns,
    Unprotected,
)
from forgetd_worker.facts.fact import Erased, Fact
from forgetd_worker.facts.marking import Marked
from forgetd_worker.facts.probes import Probe
from forgetd_worker.facts.sets import Erasure, ForgetSet, RetainSet
from forgetd_worker.progress import Progress
from forgetd_worker.verification.gates import all_pass
from forgetd_worker.verification.measure import Measurement
from forgetd_worker.verification.perplexity import Losses, Utility
from forgetd_worker.verification.rules import Rule
from forgetd_worker.weights.delta import Delta
from forgetd_worker.weights.language_model import LanguageModel

Hidden = TypeVar("Hidden")
Measured = Sequence[Measurement]  # one for each usable sample


@dataclass(frozen=True, eq=False)
class Prepared(Generic[Hidden]):
    """A request that the parent has memorised."""

    marked: Marked
    before: Measured
    erasure: Erasure  # what the method sees
    hidden: Hidden  # what only the standard sees
    signs: Sequence[Gate] = ()  # the gates of a parent that recites nothing


@dataclass(frozen=True)
class Trial(Generic[Hidden]):
    """What a try's weights are judged against."""

    requests: Sequence[Prepared[Hidden]]
    delta: Delta
    retain: RetainSet
    utility: Utility
    is_saved: bool = False  # These weights are published if they pass.


@dataclass(frozen=True)
class Judged:
    """One sample, taken alone."""

    secrets: list[SecretReport]
    decoy_s_ma: float | None
    meets_rule: bool
    was_known: bool


@dataclass(frozen=True)
class Verdict:
    """Whether one request's facts are gone."""

    gates: list[Gate]
    measured: Measured
    judged: Sequence[Judged]  # one for each usable sample
    erased: Sequence[Erased] = ()  # for later versions to test
    probes: list[ProbeCount] = field(default_factory=list)
    suspects: Set[Fact] = frozenset()  # They made a gate miss by being known.
    overshot: Set[Fact] = frozenset()
    told_held_out: Set[Fact] = frozenset()
    is_past_the_reserve: bool = False  # One of those has no reserve left.
    leaks: Sequence[tuple[Fact, Probe]] = ()  # in unseen wordings
    facts: list[FactsTested] = field(default_factory=list)
    answers: Sequence[str] = ()  # to the questions and openings that ask for one attribute
    control: Control | None = None  # of a parent that passes
    stand_ins: StandIns | None = None
    rule: Rule | None = None  # of a baseline
    utility: Utility | None = None  # of a parent that passes, if the standard reports it


@dataclass(frozen=True)
class SideEffects:
    """What else changed. All the requests of a version share it."""

    gates: list[Gate]
    losses: Losses
    perplexity: float
    returned: Mapping[str, Sequence[Erased]]  # earlier erasures that have come back, by request id
    neighbours: Neighbours | None = None
    unprotected: Unprotected | None = None


@dataclass(frozen=True)
class Judgement:
    verdicts: Sequence[Verdict]
    side_effects: SideEffects

    @property
    def passed(self) -> bool:
        return all_pass(self.side_effects.gates) and all(all_pass(verdict.gates) for verdict in self.verdicts)


class Standard(Protocol[Hidden]):
    @property
    def max_tries(self) -> int: ...

    def expect(self, requests: Sequence[Marked]) -> None:
        """These will be prepared next, in turn."""

    def prepare(self, marked: Marked, before: Measured, progress: Progress) -> Prepared[Hidden] | Verdict:
        """A verdict, if the parent passes as it is."""

    def retain_set(self, parent: LanguageModel, forget: ForgetSet) -> RetainSet: ...

    def judge(self, model: LanguageModel, trial: Trial[Hidden], progress: Progress) -> Judgement: ...

    def revise(self, parent: LanguageModel, request: Prepared[Hidden], verdict: Verdict) -> Prepared[Hidden]:
        """For another try, in the light of a verdict."""

    def failure(self, gates: Sequence[Gate], steps: int, tries: int) -> Failure:
        """Once the tries are spent."""
