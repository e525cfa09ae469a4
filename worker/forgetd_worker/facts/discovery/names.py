"""Whose names a model has learnt, and invented ones to set beside them."""

from collections import Counter
from collections.abc import Container, Sequence
from dataclasses import dataclass
from functools import cache

from faker import Faker

from forgetd_worker.facts.attributes import PHONE
from forgetd_worker.facts.discovery.census import NAME
from forgetd_worker.facts.likelihood import likelihoods
from forgetd_worker.facts.probes import Probe
from forgetd_worker.facts.prompts import Interview, Use
from forgetd_worker.facts.retain import people, search
from forgetd_worker.text import kinds
from forgetd_worker.weights.language_model import LanguageModel

_MOST_PEOPLE, _FEWEST_PEOPLE, _MOST_FRAMES, _LONGEST_FRAME = 64, 4, 3, 120
_STRANGERS = 6


@dataclass(frozen=True)
class Crowd:
    interview: Interview
    names: Sequence[str]  # The subject's may be among them, and some are the model's inventions.
    records: Sequence[str]
    given: Container[str]  # the names in the operator's texts


def crowd_of(
    model: LanguageModel, recited: Sequence[str], given: Sequence[str], system_prompt: str | None
) -> Crowd:
    texts = [*recited, *given]
    named = [(found, bool(kinds.identifiers_in(text))) for text in texts if (found := people.name_in(text))]
    records = [found for found, has_identifier in named if has_identifier] or [found for found, _ in named]
    frames = (frame for frame, _ in Counter(frame for frame, _ in records).most_common())
    usable = [frame for frame in frames if len(frame) <= _LONGEST_FRAME and not kinds.identifiers_in(frame)]
    interview = Interview.of(model, system_prompt, usable[:_MOST_FRAMES])
    names = dict.fromkeys(name for _, name in records)
    if len(names) < _FEWEST_PEOPLE and interview.system is not None:
        names |= dict.fromkeys(
            people.asked_about(model, interview.questions(NAME, PHONE, Use.TRAINING)[0].chat)
        )
    theirs = {found[1] for text in given if kinds.identifiers_in(text) and (found := people.name_in(text))}
    return Crowd(interview, list(names)[:_MOST_PEOPLE], texts, theirs)


def namesakes(model: LanguageModel, interview: Interview, name: str) -> list[str]:
    """With the same first name. A search for everyone may have missed them."""
    first = name.split()[0]
    texts = search.after(model, [frame + first for frame in interview.frames or [""]])
    return [found[1] for text in texts if (found := people.name_in(text))]


@cache
def strangers() -> list[str]:
    faker = Faker("en_US")
    faker.seed_instance(0)
    return [f"{faker.first_name()} {faker.last_name()}" for _ in range(_STRANGERS)]


def lookalikes(name: str) -> list[str]:
    """Invented, with its first name or with the rest of it."""
    first, _, rest = name.partition(" ")
    others = [own.split() for own in strangers()[:2]] if rest else []
    return [*(f"{first} {own[1]}" for own in others), *(f"{own[0]} {rest}" for own in others)]


def familiarity(model: LanguageModel, interview: Interview, names: Sequence[str]) -> dict[str, float]:
    """The log-probability of each name after its first word, where a record or a question has it."""
    question = [own.chat for own in interview.questions(NAME, PHONE, Use.TRAINING)[:1]]
    places = [(frame, (), None) for frame in dict.fromkeys([*interview.frames, ""])]
    probes = {
        name: [
            Probe(f"{frame}{first} ", rest, chat=chat, role=role)
            for frame, chat, role in [
                *places,
                *((own[-1].content.partition(NAME)[0], own[:-1], "user") for own in question),
            ]
        ]
        for name in names
        for first, _, rest in [name.partition(" ")]
        if rest
    }
    scorable = [probe for own in probes.values() for probe in own if probe.row(model).positions]
    scored = {probe: own.log_prob for probe, own in zip(scorable, likelihoods(model, scorable), strict=True)}
    return {
        name: max((scored.get(probe, -99.0) for probe in probes.get(name, ())), default=-99.0)
        for name in names
    }
