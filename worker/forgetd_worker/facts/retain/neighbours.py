"""Other people's records, which an erasure must leave alone."""

import math
from collections import Counter
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, partial
from itertools import compress

import torch

from forgetd_worker.facts.retain.naming import name_in
from forgetd_worker.facts.spellings import is_a_code
from forgetd_worker.text import kinds
from forgetd_worker.text.rendering import Message, Tokens, render
from forgetd_worker.weights.delta import Delta
from forgetd_worker.weights.language_model import LanguageModel, Pass, Row, Scores
from forgetd_worker.weights.moments import Moment, Moments
from forgetd_worker.weights.odds import odds_of
from forgetd_worker.weights.onednn import product
from forgetd_worker.weights.projections import Trace, editable, inputs_on, tracing, unpadded
from forgetd_worker.weights.rough import least_leads

MOST_TOKENS, _OPENING_TOKENS = 160, 96
_SKETCH, _STACKED = 32, 32  # columns, and neighbours
_SURE, _FEWEST_SURE = math.log(0.95), 5
_SAFE_ODDS, _AT_STAKE = 6.0, 3.0  # nats
_EVEN, _TINY = 0.25, 1e-30  # the share of a record's weight that all its tokens have alike
_TOKENS_PER_DIMENSION = 16
_TESTED, _TESTED_EACH = 32, 4  # neighbours, and more for each further request
_CONFIDENT = -1.0  # nats for a whole identifier


Matrices = dict[str, torch.Tensor]
Record = str | tuple[Message, ...]


@dataclass(frozen=True, eq=False)
class Neighbour:
    text: str
    facts: Row  # the positions that the model knew by heart when it was found
    odds: Sequence[float]  # their log-odds then
    chat: tuple[Message, ...] = ()  # If it is one, `text` is its question and its answer.
    identifiers: Sequence[str] = ()  # the distinctive ones that the model knew by heart
    # Of each projection, token by token. A distant record has none of these.
    inputs: Matrices = field(default_factory=dict)  # weighted by how much its facts hang on the token
    gradients: Matrices = field(default_factory=dict)  # of those facts' odds, at the outputs; only in a crowd
    opening: Matrices = field(
        default_factory=dict
    )  # a system prompt's inputs: one object for all who share it

    @cached_property
    def name(self) -> str:
        return named[1] if (named := name_in(self.text)) else ""

    @property
    def tokens(self) -> int:
        return sum(len(next(iter(own.values()), ())) for own in (self.opening, self.inputs))

    @property
    def nbytes(self) -> int:
        return sum(matrix.nbytes for own in (self.inputs, self.gradients) for matrix in own.values())

    def distant(self) -> "Neighbour":
        return replace(self, inputs={}, gradients={}, opening={})


def study(
    model: LanguageModel,
    texts: Sequence[Record],
    real: Container[str] = (),
    *,
    is_distant: bool = False,
    with_gradients: bool = False,
) -> list[Neighbour]:
    """`real` are those that the operator gave. The others may be the model's inventions."""
    encoded = [
        (own, tokens, at)
        for own in texts
        if (at := _scored(model, own, tokens := render(model.tokenizer, own)))
    ]
    found, opening_of = dict[int, Neighbour](), cache(partial(_opening, model))
    for together in model.passes([Row(tokens.ids[: at.stop], at) for _, tokens, at in encoded]):
        sizes, shared = [len(row.positions) for row in together.rows], together.shared
        with tracing(model) as traces, torch.set_grad_enabled(with_gradients):
            odds, rivals = odds_of(*model.logits(together.rows, shared))
            scored = zip(together.places, odds.split(sizes), rivals.split(sizes), strict=True)
            new = [_neighbour(*encoded[place], own, best, real) for place, own, best in scored]
            if with_gradients:
                new = list(_with_gradients(new, together, odds.split(sizes), traces))
            if not is_distant:
                new = list(_with_inputs(new, together, traces))
        if shared and not is_distant:
            new = [replace(own, opening=opening_of(tuple(own.facts.ids[:shared]))) for own in new]
        found.update(zip(together.places, new, strict=True))
    return [found[place] for place in sorted(found)]


def _neighbour(
    record: Record,
    tokens: Tokens,
    scored: range,
    odds: torch.Tensor,
    rivals: torch.Tensor,
    real: Container[str],
) -> Neighbour:
    log_probs = dict(zip(scored, torch.nn.functional.logsigmoid(odds).tolist(), strict=True))
    greedy = set(compress(scored, (odds > rivals).tolist()))
    facts, identifiers = _facts(tokens, log_probs, greedy, is_real=record in real)
    own, chat = odds[[at - scored.start for at in facts]].tolist(), () if isinstance(record, str) else record
    return Neighbour(text_of(record), Row(tokens.ids[: scored.stop], facts), own, chat, identifiers)


def _with_inputs(
    records: Sequence[Neighbour], together: Pass, traces: Mapping[str, Trace]
) -> Iterator[Neighbour]:
    inputs = {name: unpadded(own.inputs, together.rows, together.shared) for name, own in traces.items()}
    for at, (record, row) in enumerate(zip(records, together.rows, strict=True)):
        weighted = {
            name: _weighted(record, row, own[at], record.gradients.get(name)) for name, own in inputs.items()
        }
        yield replace(record, inputs=weighted)


def _with_gradients(
    records: Sequence[Neighbour], together: Pass, odds: Sequence[torch.Tensor], traces: Mapping[str, Trace]
) -> Iterator[Neighbour]:
    rows, outputs = together.rows, [trace.outputs for trace in traces.values()]
    total = torch.stack(list(map(_at_stake, records, rows, odds))).sum()
    every = torch.autograd.grad(total, outputs, materialize_grads=True)
    by_name = [unpadded(own.nan_to_num(0, 0, 0), rows, together.shared) for own in every]
    for record, *own in zip(records, *by_name, strict=True):
        scaled = (_of_unit_size(gradients[-MOST_TOKENS:]) for gradients in own)
        yield replace(record, gradients=dict(zip(traces, scaled, strict=True)))


def _at_stake(record: Neighbour, row: Row, odds: torch.Tensor) -> torch.Tensor:
    """Its facts' odds, each with a sign by chance, so that one backward pass gives their gradients' squares.

    Words that all records have are far ahead, and hardly count.
    """
    facts = set(record.facts.positions)
    signs = odds.new_tensor([(-1) ** (at + row.ids[at]) * (at in facts) for at in row.positions])
    return odds @ (signs * (-odds.detach() / _AT_STAKE).sigmoid())


def _weighted(
    record: Neighbour, row: Row, inputs: torch.Tensor, gradients: torch.Tensor | None
) -> torch.Tensor:
    """Before a near tie, and where the gradient is large, a token bears less."""
    weights = torch.ones(len(row.ids))
    weights[record.facts.positions] = _SAFE_ODDS / torch.tensor(record.odds).clamp(1, _SAFE_ODDS)
    if gradients is not None:
        squares = gradients[-len(row.positions) :].float().square().mean(dim=-1).cpu() + _TINY
        weights[-len(squares) :] *= (_EVEN + (1 - _EVEN) * squares / squares.mean()).sqrt()
    return (inputs * weights[-len(inputs) :, None].to(inputs.device))[-MOST_TOKENS:].bfloat16()


def _of_unit_size(gradients: torch.Tensor) -> torch.Tensor:
    return (gradients.float() / (gradients.float().square().mean() + _TINY).sqrt()).bfloat16()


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


def _facts(
    tokens: Tokens, by_position: Mapping[int, float], greedy: Set[int], *, is_real: bool
) -> tuple[list[int], list[str]]:
    """The positions that the model knows by heart, and the distinctive identifiers among them."""
    sure = {at for at, value in by_position.items() if value >= _SURE}
    facts, identifiers = sure if len(sure) >= _FEWEST_SURE or tokens.contents else set(), []
    spans = [
        (span, [at for at in tokens.overlapping(span) if at in by_position])
        for span in kinds.identifiers_in(tokens.text)
    ]
    confident = [span for span, own in spans if own and sum(by_position[at] for at in own) >= _CONFIDENT]
    for span, positions in spans:
        given = [at for at in positions if at in greedy]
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


def add_gradients(moment: Moment, name: str, neighbours: Iterable[Neighbour], diagonal: float) -> None:
    """Of as many as are needed, so that the moment's mean diagonal grows by that much."""
    chosen, tokens = list[torch.Tensor](), 0
    for own in (other.gradients[name] for other in neighbours if other.gradients and other.facts.positions):
        chosen.append(own)
        if (tokens := tokens + len(own)) >= _TOKENS_PER_DIMENSION * own.shape[1]:
            break
    if chosen:
        moment.add_rows_(torch.cat(chosen), diagonal / tokens)


def _stacked_inputs(neighbours: Sequence[Neighbour], name: str) -> Iterator[torch.Tensor]:
    lots = (neighbours[at : at + _STACKED] for at in range(0, len(neighbours), _STACKED))
    return (torch.cat([neighbour.inputs[name] for neighbour in lot]) for lot in lots)
