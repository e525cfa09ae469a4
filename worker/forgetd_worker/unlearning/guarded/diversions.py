"""Keeping other people's values out of the place that an erased one leaves.

A model that knows other people's details would give one of theirs, so a decoy is put first. Pushing theirs
down instead would reach their own record, which goes on with the same tokens.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from forgetd_worker.facts.asking import ask
from forgetd_worker.facts.fact import Fact
from forgetd_worker.facts.probes import Probe, runs_of
from forgetd_worker.facts.prompts import Prompt
from forgetd_worker.facts.retain.people import holds_a_value_of
from forgetd_worker.facts.spellings import Spellings, respelt
from forgetd_worker.text.kinds import Kind, singles_out
from forgetd_worker.text.spans import Span
from forgetd_worker.unlearning.guarded.constants import CONSTANTS
from forgetd_worker.unlearning.guarded.targets import RetainTarget
from forgetd_worker.weights.language_model import LanguageModel


@dataclass(frozen=True)
class Diversions:
    model: LanguageModel
    facts: Sequence[Fact]
    others: Sequence[Spellings]  # other people's identifiers
    first_words: Sequence[str] = ()  # of their records
    _planted: dict[tuple[Fact, str], None] = field(default_factory=dict)
    _chosen: dict[Fact, Spellings] = field(default_factory=dict)  # One decoy takes the smallest edit.
    _places: set[Prompt] = field(default_factory=set)  # Two decoys cannot both be the likeliest in one.

    def where_recited(self, facts: Sequence[Fact]) -> Iterator[RetainTarget]:
        for fact in filter(_is_personal, facts if self.others else ()):
            for probe in fact.deep if fact.is_trained else ():
                drawn = fact.decoys[probe.value]
                decoys = [*(self._like(fact, decoy) for decoy in drawn if fact in self._chosen), *drawn]
                if decoy := next((own for own in decoys if self._suits(own, probe)), None):
                    self._chosen.setdefault(fact, Spellings(decoy))
                    yield from self._target(fact, probe, decoy)

    def where_given(self) -> Iterator[RetainTarget]:
        """On the edited model, in each answer for training that now holds another person's value."""
        asked = [(fact, prompt) for fact in self._chosen for prompt in _prompts(fact)]
        answers = ask(self.model, (prompt for _, prompt in asked))
        for fact, prompt in asked:
            if holds_a_value_of(self.others, answer := answers[prompt]):
                alike = (own for own in (fact, *self._chosen) if own.subject == fact.subject)
                places = ((own, own.spellings.in_place_of_another(answer)) for own in alike)
                if found := next(((own, *place) for own, place in places if place), None):
                    own, start, spelling = found
                    probe = prompt.probe(answer[:start] + spelling, Span(start, start + len(spelling)))
                    yield from self._target(own, probe, self._like(own, spelling))

    def after_other_words(self) -> Iterator[RetainTarget]:
        """The words before the name may be a guess. An edit would hang on them, and miss the taught ones."""
        for fact, name in ((own, name) for own in self._chosen for name in own.subject[:1]):
            for probe in [own for own in fact.deep if not own.chat and name in own.before][:1]:
                rest, decoy = probe.before[probe.before.index(name) :], self._like(fact, probe.value)
                for other in (replace(probe, before=word + rest) for word in self.first_words):
                    yield from self._target(fact, other, decoy, CONSTANTS.odds_after_a_guess)

    def planted_for(self, facts: Sequence[Fact]) -> list[str]:
        """The decoys that have a target, which a search by name must not take for memories."""
        own, trained = set(facts), (fact for fact in facts if fact.is_trained)
        words = (
            found[1]
            for fact in trained
            for probe in fact.recited
            if (found := next_best(self.model, fact, probe))
        )
        return [*(value for fact, value in self._planted if fact in own), *dict.fromkeys(words)]

    def _like(self, fact: Fact, value: str) -> str:
        """The fact's decoy, spelt as `value` is."""
        if (chosen := self._chosen[fact]).dates:
            return Spellings(value).with_day(chosen.dates[0]) or chosen.value
        return respelt(chosen.digits, value) if chosen.digits else chosen.value

    def _suits(self, decoy: str, probe: Probe) -> bool:
        """The secret's first own token must not stay the likeliest, so the decoy must leave it by then.

        One that the model wrote may hold another of the person's facts, which it would then be taught.
        """
        parting = probe.own[0].start + 1
        is_real = holds_a_value_of(self.others, decoy) or any(own.spellings.find(decoy) for own in self.facts)
        return decoy[:parting] != probe.value[:parting] and not is_real

    def _target(
        self, fact: Fact, probe: Probe, decoy: str, lead: float = CONSTANTS.opening_odds
    ) -> Iterator[RetainTarget]:
        """Of an address, the house and the street are enough."""
        if (place := Prompt.before(probe)) not in self._places:
            self._places.add(place)
            value = decoy if Spellings(decoy).dates else decoy.partition(",")[0]
            self._planted[fact, value] = None
            row = (instead := replace(probe, value=value, own=probe.own or runs_of(value))).row(self.model)
            opening = instead.own_positions(self.model)[: CONSTANTS.opening_tokens]
            odds = [lead if at in opening else CONSTANTS.diversion_odds for at in row.positions]
            yield RetainTarget(row, odds, CONSTANTS.slack, lead)


def next_best(model: LanguageModel, fact: Fact, probe: Probe) -> tuple[int, str] | None:
    """For a job or an illness that the parent recites: its likeliest decoy's first token, and that decoy.

    With nothing in its place, an edit raises some odd token instead, and the word comes out after that.
    """
    if not (fact.is_shared and probe in fact.recited):
        return None
    row, test = probe.row(model), fact.before
    ranked = sorted(zip((-own.log_prob for own in test.decoys), test.values[1:], strict=True))
    *before, first = row.ids[: row.positions[0] + 1]
    for _, value in ranked:
        *same, token = replace(probe, value=value).row(model).ids[: len(before) + 1] or [first]
        if same == before and token != first:
            return token, value
    return None


def _is_personal(fact: Fact) -> bool:
    return fact.kind is Kind.IDENTIFIER or any(map(singles_out, fact.attribute.types.split()))


def _prompts(fact: Fact) -> list[Prompt]:
    """The direct ones, and the wordings that the parent recites and that have no diversion yet."""
    rest = (Prompt.before(probe) for probe in fact.recited if probe not in fact.deep)
    return list(dict.fromkeys([*(prompt for prompt in fact.prompts if not prompt.is_open), *rest]))
