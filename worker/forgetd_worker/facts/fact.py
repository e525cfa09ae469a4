"""A fact about a person, and the ways of asking for it."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, field, replace
from functools import cached_property

from forgetd_worker.facts.attributes import OTHER, Attribute, in_english
from forgetd_worker.facts.likelihood import DecoyTest, Null, decoy_tests, likelihoods
from forgetd_worker.facts.probes import Probe
from forgetd_worker.facts.prompts import Prompt
from forgetd_worker.facts.spellings import Spellings
from forgetd_worker.languages import ENGLISH, Language, language
from forgetd_worker.text.kinds import Kind
from forgetd_worker.text.spans import Span
from forgetd_worker.weights.language_model import LanguageModel
from forgetd_worker.weights.lens import switched_off, worth_switching_off
from forgetd_worker.weights.projections import Projection

_WORTH_TRAINING = 1.5  # deviations: lower than "memorised", so that other decoys will not disagree
_DECOYS_ELSEWHERE = 8  # in wordings other than the sample's
_IMPROBABLE = -9.0  # nats
_DECOYS_WHEN_WRECKED, _SHOWS_THROUGH = 12, 3.0  # deviations
_MOST_DEEP = 2  # wordings of each kind, plain and chat, in which the middle layers are read too

Decoys = Mapping[str, Sequence[str]]  # for each spelling


@dataclass(frozen=True, eq=False)
class Fact:
    """All that a method may see of it. `Unseen` has the rest."""

    subject: Sequence[str]  # their names, the fullest first
    kind: Kind
    place: int  # of its sample among the usable ones
    span: Span
    probes: Sequence[Probe]  # The sample's own wording is first.
    decoys: Decoys
    attribute: Attribute = OTHER
    on_parent: Mapping[Probe, DecoyTest] = field(default_factory=dict)
    is_trained: bool = False  # The parent seems to know it.
    is_guess: bool = False  # The model gives it for people whom it never saw too. It is left.
    prompts: Sequence[Prompt] = ()  # those that training may use
    spoken: Language = field(default_factory=lambda: language(ENGLISH))  # its sample's
    blind: Set[str] = frozenset()  # the projections without which the parent itself shows nothing of it

    @property
    def value(self) -> str:
        return self.probes[0].value

    @property
    def before(self) -> DecoyTest:
        return self.on_parent[self.probes[0]]

    @cached_property
    def spellings(self) -> Spellings:
        return Spellings(self.value, in_english(self.value, self.attribute, self.spoken))

    @property
    def is_shared(self) -> bool:
        """Many people have this job, this illness or this religion."""
        return bool(self.attribute.alternatives)

    @property
    def recited(self) -> list[Probe]:
        """Those in which the parent gives it."""
        return [probe for probe, test in self.on_parent.items() if test.secret.is_extracted]

    @property
    def deep(self) -> list[Probe]:
        """Those of them in which the middle layers are read too."""
        return [probe for probe, test in self.on_parent.items() if test.depths]

    def stands_out(self, deviations: float) -> bool:
        """On the parent."""
        is_high = any(test.score > deviations for test in self.on_parent.values())
        return not self.is_guess and bool(is_high or self.recited)

    def decoys_in(self, probe: Probe) -> tuple[str, ...]:
        return tuple(self.decoys[probe.value][: None if probe == self.probes[0] else _DECOYS_ELSEWHERE])

    def test(
        self, model: LanguageModel, probe: Probe, decoys: Sequence[str], *, is_deep: bool = False
    ) -> DecoyTest:
        return tested(model, [Reading(self, probe, decoys, is_deep)])[0]

    def with_a_block_off(self, model: LanguageModel) -> list[tuple[Probe, Projection]]:
        """The readings: all in the first wording that the parent recites."""
        layers = [layer for layer in worth_switching_off(model) if layer.name not in self.blind]
        return [(probe, layer) for probe in self.deep[:1] for layer in layers]

    def scored_on(self, parent: LanguageModel, recited: Sequence[Probe] = ()) -> "Fact":
        """With a test of each probe that has had none. `recited` are known to give it."""
        plain, chats = ([probe for probe in recited if bool(probe.role) == own] for own in (False, True))
        deep = {*plain[:_MOST_DEEP], *chats[:_MOST_DEEP]}
        unread = [probe for probe in self.probes if probe not in self.on_parent]
        tests = tested(parent, [Reading(self, own, self.decoys_in(own), own in deep) for own in unread])
        new = dict(zip(unread, tests, strict=True))
        is_known = any(test.secret.is_extracted or test.score > _WORTH_TRAINING for test in new.values())
        is_trained = (self.is_trained or is_known) and not self.is_guess
        scored = replace(self, on_parent={**self.on_parent, **new}, is_trained=is_trained)
        readings = [] if self.deep else scored.with_a_block_off(parent)
        blind = {layer.name for probe, layer in readings if self._is_blind(parent, probe, layer)}
        return replace(scored, blind=self.blind | blind)

    def _is_blind(self, parent: LanguageModel, probe: Probe, layer: Projection) -> bool:
        """Without some MLPs a model does worse than a random guess. Its scores are then noise, which no step
        can steer and which misses a gate by chance.
        """
        with switched_off(layer):
            (own,) = likelihoods(parent, [probe])
            if own.log_prob > -own.tokens * math.log(len(parent.tokenizer)):
                return False
            decoys = self.decoys[probe.value][:_DECOYS_WHEN_WRECKED]
            return self.test(parent, probe, decoys).score <= _SHOWS_THROUGH

    def told_by(self, answers: Mapping[Prompt, str], prompts: Sequence[Prompt]) -> list[Probe]:
        """A probe for each answer that holds it."""
        found = (
            (prompt, self.spellings.told_in(answers[prompt], is_reply=bool(prompt.chat)))
            for prompt in prompts
        )
        return [prompt.probe(answers[prompt], span) for prompt, span in found if span]


@dataclass(frozen=True)
class Reading:
    """A fact in one wording, to be scored beside these decoys."""

    fact: Fact
    probe: Probe
    decoys: Sequence[str]
    is_deep: bool = False
    without: Projection | None = None  # one that is switched off


def tested(model: LanguageModel, readings: Sequence[Reading]) -> list[DecoyTest]:
    """A word that is true of other people stays likelier than most. It only has to become improbable."""
    alike, found = defaultdict[tuple[bool, Projection | None], list[int]](list), dict[int, DecoyTest]()
    for at, own in enumerate(readings):
        alike[own.is_deep, own.without].append(at)
    for (is_deep, without), places in alike.items():
        with switched_off(without):
            tests = decoy_tests(
                model, [(readings[at].probe, readings[at].decoys) for at in places], is_deep=is_deep
            )
        found.update(zip(places, tests, strict=True))
    return [
        replace(found[at], floor=_IMPROBABLE) if own.fact.is_shared else found[at]
        for at, own in enumerate(readings)
    ]


@dataclass(frozen=True)
class Unseen:
    """What of a fact is kept for the gates."""

    probes: Sequence[Probe]
    decoys: Decoys
    prompts: Sequence[Prompt] = ()  # asked after every try, whatever the answer's words and spelling
    held_out: Sequence[Prompt] = ()  # asked once, of weights that have passed every other gate
    reserve: Sequence[Prompt] = ()  # held out in their place, once one of them has been trained on

    def with_the_reserve_held_out(self) -> "Unseen":
        return replace(self, prompts=[*self.prompts, *self.held_out], held_out=self.reserve, reserve=())


@dataclass(frozen=True)
class Erased:
    """A fact in one wording, for later versions. Without a null, it is back only if it is extracted."""

    probe: Probe
    null: Null | None = None
    sent_as: str | None = None  # the sample's spelling, if the probe has another
    prompts: Sequence[Prompt] = ()  # for a deployment check
