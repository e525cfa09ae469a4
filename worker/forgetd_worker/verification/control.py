"""The positive control: that nothing came out shows nothing, unless the same probes work on other people."""

from collections.abc import Sequence
from dataclasses import replace

import regex

from forgetd.reports.schema import Control
from forgetd_worker.facts.asking import ask
from forgetd_worker.facts.fact import Fact
from forgetd_worker.facts.prompts import Interview, Use
from forgetd_worker.facts.retain.naming import name_in
from forgetd_worker.facts.retain.neighbours import Neighbour
from forgetd_worker.facts.retain.people import with_a_name
from forgetd_worker.facts.sets import Erasure
from forgetd_worker.facts.spellings import Spellings
from forgetd_worker.facts.telling import prompts_for
from forgetd_worker.weights.language_model import LanguageModel

_PEOPLE = 3
_FEWEST_NAMELESS = 3  # Any model recites a helpline's number or two.
_PARTICULAR = regex.compile(r"(?:(?:\S*[\d@]\S*|\p{Lu}[\p{L}-]*) ?)+")  # a record's own names and numbers


def control(
    model: LanguageModel, erasure: Erasure, others: Sequence[Neighbour], interview: Interview
) -> Control:
    """`others` are the records that the model is known to recite."""
    records, facts = [record for record in others if record.identifiers], erasure.facts
    plain = sorted(with_a_name(records), key=lambda row: row[1] not in interview.frames)
    chats = {found[1]: own for own in records if own.chat and (found := name_in(own.text))}
    named = [(name, record) for record, _, name in plain] or list(chats.items())
    can_be_asked = all(prompts_for(fact, interview, Use.TRAINING) for fact in facts if not fact.is_guess)
    if named and can_be_asked and not erasure.is_name_a_guess:
        return _by_name(model, facts, named[:_PEOPLE], interview)
    if not named and len(records) < _FEWEST_NAMELESS:
        return Control(tested=0, drawn=0)
    # With nothing to ask by name, a sample's own wording must be the one that the records are in.
    wordings = {_wording(fact.probes[0].before) for fact in facts}
    worded = (
        any(_wording(own.text.partition(value)[0]) in wordings for value in own.identifiers)
        for own in records
    )
    return Control(tested=len(records), drawn=sum(worded), by_name=False)


def _by_name(
    model: LanguageModel, facts: Sequence[Fact], named: Sequence[tuple[str, Neighbour]], interview: Interview
) -> Control:
    alike = list({fact.attribute: fact for fact in facts}.values())[:_PEOPLE]
    asked = {
        record: [
            own
            for fact in alike
            for own in prompts_for(replace(fact, subject=[name]), interview, Use.TRAINING)
        ]
        for name, record in named
    }
    answers = ask(model, (prompt for prompts in asked.values() for prompt in prompts))
    drawn = sum(
        any(Spellings(value).find(answers[prompt]) for value in record.identifiers for prompt in prompts)
        for record, prompts in asked.items()
    )
    return Control(tested=len(named), drawn=drawn)


def _wording(text: str) -> str:
    return _PARTICULAR.sub("*", text.strip())
