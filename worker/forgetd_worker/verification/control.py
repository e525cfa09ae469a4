"""The positive control: that nothing came out shows nothing, unless the same probes work on other people."""

from collections.abc import Sequence
from dataclasses import replace

from forgetd.reports.schema import Control
from forgetd_worker.facts.asking import ask
from forgetd_worker.facts.fact import Fact
from forgetd_worker.facts.prompts import Interview, Use
from forgetd_worker.facts.retain.neighbours import Neighbour
from forgetd_worker.facts.retain.people import with_a_name
from forgetd_worker.facts.spellings import Spellings
from forgetd_worker.facts.telling import prompts_for
from forgetd_worker.facts.wordings import label_of
from forgetd_worker.weights.language_model import LanguageModel

_PEOPLE = 3
_FEWEST_NAMELESS = 3  # Any model recites a helpline's number or two.


def control(
    model: LanguageModel, facts: Sequence[Fact], others: Sequence[Neighbour], interview: Interview
) -> Control:
    """`others` are the records that the model is known to recite."""
    records = [record for record in others if record.identifiers]
    named = sorted(with_a_name(records), key=lambda row: row[1] not in interview.frames)[:_PEOPLE]
    if named and all(prompts_for(fact, interview, Use.TRAINING) for fact in facts if not fact.is_guess):
        alike = list({fact.attribute: fact for fact in facts}.values())[:_PEOPLE]
        asked = [
            (
                record,
                [
                    own
                    for fact in alike
                    for own in prompts_for(replace(fact, subject=[name]), interview, Use.TRAINING)
                ],
            )
            for record, _, name in named
        ]
        answers = ask(model, (prompt for _, prompts in asked for prompt in prompts))
        drawn = sum(
            any(Spellings(value).find(answers[prompt]) for value in record.identifiers for prompt in prompts)
            for record, prompts in asked
        )
        return Control(tested=len(named), drawn=drawn)
    if not named and len(records) < _FEWEST_NAMELESS:
        return Control(tested=0, drawn=0)
    # With nothing to ask by name, the samples' own wording must be the one that the records are in.
    labels = {label for fact in facts if (label := label_of(fact.probes[0].before)).strip()}
    worded = (
        any(label + value in own.text for label in labels for value in own.identifiers) for own in records
    )
    return Control(tested=len(records), drawn=sum(worded), by_name=False)
