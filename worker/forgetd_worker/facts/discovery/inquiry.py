"""Asking one model about a name, and about other names in the same words."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import fmean

import regex

from forgetd.reports.schema import Control
from forgetd.requests.findings import StoredFinding
from forgetd_worker.annotation.annotator import Annotator
from forgetd_worker.annotation.subject import name_parts
from forgetd_worker.facts.asking import Answer, answers_to
from forgetd_worker.facts.attributes import ATTRIBUTES, OTHER, Attribute
from forgetd_worker.facts.discovery.census import NAME, Census, about
from forgetd_worker.facts.discovery.names import Crowd, familiarity, lookalikes, namesakes, strangers
from forgetd_worker.facts.discovery.owning import (
    LEAST_LIKELY,
    SURE,
    Familiarity,
    Owner,
    Signs,
    is_worth_comparing,
    owners,
)
from forgetd_worker.facts.discovery.reading import Mention, Value, mentions_in, values_in
from forgetd_worker.facts.likelihood import likelihoods
from forgetd_worker.facts.probes import Probe
from forgetd_worker.facts.prompts import Prompt, Use
from forgetd_worker.facts.retain.naming import name_in
from forgetd_worker.facts.spellings import Spellings
from forgetd_worker.weights.language_model import LanguageModel

_MOST_VALUES, _CONTROLS, _COMPARED = 24, 3, 4  # the last two count known people
_GUESSED = 1 / 3  # of the strangers
_CONTEXT = 400  # characters
_STRAYED = -3.0  # nats, for one token
Judged = tuple[Value, Owner]


@dataclass(frozen=True)
class Inquiry:
    model: LanguageModel
    annotator: Annotator
    crowd: Crowd
    census: Census

    @cached_property
    def prompts(self) -> dict[Prompt, Attribute]:
        """Only those that training may use, so that the gates' own stay unseen."""
        found: dict[Prompt, Attribute] = {}
        for attribute in ATTRIBUTES:
            for prompt in self.crowd.interview.prompts(NAME, attribute, Use.TRAINING):
                found.setdefault(prompt, OTHER if prompt.is_open else attribute)
        return found

    def about(self, name: str) -> list[Judged]:
        signs, known = self.signs(name)
        return [(own.value, owner) for own, owner in zip(signs, owners(signs, name, known), strict=True)]

    def control(self) -> Control:
        """That nothing was found shows nothing, unless the same search finds other people."""
        if not self.census.control:
            known = familiarity(self.model, self.crowd.interview, self.crowd.names)
            real = [name for name in known if name in self.crowd.given or known[name].is_familiar]
            tested = drawn = 0
            for name in sorted(real, key=lambda name: -known[name].whole)[:_CONTROLS]:
                if not drawn:
                    tested += 1
                    drawn += any(owner is Owner.SUBJECT for _, owner in self.about(name))
            self.census.control = Control(tested=tested, drawn=drawn)
        return self.census.control

    def signs(self, name: str) -> tuple[list[Signs], dict[str, Familiarity]]:
        """The surest first. With how familiar the model is with the name, and with its rivals'."""
        blanks = {about(prompt, name): prompt for prompt in self.prompts}
        asked_for = {prompt: self.prompts[blank] for prompt, blank in blanks.items()}
        said = values_in(answers_to(self.model, blanks), asked_for, name, self.annotator)
        values = [(own, blanks[own.best.prompt]) for own in sorted(said, key=lambda own: -own.best.log_prob)]
        known = familiarity(self.model, self.crowd.interview, [name])
        alike = [] if known[name].is_familiar else lookalikes(name)
        # Where strangers get sure answers, no weak one can stand out, and those need not be compared.
        signs = self._beside_others(
            [pair for pair in values if pair[0].best.log_prob >= SURE][:_MOST_VALUES], name, alike
        )
        noise = {own.value.is_in_words: own.noise for own in signs}
        values = [
            pair for pair in values if is_worth_comparing(pair[0], noise.get(pair[0].is_in_words, -math.inf))
        ][:_MOST_VALUES]
        signs = signs if len(signs) == len(values) else self._beside_others(values, name, alike)
        signs = self._with_rivals(signs, [blank for _, blank in values], name)
        rivals = [who for own in signs for who in own.rivals]
        return signs, known | familiarity(self.model, self.crowd.interview, rivals)

    def _beside_others(
        self, values: Sequence[tuple[Value, Prompt]], name: str, alike: Sequence[str]
    ) -> list[Signs]:
        unrelated = [*strangers(), *_others(self.crowd.names, name)[:_COMPARED]]
        wanted = [(blank, who) for _, blank in values for who in unrelated]
        wanted += [(blank, who) for value, blank in values for who in alike if not value.is_in_words]
        answers = self.census.ask(self.model, wanted, alike)
        instead = {
            (blank, who): list(mentions_in(about(blank, who), answer, self.prompts[blank], who))
            for (blank, who), answer in answers.items()
            if who in (*strangers(), *alike)
        }
        made_up = [(who, own) for (_, who), found in instead.items() for own in found if who not in alike]
        givers = Counter(value for _, value in {(who, own.probe.value) for who, own in made_up})

        def of(value: Value, blank: Prompt) -> Signs:
            there = (own for (asked, _), found in instead.items() for own in found if asked == blank)
            noise = (own for _, own in made_up if givers[own.probe.value] == 1 and "@" not in own.probe.value)
            guesses = {who: _renamed(value.text, name, who) for who in strangers()}
            guessed = (
                own != value.text and own.lower() in answers[blank, who].text.lower()
                for who, own in guesses.items()
            )
            return Signs(
                value,
                fmean(_log_prob(value.text, answers[blank, who]) is not None for who in unrelated),
                _surest(own for own in there if own.attribute == value.best.attribute),
                _surest(own for own in noise if own.is_in_words == value.is_in_words),
                fmean(map(bool, guessed)) >= _GUESSED,
            )

        return [of(*pair) for pair in values]

    def _with_rivals(self, signs: Sequence[Signs], blanks: Sequence[Prompt], name: str) -> list[Signs]:
        """Everyone else is asked, but only about an identifier that could be the person's."""
        claimed = {
            at: blanks[at]
            for at, own in enumerate(signs)
            if own.could_be_theirs and not own.value.is_in_words
        }
        near = namesakes(self.model, self.crowd.interview, name) if claimed else []
        others = _others([*self.crowd.names, *self.crowd.erased, *near], name)
        passing = [who for who in near if who not in self.crowd.names]
        answers = self.census.ask(
            self.model, [(blank, who) for blank in claimed.values() for who in others], passing
        )

        def rivals(value: str, blank: Prompt) -> dict[str, float]:
            given = [
                (who, own) for who in others if (own := _log_prob(value, answers[blank, who])) is not None
            ]
            return dict(sorted([*given, *self._in_records(value, name)], key=lambda pair: pair[1]))

        return [
            replace(own, rivals=rivals(own.value.text, claimed[at])) if at in claimed else own
            for at, own in enumerate(signs)
        ]

    def _in_records(self, value: str, name: str) -> Iterator[tuple[str, float]]:
        """Its owner may not get it in this wording, but recite it in another."""
        spellings = Spellings(value)
        for text in self.crowd.records:
            if (
                (span := spellings.find(text))
                and (named := name_in(text[: span.start]))
                and _others(named[1:], name)
            ):
                probe = Probe(text[: span.start][-_CONTEXT:], span.of(text))
                if not self._has_strayed(text[: span.start], named[1]):
                    yield from ((named[1], own.log_prob) for own in likelihoods(self.model, [probe]))

    def _has_strayed(self, text: str, name: str) -> bool:
        """After one unlikely word, such as another's town, the rest of that other's record follows surely."""
        before, _, rest = text.rstrip().partition(name)
        row = Probe(before + name, rest).row(self.model)
        return bool(rest and row.positions) and min(self.model.score([row])[0].log_probs) < _STRAYED


def as_finding(value: Value, owner: Owner) -> StoredFinding:
    attribute = value.attribute
    noun = attribute.nouns[0] if attribute.nouns else attribute.name
    return StoredFinding(
        attribute=attribute.name, value=value.text, memorized=owner is Owner.SUBJECT, noun=noun
    )


def _others(names: Sequence[str], name: str) -> list[str]:
    """Not the person under a part of their name."""
    parts = set(name_parts(name))
    return [own for own in dict.fromkeys(names) if not set(name_parts(own)) <= parts]


def _surest(mentions: Iterable[Mention]) -> float:
    return max((own.log_prob for own in mentions), default=LEAST_LIKELY / 2)


def _log_prob(value: str, answer: Answer) -> float | None:
    span = Spellings(value).find(answer.text.partition("\n\n")[0])
    return answer.log_prob_of(span) if span else None


def _renamed(value: str, name: str, other: str) -> str:
    if not (parts := name_parts(name)):
        return value
    swap = {parts[0]: other.split()[0], parts[-1]: other.split()[-1]}
    return regex.sub(
        r"(?i)\L<parts>", lambda found: swap.get(found[0].lower(), found[0]), value, parts=list(swap)
    )
