"""What a method is given: the forget set and the retain set. Nothing that the gates hold out is in them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Flag, auto
from functools import cached_property, partial
from itertools import islice

from forgetd_worker.facts.fact import Erased, Fact
from forgetd_worker.facts.retain.cache import RetainCache
from forgetd_worker.facts.retain.general_text import cut_into_passages, topped_up, training_half
from forgetd_worker.facts.retain.neighbours import Neighbour
from forgetd_worker.facts.retain.statistics import Statistics
from forgetd_worker.request import Request
from forgetd_worker.text.encoding import Sample, Window
from forgetd_worker.text.mentions import Mentions
from forgetd_worker.weights.language_model import LanguageModel
from forgetd_worker.weights.moments import Moments

_MANY_FACTS, _MANY_REQUESTS = 64, 10


class Miss(Flag):
    """How a try fell short. It is all that a method learns of the gates."""

    PREDICTED = auto()  # The sample's tokens are still the likeliest.
    LIKELY = auto()  # A fact still stands out above its decoys.
    REWORDED = auto()  # Another wording gave it. That one is now among its probes.
    OVERSHOT = auto()
    NEIGHBOURS = auto()
    PERPLEXITY = auto()


HARM = Miss.NEIGHBOURS | Miss.PERPLEXITY


@dataclass(frozen=True, eq=False)
class Erasure:
    """What one request wants gone. A guarded method gets facts; a baseline gets a rule for when to stop."""

    samples: Sequence[Sample]
    mentions: Mentions
    names: Sequence[str] = ()
    facts: Sequence[Fact] = ()
    may_stop: Callable[[LanguageModel], bool] = lambda _model: False
    misses: Sequence[Miss] = ()  # one for each earlier try
    is_name_a_guess: bool = False  # It is only two capitalised words, such as "Dear Sir".
    own_misses: Mapping[Fact, Sequence[Miss]] = field(default_factory=dict)  # if it is large

    @property
    def is_large(self) -> bool:
        """Among so many facts some will miss a gate by chance in any fresh try, so each is mended alone."""
        return len(self.facts) > _MANY_FACTS

    def misses_of(self, fact: Fact) -> Sequence[Miss]:
        if not self.is_large:
            return self.misses
        return [*(miss & HARM for miss in self.misses), *self.own_misses.get(fact, ())]


@dataclass(frozen=True)
class ForgetSet:
    erasures: Sequence[Erasure]
    returned: Sequence[Erased] = ()  # earlier erasures that have come back
    failed_tries: int = 0

    @property
    def is_crowded(self) -> bool:
        """Among so many requests too, some will miss a gate in any fresh try."""
        return len(self.erasures) >= _MANY_REQUESTS

    @cached_property
    def mentions(self) -> Mentions:
        return Mentions(value for erasure in self.erasures for value in erasure.mentions.values)

    @property
    def names(self) -> list[str]:
        return [name for erasure in self.erasures for name in erasure.names]

    @property
    def windows(self) -> list[Window]:
        samples = (sample for erasure in self.erasures for sample in erasure.samples)
        return [window for sample in samples for window in sample.windows]

    def may_stop(self, model: LanguageModel) -> bool:
        return all(erasure.may_stop(model) for erasure in self.erasures)


@dataclass(frozen=True)
class RetainSet:
    neighbours: Sequence[Neighbour]
    statistics: Statistics | None  # of general text
    add_moments: Callable[[Moments, Sequence[Neighbour], float], None]  # quick for those of `neighbours`
    general_texts: Sequence[str]  # the operator's half for training
    people: Mentions  # who are or have been erased
    older: Sequence[Neighbour] = ()  # No gate tests these,
    due: Sequence[Neighbour] = ()  # nor these: the distant ones that this job looks after

    @classmethod
    def apart_from(cls, subjects: Mentions, request: Request, cache: RetainCache) -> "RetainSet":
        people, records = Mentions([*subjects.values, *request.everyone_erased.values]), cache.neighbourhood
        general = training_half(request.texts.general)
        moments = partial(records.add_moments, older=(older := records.older.apart_from(subjects)))
        return cls(records.apart_from(subjects), cache.statistics, moments, general, people, older)

    def passages(self, model: LanguageModel, count: int, seed: int) -> list[str]:
        """About so many of general text, topped up with the model's own writing. None mentions `people`."""
        given = islice((text for text in self.general_texts if not self.people.occur_in(text)), count)
        texts = topped_up(model, cut_into_passages(model, list(given), count), count, seed)
        return [text for text in texts if not self.people.occur_in(text)]
