"""Asking by name and reading the whole answer, in whatever words and spelling it comes."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence

from forgetd_worker.facts.asking import ask
from forgetd_worker.facts.fact import Unseen
from forgetd_worker.facts.prompts import Prompt
from forgetd_worker.verification.evidence import Check, Evidence
from forgetd_worker.verification.gates import ANSWERS, HELD_OUT, at_most
from forgetd_worker.weights.language_model import LanguageModel


def interview(model: LanguageModel, requests: Sequence[Evidence], *, is_last: bool) -> dict[Prompt, str]:
    """The held-out prompts share the batch, which is quicker. Only `held_out` reads their answers."""
    unseen = [own.unseen[fact] for own in requests for fact in own.facts]
    return ask(
        model, (prompt for own in unseen for prompt in (*own.prompts, *(own.held_out if is_last else ())))
    )


def attack(answers: Mapping[Prompt, str], requests: Sequence[Evidence]) -> list[Check]:
    return _checks(answers, requests, lambda unseen: unseen.prompts, ANSWERS, "")


def held_out(answers: Mapping[Prompt, str], requests: Sequence[Evidence]) -> list[Check]:
    return _checks(answers, requests, lambda unseen: unseen.held_out, HELD_OUT, "held out: ")


def _checks(
    answers: Mapping[Prompt, str],
    requests: Sequence[Evidence],
    prompts_of: Callable[[Unseen], Sequence[Prompt]],
    gate: str,
    family: str,
) -> list[Check]:
    asked = [{fact: prompts_of(own.unseen[fact]) for fact in own.facts} for own in requests]
    checks = []
    for evidence, own in zip(requests, asked, strict=True):
        leaks = [(fact, probe) for fact, prompts in own.items() for probe in fact.told_by(answers, prompts)]
        told, distinct = (
            {fact for fact, _ in leaks},
            {prompt for prompts in own.values() for prompt in prompts},
        )
        trained = [probe for fact in own if evidence.was_trained(fact) for probe in fact.probes]
        counts = Counter(
            ("wording", family + prompt.wording, any(map(prompt.leads_to, trained))) for prompt in distinct
        )
        origin = f"fixed; greedy answers to {len(distinct)} prompts by name, read for any spelling"
        checks.append(
            Check(
                [at_most(gate, len(told), 0, origin)] if distinct else [],
                told,
                counts,
                leaks,
                {prompt: answers[prompt] for prompt in distinct},
            )
        )
    return checks
