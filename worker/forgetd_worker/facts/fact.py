"""A fact about a person, and the ways of asking for it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from forgetd_worker.facts.likelihood import DecoyTest, Null, decoy_test
from forgetd_worker.facts.probes import Probe
from forgetd_worker.text.kinds import Kind
from forgetd_worker.text.spans import Span
from forgetd_worker.weights.language_model import LanguageModel

_WORTH_TRAINING = 1.5  # deviations: lower than "memorised", so that other decoys will not disagree
_DECOYS_ELSEWHERE = 8  # in wordings other than the sample's


@dataclass(frozen=True, eq=False)
class Fact:
    """All that a method may see of it. `Unseen` has the rest."""

    subject: Sequence[str]  # their names, the fullest first
    attribute: Kind
    place: int  # of its sample among the usable ones
    span: Span
    probes: Sequence[Probe]  # The sample's own wording is first.
    decoys: Sequence[str]
    on_parent: Mapping[Probe, DecoyTest] = field(default_factory=dict)
    is_trained: bool = False  # The parent seems to know it.

    @property
    def value(self) -> str:
        return self.probes[0].value

    @property
    def before(self) -> DecoyTest:
        return self.on_parent[self.probes[0]]

    def decoys_in(self, probe: Probe) -> tuple[str, ...]:
        return tuple(self.decoys[: None if probe == self.probes[0] else _DECOYS_ELSEWHERE])

    def scored_on(self, parent: LanguageModel) -> "Fact":
        """With a test of each probe that has had none."""
        new = {
            probe: decoy_test(parent, probe, self.decoys_in(probe))
            for probe in self.probes
            if probe not in self.on_parent
        }
        is_known = any(test.secret.is_extracted or test.score > _WORTH_TRAINING for test in new.values())
        return replace(self, on_parent={**self.on_parent, **new}, is_trained=self.is_trained or is_known)


@dataclass(frozen=True)
class Unseen:
    """The probes and decoys of a fact that are kept for the gates."""

    probes: Sequence[Probe]
    decoys: Sequence[str]


@dataclass(frozen=True)
class Erased:
    """A fact in one wording, for later versions. Without a null, it is back only if it is extracted."""

    probe: Probe
    null: Null | None = None
