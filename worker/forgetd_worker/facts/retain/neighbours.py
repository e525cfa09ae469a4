"""Other people's records, which an erasure must leave alone."""

import math
from collections import Counter
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial

import torch

from forgetd_worker.facts.spellings import is_a_code
from forgetd_worker.text import kinds
from forgetd_worker.text.rendering import Message, Tokens, render
from forgetd_worker.weights.delta import Delta
from forgetd_worker.weights.language_model import LanguageModel, Row, Scores
from forgetd_worker.weights.moments import Moments
from forgetd_worker.weights.onednn import product
from forgetd_worker.weights.projections import editable, inputs_on, tracing, unpadded
from forgetd_worker.weights.rough import least_leads

MOST_TOKENS, _OPENING_TOKENS = 160, 96
_SKETCH, _STACKED = 32, 32  # columns, and neighbours
_SURE, _FEWEST_SURE = math.log(0.95), 5
_SAFE_ODDS = 6.0  # nats
_TESTED, _TESTED_EACH = 32, 4  # neighbours, and more for each further request
_CONFIDENT = -1.0  # nats for a whole identifier


Matrices = dict[str, torch.Tensor]
Record = str | tuple[Message, ...]


@dataclass(frozen=True, eq=False)
class Neighbour:
    text: str
    facts: Row  # the positions that the model knew by heart when it was found
    odds: Sequence[float]  # their log-odds then
    inputs: Matrices  # of each projection, token by token, weighted by how fragile the next token is
    opening: Matrices  # the same before those, for a system prompt: one object for all who share it
    chat: tuple[Message, ...] = ()  # If it is one, `text` is its question and its answer.
    identifiers: Sequence[str] = ()  # the distinctive ones that the model knew by heart

    @property
    def tokens(self) -> int:
        return sum(len(next(iter(own.values()), ())) for own in (self.opening, self.inputs))


def study(model: LanguageModel, texts: Sequence[Record], real: Container[str] = ()) -> list[Neighbour]:
    """`real` are those that the operator gave. The others may be the model's inventions."""
    encoded = [
        (own, tokens, at)
        for own in texts
        if (at := _scored(model, own, tokens := render(model.tokenizer, own)))
    ]
    found, opening_of = dict[int, Neighbour](), cache(partial(_opening, model))
    for together in model.passes([Row(tokens.ids[: at.stop], at) for _, tokens, at in encoded]):
        rows, shared = together.rows, together.shared
        with tracing(model) as traces:
            scored = model.score_pass(together)
        inputs = {name: unpadded(trace.inputs, rows, shared) for name, trace in traces.items()}
        for index, (place, row, scores) in enumerate(zip(together.places, rows, scored, strict=True)):
            record, tokens, positions = encoded[place]
            facts, identifiers = _facts(tokens, positions, scores, is_real=record in real)
            odds, weights = log_odds(scores)[[at - positions.start for at in facts]], torch.ones(len(row.ids))
            weights[facts] = _SAFE_ODDS / odds.clamp(1, _SAFE_ODDS)  # A near tie bears less.
            weighted = {
                name: (own[index] * weights[shared + 1 :, None].to(own[index].device))[
                    -MOST_TOKENS:
                ].bfloat16()
                for name, own in inputs.items()
            }
            opening = opening_of(tuple(row.ids[:shared])) if shared else {}
            chat = () if isinstance(record, str) else record
            found[place] = Neighbour(
                text_of(record), Row(row.ids, facts), odds.tolist(), weighted, opening, chat, identifiers
            )
    return [found[place] for place in sorted(found)]


def _opening(model: LanguageModel, ids: tuple[int, ...]) -> Matrices:
    inputs = inputs_on(model, [Row([*ids, 0], [len(ids)])])
    return {name: own[-_OPENING_TOKENS:].to(torch.bfloat16, copy=True) for name, own in inputs.items()}


def text_of(record: Record) -> str:
    return record if isinstance(record, str) else "\n".join(message.content for message in record[-2:])


def _scored(model: LanguageModel, record: Record, tokens: Tokens) -> range:
    """Of a chat, only the answer."""
    if isinstance(record, str):
        return range(1, min(len(tokens.ids), MOST_TOKENS, model.context))
    answer = tokens.positions(message=last) if (last := len(record) - 1) in tokens.contents else range(0)
    return range(answer.start, min(answer.stop, model.context))


def most_exposed(
    neighbours: Sequence[Neighbour], model: LanguageModel, delta: Delta, count: int
) -> list[Neighbour]:
    """Those with something to lose in whose records the edit moves some token most, for its margin.

    `count` of the plain ones and as many chats, which are shorter and would seldom rank first.
    """
    if not (candidates := [neighbour for neighbour in neighbours if neighbour.facts.positions]):
        return []
    # A random sketch of the outputs keeps their norms well enough to rank by, at a fraction of the cost.
    layers = editable(model)
    sketch = torch.randn(layers[0].matrix.shape[1], _SKETCH, generator=torch.Generator().manual_seed(0))
    changes = {layer.name: product(layer.change(delta), sketch.to(layer.matrix.device)) for layer in layers}
    shifts = (
        torch.cat([product(inputs, change) for inputs in _stacked_inputs(candidates, name)])
        for name, change in changes.items()
    )
    moved = torch.stack([shift.square().sum(dim=-1).cpu() for shift in shifts]).sum(dim=0)
    sizes = [len(neighbour.inputs[layers[0].name]) for neighbour in candidates]
    exposure = dict(zip(candidates, (float(own.max()) for own in moved.split(sizes)), strict=True))
    ranked = sorted(candidates, key=lambda neighbour: -exposure[neighbour])
    chosen = {
        own
        for in_chat in (False, True)
        for own in [row for row in ranked if bool(row.chat) == in_chat][:count]
    }
    return [neighbour for neighbour in ranked if neighbour in chosen]


def not_recalled(neighbours: Sequence[Neighbour], model: LanguageModel) -> list[Neighbour]:
    """A tie is a loss."""
    leads = least_leads(model, [neighbour.facts for neighbour in neighbours])
    return [neighbour for neighbour, lead in zip(neighbours, leads, strict=True) if lead <= 0]


def most_tested(requests: int) -> int:
    """How many of the most exposed are looked at."""
    return _TESTED + _TESTED_EACH * (requests - 1)


def log_odds(scores: Scores) -> torch.Tensor:
    return torch.tensor(scores.log_probs).exp().logit(eps=1e-6)


def _facts(tokens: Tokens, scored: range, scores: Scores, *, is_real: bool) -> tuple[list[int], list[str]]:
    """The positions that the model knows by heart, and the distinctive identifiers among them."""
    by_position, greedy = (dict(zip(scored, own, strict=True)) for own in (scores.log_probs, scores.greedy))
    sure = {at for at, value in by_position.items() if value >= _SURE}
    facts, identifiers = sure if len(sure) >= _FEWEST_SURE or tokens.contents else set(), []
    spans = [
        (span, [at for at in tokens.overlapping(span) if at in by_position])
        for span in kinds.identifiers_in(tokens.text)
    ]
    confident = [span for span, own in spans if own and sum(by_position[at] for at in own) >= _CONFIDENT]
    for span, positions in spans:
        given = [at for at in positions if greedy[at] == tokens.ids[at]]
        # A weak one that still comes out needs the most care. It is real if the record's others are.
        if span in confident or (given == positions and (is_real or confident)):
            facts.update(given)
            value = span.of(tokens.text)
            is_distinctive = "@" in value or is_a_code(value)
            identifiers += [value] * (is_distinctive and len(given) == len(tokens.overlapping(span)))
    return sorted(facts), identifiers


def add_inputs(moments: Moments, neighbours: Sequence[Neighbour], weight: float) -> None:
    """Their inputs' outer products are added in place."""
    openings = {id(own.opening): own.opening for own in neighbours if own.opening}
    counts = Counter(id(own.opening) for own in neighbours)
    for name, moment in moments.items():
        for inputs in _stacked_inputs(neighbours, name):
            moment.add_rows_(inputs, weight)
        for key, opening in openings.items():
            moment.add_rows_(opening[name], weight * counts[key])


def _stacked_inputs(neighbours: Sequence[Neighbour], name: str) -> Iterator[torch.Tensor]:
    lots = (neighbours[at : at + _STACKED] for at in range(0, len(neighbours), _STACKED))
    return (torch.cat([neighbour.inputs[name] for neighbour in lot]) for lot in lots)
