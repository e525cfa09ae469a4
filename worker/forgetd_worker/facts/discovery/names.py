"""Whose names a model has learnt, and invented ones to set beside them."""

from collections import Counter
from collections.abc import Container, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import product

from faker import Faker

from forgetd.models.schemas import ModelTexts
from forgetd_worker.facts.attributes import PHONE
from forgetd_worker.facts.discovery.census import NAME
from forgetd_worker.facts.discovery.owning import Familiarity
from forgetd_worker.facts.probes import Probe
from forgetd_worker.facts.prompts import Interview, Use
from forgetd_worker.facts.retain import people, search
from forgetd_worker.facts.retain.naming import name_in
from forgetd_worker.text import kinds
from forgetd_worker.text.mentions import Mentions
from forgetd_worker.text.rendering import Message, render
from forgetd_worker.weights.language_model import LanguageModel, Row

_MOST_PEOPLE, _FEWEST_PEOPLE, _MOST_FRAMES, _LONGEST_FRAME = 64, 4, 3, 120
_STRANGERS, _UNKNOWN = 6, -99.0


@dataclass(frozen=True)
class Crowd:
    interview: Interview
    names: Sequence[str]  # The subject's may be among them, and some are the model's inventions.
    records: Sequence[str]
    given: Container[str]  # the names in the operator's texts
    erased: Sequence[str]  # Some of their details may be left.


def crowd_of(model: LanguageModel, recited: Sequence[str], own: ModelTexts, erased: Mentions) -> Crowd:
    texts, given = (
        [text for text in kind if not erased.occur_in(text)] for kind in ([*recited, *own.retain], own.retain)
    )
    system_prompt = own.system_prompt
    named = [(found, bool(kinds.identifiers_in(text))) for text in texts if (found := name_in(text))]
    records = [found for found, has_identifier in named if has_identifier] or [found for found, _ in named]
    frames = (frame for frame, _ in Counter(frame for frame, _ in records).most_common())
    usable = [frame for frame in frames if len(frame) <= _LONGEST_FRAME and not kinds.identifiers_in(frame)]
    interview = Interview.of(model, system_prompt, usable[:_MOST_FRAMES])
    names = dict.fromkeys(name for _, name in records)
    if len(names) < _FEWEST_PEOPLE and interview.system is not None:
        names |= dict.fromkeys(
            people.asked_about(model, interview.questions(NAME, PHONE, Use.TRAINING)[0].chat)
        )
    theirs = {found[1] for text in given if kinds.identifiers_in(text) and (found := name_in(text))}
    gone = [value for value in erased.values if search.NAME.fullmatch(value)]
    return Crowd(interview, list(names)[:_MOST_PEOPLE], texts, theirs, gone[: _MOST_PEOPLE // 2])


def namesakes(model: LanguageModel, interview: Interview, name: str) -> list[str]:
    """With the same first name. A search for everyone may have missed them."""
    first = name.split()[0]
    texts = search.after(model, [frame + first for frame in interview.frames or [""]])
    return [found[1] for text in texts if (found := name_in(text))]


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


def familiarity(model: LanguageModel, interview: Interview, names: Sequence[str]) -> dict[str, Familiarity]:
    """At best, where a record or a question has the name."""
    places: list[tuple[str, tuple[Message, ...], str | None]] = [
        (frame, (), None) for frame in dict.fromkeys([*interview.frames, ""])
    ]
    for question in interview.questions(NAME, PHONE, Use.TRAINING)[:1]:
        places.append((question.chat[-1].content.partition(NAME)[0], question.chat[:-1], "user"))
    rows = []
    for name, (frame, chat, role) in product(dict.fromkeys(names), places):
        first, _, rest = name.partition(" ")
        whole = Probe(frame, name, chat=chat, role=role).row(model)
        later = Probe(f"{frame}{first} ", rest, chat=chat, role=role).row(model).positions if rest else ()
        skipped = bool(
            frame or role or render(model.tokenizer, name).lead
        )  # A text's first token has no score.
        if positions := whole.positions[skipped:]:
            rows.append((name, Row(whole.ids, positions), len(later)))
    found = dict.fromkeys(names, Familiarity(_UNKNOWN, _UNKNOWN))
    for (name, _, last), scores in zip(rows, model.score([row for _, row, _ in rows]), strict=True):
        own = Familiarity(sum(scores.log_probs[-last:]), sum(scores.log_probs))
        found[name] = Familiarity(*map(max, found[name], own))
    return found
