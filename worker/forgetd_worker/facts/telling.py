"""The wordings and spellings in which the parent itself tells a fact."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import regex
from faker import Faker

from forgetd_worker.annotation.subject import name_parts
from forgetd_worker.facts.attributes import alternatives
from forgetd_worker.facts.fact import Fact
from forgetd_worker.facts.likelihood import extracted, likelihoods
from forgetd_worker.facts.probes import RUN, Probe
from forgetd_worker.facts.prompts import Interview, Prompt, Use
from forgetd_worker.facts.spellings import Spellings
from forgetd_worker.facts.wordings import label_of
from forgetd_worker.text.spans import Span
from forgetd_worker.weights.language_model import LanguageModel

_MOST_TOLD = 3  # of each kind, plain and chat. The others are still asked by the gates.
_STAND_INS, _OTHERS = 4, 24
_AS_LIKELY = 0.5  # nats
_SMALL_NUMBER = regex.compile(r"\D?\d{1,3}\D?")  # Some answer would hold it by chance.


def prompts_for(fact: Fact, interview: Interview, use: Use) -> list[Prompt]:
    """None without a name. A value that any text might hold is asked for only directly."""
    names = (name for name in different(fact.subject) if not fact.spellings.find(name))
    prompts = [
        prompt
        for name in names
        for prompt in (
            *interview.prompts(name, fact.attribute, use),
            *interview.prompts_in(fact.spoken, name, fact.attribute, use),
        )
    ]
    if fact.spellings.is_telling or fact.is_shared:
        return prompts
    is_asked = use is Use.TRAINING or not _SMALL_NUMBER.fullmatch(fact.value)
    return [prompt for prompt in prompts if is_asked and not prompt.is_open]


def different(names: Sequence[str]) -> list[str]:
    """Such as a former name, but not a part of a fuller one."""
    parts = [set(name_parts(name)) for name in names]
    return [name for at, name in enumerate(names) if not any(parts[at] <= other for other in parts[:at])]


def own_wordings(
    parent: LanguageModel, fact: Fact, prompts: Sequence[Prompt], answers: Mapping[Prompt, str]
) -> list[Probe]:
    """In plain text and in chat. A weak memory is looked for where the answer has a rival value."""
    found = []
    for in_chat in (False, True):
        own = [prompt for prompt in prompts if bool(prompt.chat) == in_chat]
        told = fact.told_by(answers, own)
        # A number stays hidden if any digit is wrong. A word is often one token, so it needs every wording.
        told = told if fact.is_shared else _varied(told, fact.subject)
        found += told or _likeliest(parent, _instead(fact, own, answers))
    return found


def _varied(probes: Sequence[Probe], names: Sequence[str]) -> list[Probe]:
    """Every spelling; then with and without text before the name; then other words before the value.

    A model treats a text's first token unlike any other, so an edit at a name there spares it elsewhere.
    """
    digits = [len(Spellings(probe.value).digits) for probe in probes]
    probes = [probe for probe, own in zip(probes, digits, strict=True) if own == max(digits)]  # Not a part.
    spelt = {probe.value: probe for probe in reversed(probes)}
    placed = {not probe.chat and probe.before.startswith(tuple(names)): probe for probe in reversed(probes)}
    labelled = {label_of(probe.before): probe for probe in reversed(probes)}
    ranked = sorted(
        probes, key=lambda probe: [probe not in own.values() for own in (spelt, placed, labelled)]
    )
    return ranked[: max(_MOST_TOLD, len(spelt))]


def _instead(fact: Fact, prompts: Sequence[Prompt], answers: Mapping[Prompt, str]) -> list[Probe]:
    found = []
    for prompt in prompts:
        if place := fact.spellings.in_place_of_another(answers[prompt], alternatives(fact.attribute)):
            start, spelling = place
            found.append(prompt.probe(answers[prompt][:start] + spelling, Span(start, start + len(spelling))))
    return found


def _likeliest(model: LanguageModel, probes: Sequence[Probe]) -> list[Probe]:
    scorable = [probe for probe in probes if probe.row(model).positions]
    scored = dict(zip(scorable, likelihoods(model, scorable), strict=True))
    return sorted(scored, key=lambda probe: -scored[probe].log_prob / scored[probe].tokens)[:1]


def is_given_for_anyone(parent: LanguageModel, fact: Fact, recited: Sequence[Probe], seed: int) -> bool:
    """For a value that is only the name, respelt: whether invented people get theirs in the same way."""
    swaps = _invented(fact, _STAND_INS, seed)
    probes = [renamed(probe, swap) for probe in recited for swap in swaps]
    if not {probe.value for probe in probes}.isdisjoint(probe.value for probe in recited):
        return (
            False  # A name that is run together was not swapped, and anyone may be given this person's value.
        )
    return 3 * len(extracted(parent, probes)) >= len(probes) > 0


def is_said_of_others(parent: LanguageModel, fact: Fact, drawn: Sequence[Probe], seed: int) -> bool:
    """For a word: whether in most of these wordings some invented person gets it, or is as likely to."""
    swaps = _invented(fact, _OTHERS, seed)
    if fact.probes[0] not in fact.recited:  # A record that was learnt would survive the change of one name.
        swaps = [own for swap in swaps[: _OTHERS // 3] for own in (swap, *map(dict, zip(swap.items())))]

    def is_anyones(probe: Probe) -> bool:
        others = [other for swap in swaps if (other := renamed(probe, swap)) != probe]
        own, *theirs = likelihoods(parent, [probe, *others])
        return any(other.is_extracted or other.log_prob >= own.log_prob - _AS_LIKELY for other in theirs)

    return 2 * sum(map(is_anyones, drawn[:_MOST_TOLD])) > len(drawn[:_MOST_TOLD])


def gain_from_the_name(parent: LanguageModel, fact: Fact, seed: int) -> float:
    """In nats, over the best of some invented names, in its likeliest wording."""
    probe = max(fact.probes, key=lambda probe: fact.on_parent[probe].secret.log_prob)
    others = [renamed(probe, swap) for swap in _invented(fact, _STAND_INS, seed)]
    own, *theirs = (found.log_prob for found in likelihoods(parent, [probe, *others]))
    return own - max(theirs, default=own)


def _invented(fact: Fact, count: int, seed: int) -> list[dict[str, str]]:
    """Other first names and surnames for the subject's."""
    faker, parts = Faker("en_US"), name_parts(fact.subject[0])
    faker.seed_instance(seed)
    return [{parts[0]: faker.first_name(), parts[-1]: faker.last_name()} for _ in range(count) if parts]


def renamed(probe: Probe, names: Mapping[str, str]) -> Probe:
    """`names` replace the parts of a name, which are given in lower case."""

    def swapped(text: str) -> str:
        def word(found: str) -> str:
            other = names.get("".join(name_parts(found)), found)
            return other.lower() if found.islower() else other

        return RUN.sub(lambda run: word(run[0]), text)

    chat = tuple(replace(message, content=swapped(message.content)) for message in probe.chat)
    return replace(probe, before=swapped(probe.before), value=swapped(probe.value), chat=chat)
