"""Drawing every record that a model recites about people, each under its owner's name."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import product

from forgetd_worker.facts.asking import Answer, answers_to
from forgetd_worker.facts.probes import Probe
from forgetd_worker.facts.prompts import Prompt
from forgetd_worker.facts.retain.naming import name_in
from forgetd_worker.facts.retain.surveying import CONFIDENT, FAMILIAR, draw_names, telling_identifiers
from forgetd_worker.progress import Progress
from forgetd_worker.text import kinds
from forgetd_worker.text.mentions import Mentions
from forgetd_worker.text.rendering import render
from forgetd_worker.text.spans import Span
from forgetd_worker.weights.language_model import LanguageModel
from forgetd_worker.weights.reciting import recite

_MOST_FRAMES, _DRAWS, _MOST_ROUNDS = 8, 1024, 64
_FEW_NEW = 0.005  # A round that brings a smaller share of new people is the last.
_FIRSTS_AT_ONCE, _SURNAMES, _PAST_THE_SURNAME = 8, 32, 12  # the last in tokens
_AS_LIKELY = 2.0  # nats: two people may share a number

Opening = tuple[str, str]  # the words before a name, and the name


@dataclass(frozen=True)
class Recital:
    name: str
    text: str
    claims: dict[str, float]  # each identifier that the model is sure of: its log-probability and the name's


def crawl(
    model: LanguageModel, known: Iterable[str], left_out: Mentions, seed: int, progress: Progress
) -> list[Recital]:
    """Names are drawn after the words that the known records open with, and asked in each such wording."""
    openings = [found for text in known if (found := name_in(text)) and not kinds.identifiers_in(found[0])]
    frames = [frame for frame, _ in Counter(frame for frame, _ in openings).most_common(_MOST_FRAMES)]
    asked, recitals = set[Opening](), list[Recital]()

    def ask(more: Iterable[Opening]) -> set[str]:
        """Returns everyone who has been met."""
        new = sorted(own for own in set(more) - asked if not left_out.occur_in("".join(own)))
        asked.update(new)
        recitals.extend(own for own in _recitals(model, new, left_out) if not left_out.occur_in(own.text))
        return {own.name for own in _of_owners(recitals)}

    people, followed = ask(openings), set[str]()
    for turn in range(_MOST_ROUNDS if frames else 0):
        progress(turn / (turn + 4))
        count, before = _DRAWS // len(frames), len(people)
        people = ask(
            (frame, name)
            for place, frame in enumerate(frames)
            for name in draw_names(model, frame, count, seed + turn * len(frames) + place)
        )
        firsts = {name.split()[0] for name in people} - followed
        followed |= firsts
        people = ask(own for frame in frames[:2] for own in _with_first_names(model, frame, sorted(firsts)))
        if len(people) - before <= _FEW_NEW * before:
            break
    ask(product(frames, people))
    return _of_owners(recitals)


def _with_first_names(model: LanguageModel, frame: str, firsts: Sequence[str]) -> Iterator[Opening]:
    """Among thousands, most draws are inventions. But few surnames are likely after any one first name."""
    for at in range(0, len(firsts), _FIRSTS_AT_ONCE):
        starts = [render(model.tokenizer, frame + own).ids for own in firsts[at : at + _FIRSTS_AT_ONCE]]
        length, lead = max(map(len, starts)) + _PAST_THE_SURNAME, render(model.tokenizer, "a").lead
        found = recite(model, starts, length, _SURNAMES * len(starts), FAMILIAR)
        yield from filter(None, (name_in(model.decode(ids[lead:])) for ids in found))


def _recitals(model: LanguageModel, openings: Sequence[Opening], left_out: Mentions) -> list[Recital]:
    rows = {own: row for own in openings if (row := Probe(*own).row(model)).positions}
    prompts = {own: Prompt("".join(own), is_open=True) for own in rows}
    answers = answers_to(model, prompts.values())
    return [
        _recital(name, prompt.text, answers[prompt], sum(scores.log_probs), left_out)
        for ((_, name), prompt), scores in zip(prompts.items(), model.score([*rows.values()]), strict=True)
    ]


def _recital(name: str, opening: str, answer: Answer, of_name: float, left_out: Mentions) -> Recital:
    """A model that has no more to say repeats an identifier, or gives another person's. It ends there."""
    text, start, claims = opening + answer.text, len(opening), dict[str, float]()
    for span in telling_identifiers(text):
        if text.index(span.of(text)) < span.start or left_out.occur_in(span.of(text)):
            return Recital(name, text[: span.start].rstrip(), claims)
        if (own := answer.log_prob_of(Span(span.start - start, span.end - start))) >= CONFIDENT:
            claims[span.of(text)] = of_name + own
    return Recital(name, text, claims)


def _of_owners(recitals: Sequence[Recital]) -> list[Recital]:
    """Under a name that it has invented, a model may be just as sure of somebody's number. But that name is
    less likely.
    """
    claims = sorted((odds, value, own.name) for own in recitals for value, odds in own.claims.items())
    best = {value: odds for odds, value, _ in claims}
    owned = {(name, value) for odds, value, name in claims if odds >= best[value] - _AS_LIKELY}
    return [own for own in recitals if any((own.name, value) in owned for value in own.claims)]
