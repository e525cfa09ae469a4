"""Drawing people at random from a model that knows more of them than a search finds."""

from collections.abc import Iterable, Mapping, Sequence, Set
from random import Random

import torch

from forgetd.models.retained import UnprotectedFact
from forgetd_worker.facts.asking import ask
from forgetd_worker.facts.likelihood import likelihoods
from forgetd_worker.facts.probes import Probe
from forgetd_worker.facts.prompts import Prompt
from forgetd_worker.facts.retain.naming import name_in
from forgetd_worker.facts.retain.neighbours import Neighbour
from forgetd_worker.facts.retain.people import frames_of, with_a_name
from forgetd_worker.facts.spellings import is_a_code
from forgetd_worker.text import kinds
from forgetd_worker.text.mentions import Mentions
from forgetd_worker.text.rendering import render
from forgetd_worker.text.spans import Span
from forgetd_worker.weights.capacity import rows_that_fit
from forgetd_worker.weights.decoding import sample_from
from forgetd_worker.weights.language_model import LanguageModel

_CROWD = 48  # people: a search that finds fewer had room for more
_DRAWS, _MOST_LOTS, _NAME_TOKENS = 512, 6, 10
FAMILIAR = -5.0  # nats, for a surname after a first name
_FAR_LESS_LIKELY, _COMPARED = 3.0, 32  # nats below the lowest tenth, of about so many known names
FEWEST, _MOST = 32, 192  # people in the sample
CONFIDENT = -1.0  # nats. Under a name that it has invented, a model is less sure whose value to give.


def is_crowded(known: Sequence[Neighbour]) -> bool:
    return len({name for own, _, name in with_a_name(known) if own.identifiers}) >= _CROWD


def survey(
    model: LanguageModel, known: Sequence[Neighbour], left_out: Mentions, seed: int
) -> tuple[list[UnprotectedFact], list[str]]:
    """A fact of each of some new people, to hold out; and the other new people's records, to protect."""
    records, draws = with_a_name(known), Random(seed)
    frames, met = frames_of(known, []), {name for *_, name in records}
    new = _new_people(model, frames, met, seed)
    taken = Mentions([*left_out.values, *(value for own in known for value in own.identifiers)])
    facts = _recited_facts(model, new, max(len(own.text) for own, *_ in records), taken, draws)
    texts = [fact.text for fact in facts]
    real = set(of_real_people(model, texts, texts))
    facts = [fact for fact in facts if fact.text in real]
    held = draws.sample(facts, min(len(facts) // 2, _MOST) if len(facts) >= 2 * FEWEST else 0)
    return held, [fact.text for fact in facts if fact not in held]


def _new_people(model: LanguageModel, frames: Sequence[str], met: Set[str], seed: int) -> dict[str, str]:
    """Each with the frame that drew it. Most names that a model draws may be its inventions."""
    new: dict[str, str] = {}
    for lot in range(_MOST_LOTS):
        before = len(new)
        for place, frame in enumerate(frames):
            drawn = draw_names(model, frame, _DRAWS // len(frames), seed + lot * len(frames) + place)
            new |= dict.fromkeys(familiar(model, frame, [own for own in drawn if own not in met]), frame)
        if len(new) - before < FEWEST or len(new) >= _DRAWS:
            break
    return new


def familiar(model: LanguageModel, frame: str, names: Iterable[str]) -> list[str]:
    """Those whose surname the model expects after their first name. The surest first."""
    parts = {name: name.rpartition(" ") for name in names}
    rows = {name: Probe(f"{frame}{first} ", last).row(model) for name, (first, _, last) in parts.items()}
    rows = {name: row for name, row in rows.items() if row.positions}
    scored = zip((sum(scores.log_probs) for scores in model.score([*rows.values()])), rows, strict=True)
    return [name for value, name in sorted(scored, reverse=True) if value >= FAMILIAR]


def of_real_people(model: LanguageModel, texts: Sequence[str], known: Sequence[str]) -> list[str]:
    """Under a name that it has invented, a model gives or garbles somebody's number, perhaps a subject's.

    Such a name is far less likely than those that it was taught.
    """
    usual = sorted(_of_names(model, known[:: max(len(known) // _COMPARED, 1)] if texts else []).values())
    least = usual[len(usual) // 10] - _FAR_LESS_LIKELY if usual else -torch.inf
    found = _of_names(model, texts)
    return [text for text in texts if found.get(text, least) >= least]


def _of_names(model: LanguageModel, texts: Iterable[str]) -> dict[str, float]:
    """The log-probability of each record's name, after the words before it."""
    rows = {text: Probe(*named).row(model) for text in texts if (named := name_in(text))}
    rows = {text: row for text, row in rows.items() if row.positions}
    return {text: sum(own.log_probs) for text, own in zip(rows, model.score([*rows.values()]), strict=True)}


def _recited_facts(
    model: LanguageModel, frames: Mapping[str, str], longest: int, left_out: Mentions, draws: Random
) -> list[UnprotectedFact]:
    """For each name, after its frame: one identifier of its record, if the model is sure of it."""
    prompts = {name: Prompt(frame + name, is_open=True) for name, frame in frames.items()}
    answers, facts = ask(model, prompts.values()), []
    for name, prompt in prompts.items():
        whole = prompt.text + answers[prompt]
        spans = [span for span in telling_identifiers(whole) if span.end <= longest]
        spans = [span for span in spans if whole.index(span.of(whole)) == span.start]  # Any model can copy.
        if spans and not left_out.occur_in(text := whole[:longest]):
            span = draws.choice(spans)
            parts = {"before": text[: span.start], "value": span.of(text), "after": text[span.end :]}
            facts.append(UnprotectedFact(name=name, **parts))
    return _surest_for_each_value(model, facts)


def probe_of(fact: UnprotectedFact) -> Probe:
    return Probe(fact.before, fact.value, fact.after)


def draw_names(model: LanguageModel, frame: str, count: int, seed: int) -> list[str]:
    """At temperature 1, each comes about as often as the model was taught it."""
    opening = render(model.tokenizer, frame.rstrip(" ")).ids or render(model.tokenizer, "\n").ids
    length, generator = min(_NAME_TOKENS, model.context - len(opening)), torch.Generator().manual_seed(seed)
    size, start = rows_that_fit(model.module, len(opening) + length), len(model.decode(opening))
    lots = (min(size, count - done) for done in range(0, count, size))
    rows = (ids for lot in lots for ids in sample_from(model, [opening], length, generator, copies=lot))
    return [
        named[1] for ids in rows if (named := name_in(model.decode(ids)[start:])) and not named[0].strip()
    ]


def telling_identifiers(text: str) -> list[Span]:
    return [span for span in kinds.identifiers_in(text) if "@" in span.of(text) or is_a_code(span.of(text))]


def _surest_for_each_value(model: LanguageModel, facts: Sequence[UnprotectedFact]) -> list[UnprotectedFact]:
    scored = zip(facts, likelihoods(model, [*map(probe_of, facts)]), strict=True)
    taken, kept = set[str](), []
    for fact, own in sorted(scored, key=lambda pair: -pair[1].log_prob):
        values = {span.of(fact.text) for span in telling_identifiers(fact.text)}
        if own.is_extracted and own.log_prob >= CONFIDENT and taken.isdisjoint(values):
            kept.append(fact)
            taken |= values
    return kept
