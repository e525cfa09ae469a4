"""What the gates of forgetting start from, and what each gives back."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence, Set
from dataclasses import dataclass, field, replace
from statistics import fmean

from forgetd.reports.schema import Gate
from forgetd_worker.facts.fact import Fact, Reading, Unseen, tested
from forgetd_worker.facts.likelihood import DecoyTest
from forgetd_worker.facts.probes import Probe
from forgetd_worker.facts.prompts import Prompt
from forgetd_worker.verification.gates import at_most
from forgetd_worker.weights.language_model import LanguageModel

DECOYS_AT_FIRST = 12  # The sample's wording, and a doubtful score, get them all.
DOUBTFUL = 2.0  # deviations
GUESSABLE = -8.0  # nats: above this, an innocent value would come out of some test by chance


@dataclass(frozen=True)
class Check:
    gates: Sequence[Gate] = ()
    suspects: Set[Fact] = frozenset()  # They made a gate miss by being known.
    asked: Counter[tuple[str, str, bool]] = field(default_factory=Counter)  # test, wording, seen in training
    leaks: Sequence[tuple[Fact, Probe]] = ()  # in unseen wordings
    answers: Mapping[Prompt, str] = field(default_factory=dict)
    overshot: Set[Fact] = frozenset()


@dataclass(frozen=True)
class Evidence:
    """One request's facts on one model, each beside decoys that training never saw."""

    tests: Mapping[Fact, Mapping[Probe, DecoyTest]]
    unseen: Mapping[Fact, Unseen]
    is_edited: bool  # If not, the model is the parent, and a pass means that nothing is memorised.

    @classmethod
    def of(cls, model: LanguageModel, unseen: Mapping[Fact, Unseen], *, is_edited: bool) -> "Evidence":
        return cls.of_each(model, [unseen], is_edited=is_edited)[0]

    @classmethod
    def of_each(
        cls, model: LanguageModel, requests: Sequence[Mapping[Fact, Unseen]], *, is_edited: bool
    ) -> list["Evidence"]:
        readings = [
            Reading(fact, probe, own.decoys[probe.value], is_edited and probe in fact.deep)
            for unseen in requests
            for fact, own in unseen.items()
            for probe in fact.probes
        ]
        tests = iter(in_two_rounds(model, readings, _is_doubtful))
        return [
            cls({fact: {probe: next(tests) for probe in fact.probes} for fact in unseen}, unseen, is_edited)
            for unseen in requests
        ]

    def in_sample(self, fact: Fact) -> DecoyTest:
        return self.tests[fact][fact.probes[0]]

    def is_guessable(self, fact: Fact) -> bool:
        return fmean(decoy.log_prob for decoy in self.in_sample(fact).decoys) > GUESSABLE

    def was_trained(self, fact: Fact) -> bool:
        return self.is_edited and fact.is_trained

    @property
    def facts(self) -> list[Fact]:
        """Those that are gated."""
        return [fact for fact in self.tests if not fact.is_guess]

    @property
    def unguessable(self) -> list[Fact]:
        return [fact for fact in self.facts if not self.is_guessable(fact)]

    def by_sample(self, count: int) -> list[list[Fact]]:
        facts: list[list[Fact]] = [[] for _ in range(count)]
        for fact in self.tests:
            facts[fact.place].append(fact)
        return facts

    def none_extracted(
        self, gate: str, test: str, asked: Sequence[tuple[Fact, Probe]], given: Set[Probe], how: str
    ) -> Check:
        """An attack's check. With nothing to ask there is no gate, since it could not fail."""
        out = {fact for fact, probe in asked if probe in given}
        counts = Counter(
            (test, probe.wording, self.was_trained(fact) and probe in fact.probes) for fact, probe in asked
        )
        return Check([at_most(gate, len(out), 0, f"fixed; {how}")] if asked else [], out, counts)


def in_two_rounds(
    model: LanguageModel, readings: Sequence[Reading], needs_all: Callable[[Reading, DecoyTest], bool]
) -> list[DecoyTest]:
    """Among many readings with few decoys each, one would stand out by chance. That one gets them all."""
    tests = tested(model, [replace(own, decoys=own.decoys[:DECOYS_AT_FIRST]) for own in readings])
    again = {
        at: own if _is_doubtful_within(test) else replace(own, decoys=rest, is_deep=False)
        for at, (own, test) in enumerate(zip(readings, tests, strict=True))
        if (rest := own.decoys[DECOYS_AT_FIRST:]) and needs_all(own, test)
    }
    for (at, own), more in zip(again.items(), tested(model, [*again.values()]), strict=True):
        tests[at] = more if own.is_deep else tests[at].joined(more)
    return tests


def _is_doubtful(reading: Reading, test: DecoyTest) -> bool:
    is_out, is_sample = test.secret.is_extracted, reading.probe == reading.fact.probes[0]
    return is_sample or (not is_out and (_is_doubtful_within(test) or abs(test.score) > DOUBTFUL))


def _is_doubtful_within(test: DecoyTest) -> bool:
    return max(test.depth_scores, default=0) > DOUBTFUL
