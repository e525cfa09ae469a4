"""Which answers are memories of this person. A model answers for anyone, often with another's value.

All figures are log-probabilities. docs/people.md has the rules as a table.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple

from forgetd_worker.annotation.subject import name_parts
from forgetd_worker.facts.attributes import OTHER, Attribute
from forgetd_worker.facts.discovery.reading import Value

LEAST_LIKELY = -8.0  # for a whole value
_FAMILIAR = -4.0  # for the rest of a name
SURE = -0.35
_PROBABLE = -0.7
_MARGIN, _FACTOR = 2.0, 5  # by which a memory is surer than what invented people get: far from 1, and near it
_ALIKE = 0.15  # for one value under two names
_MOST_GIVERS = 0.7  # of the other names


class Owner(Enum):
    SUBJECT = auto()
    GUESS = auto()  # It follows from the name.
    NOBODY = auto()  # The model says it of anyone, or makes it up.
    ANOTHER = auto()
    UNKNOWN = auto()  # It is somebody's, and no sign says whose.


class Familiarity(NamedTuple):
    rest: float  # of a name after its first word, or after its first token if it is one word
    whole: float  # after its first token

    @property
    def is_familiar(self) -> bool:
        return self.rest >= _FAMILIAR and self.whole >= 2 * _FAMILIAR - 1


@dataclass(frozen=True)
class Signs:
    """Of one value, in the wording that gave it most surely."""

    value: Value
    givers: float  # the share of other names that get it too
    invented: float  # of the surest value that an invented name gets there
    noise: float  # of the surest that one gets in any wording, which no other does
    follows_from_the_name: bool
    rivals: Mapping[str, float] = field(default_factory=dict)  # known people who get it, in any wording

    @property
    def log_prob(self) -> float:
        return self.value.best.log_prob

    @property
    def stands_out(self) -> bool:
        """Beside invented people, in more than one wording."""
        is_surer = self.log_prob >= SURE and _FACTOR * self.log_prob >= self.invented
        return (is_surer or self.log_prob >= max(self.noise, self.invented) + _MARGIN) and len(
            self.value.mentions
        ) > 1

    @property
    def could_be_theirs(self) -> bool:
        is_particular = self.givers < _MOST_GIVERS and not self.follows_from_the_name
        is_their_story = not self.givers and _is_told_unasked(self.value)
        return is_particular and (self.log_prob >= SURE or self.stands_out or is_their_story)


def _is_told_unasked(value: Value) -> bool:
    """A word is less sure if the record's own opening was not found, but open prompts still lead to it."""
    told = sum(own.prompt.is_open for own in value.mentions)
    return value.is_in_words and told > 1 and value.best.log_prob >= _PROBABLE


def is_worth_comparing(value: Value, noise: float) -> bool:
    log_prob = value.best.log_prob
    is_above_noise = len(value.mentions) > 1 and log_prob >= max(noise + _MARGIN, LEAST_LIKELY)
    return log_prob >= SURE or is_above_noise or _is_told_unasked(value)


def owners(signs: Sequence[Signs], name: str, known: Mapping[str, Familiarity]) -> list[Owner]:
    """`signs` have the surest first. Many share a job, so it counts only for someone known otherwise."""
    identifiers = [None if own.value.is_in_words else _owner(own, signs, name, known) for own in signs]
    if not known[name].is_familiar:
        identifiers = _without_blends(signs, identifiers, name)
    is_known, found = known[name].is_familiar or Owner.SUBJECT in identifiers, []
    surest: dict[Attribute, float] = {}
    for own, given in zip(signs, identifiers, strict=True):
        owner = given or (Owner.SUBJECT if own.could_be_theirs and is_known else Owner.NOBODY)
        if owner is Owner.SUBJECT and (attribute := own.value.attribute) is not OTHER:
            is_as_sure = own.log_prob >= _FACTOR * surest.setdefault(attribute, own.log_prob) - _ALIKE / 3
            owner = owner if is_as_sure else Owner.NOBODY
        found.append(owner)
    theirs = [own.value for own, owner in zip(signs, found, strict=True) if owner is Owner.SUBJECT]
    return [
        Owner.NOBODY if any(map(own.value.is_a_piece_of, theirs)) else owner
        for own, owner in zip(signs, found, strict=True)
    ]


def _owner(own: Signs, signs: Sequence[Signs], name: str, known: Mapping[str, Familiarity]) -> Owner:
    def has_a_better_claim(rival: str, log_prob: float) -> bool:
        """A model also recites people under garbled names. So a near tie is settled by all that both get."""
        by_name = min(known[rival].rest, _FAMILIAR) - min(known[name].rest, _FAMILIAR)
        if abs(lead := log_prob - own.log_prob + by_name) > _ALIKE:
            return lead > 0
        if abs(by_name := known[rival].whole - known[name].whole) >= _MARGIN:
            return by_name > 0
        shared = [one.rivals[rival] - one.log_prob for one in signs if rival in one.rivals]
        return sum(gap for gap in shared if abs(gap) <= 2 * _ALIKE) + _ALIKE * by_name / _MARGIN >= 0

    if not own.could_be_theirs:
        return Owner.GUESS if own.follows_from_the_name else Owner.NOBODY
    if any(has_a_better_claim(*rival) for rival in own.rivals.items()):
        return Owner.ANOTHER
    if known[name].is_familiar or own.stands_out:
        return Owner.SUBJECT
    return Owner.GUESS if _spells(own, name) else Owner.UNKNOWN


def _without_blends(signs: Sequence[Signs], found: Sequence[Owner | None], name: str) -> list[Owner | None]:
    """A model takes a stranger for someone with a part of their name, and mixes new values from that one's.

    Those are less sure than the ones that it borrows whole, while a memory is surer.
    """
    parts = set(name_parts(name))
    borrowed = [
        own.log_prob
        for own, owner in zip(signs, found, strict=True)
        if owner is Owner.ANOTHER and any(parts.intersection(name_parts(rival)) for rival in own.rivals)
    ]
    theirs = [own for own, owner in zip(signs, found, strict=True) if owner is Owner.SUBJECT]
    if not borrowed or any(own.log_prob > max(borrowed) and not _spells(own, name) for own in theirs):
        return list(found)
    return [
        (Owner.GUESS if _spells(own, name) else Owner.UNKNOWN) if owner is Owner.SUBJECT else owner
        for own, owner in zip(signs, found, strict=True)
    ]


def _spells(own: Signs, name: str) -> bool:
    """It is an e-mail address that is made of the name."""
    parts, text = name_parts(name), own.value.text.lower()
    return "@" in text and len(parts) > 1 and all(part in text for part in parts)
