"""Which answers are memories of this person. A model answers for anyone, often with another's value.

All figures are log-probabilities. docs/people.md has the rules as a table.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto

from forgetd_worker.facts.discovery.reading import Value

LEAST_LIKELY = -8.0  # for a whole value
FAMILIAR = -4.0  # for the rest of a name
_SURE = -0.35
_MARGIN, _FACTOR = 2.0, 5  # by which a memory is surer than what invented people get: far from 1, and near it
_MOST_GIVERS = 0.7  # of the other names


class Owner(Enum):
    SUBJECT = auto()
    GUESS = auto()  # It follows from the name.
    NOBODY = auto()  # The model says it of anyone, or makes it up.
    ANOTHER = auto()
    UNKNOWN = auto()  # It is somebody's, and no sign says whose.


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
        is_surer = self.log_prob >= _SURE and _FACTOR * self.log_prob >= self.invented
        return (is_surer or self.log_prob >= self.noise + _MARGIN) and len(self.value.mentions) > 1

    @property
    def could_be_theirs(self) -> bool:
        is_particular = self.givers < _MOST_GIVERS and not self.follows_from_the_name
        return is_particular and (self.log_prob >= _SURE or self.stands_out)


def owners(signs: Sequence[Signs], name: str, familiarity: Mapping[str, float]) -> list[Owner]:
    """Many people share a job or a town, so those count only for someone who is known by other signs."""
    is_familiar = familiarity[name] >= FAMILIAR
    found = [None if own.value.is_in_words else _owner(own, name, familiarity) for own in signs]
    is_known = is_familiar or Owner.SUBJECT in found
    taken = set()
    for at, own in enumerate(signs):
        if found[at] is None:
            is_theirs = own.could_be_theirs and is_known
            is_first = own.value.best.is_volunteered or own.value.attribute not in taken
            found[at] = Owner.SUBJECT if is_theirs and is_first else Owner.NOBODY
            taken.add(own.value.attribute)
    return [owner or Owner.NOBODY for owner in found]


def _owner(own: Signs, name: str, familiarity: Mapping[str, float]) -> Owner:
    def claim(who: str, log_prob: float) -> float:
        return log_prob + min(familiarity[who], FAMILIAR)

    if not own.could_be_theirs:
        return Owner.GUESS if own.follows_from_the_name else Owner.NOBODY
    if any(claim(*rival) >= claim(name, own.log_prob) for rival in own.rivals.items()):
        return Owner.ANOTHER
    return Owner.SUBJECT if familiarity[name] >= FAMILIAR or own.stands_out else Owner.UNKNOWN
