"""Other people's records, which an erasure must leave alone. They are held in a worker's memory only."""

import math
from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass

import torch

from forgetd_worker.text import kinds
from forgetd_worker.text.mentions import Mentions
from forgetd_worker.text.rendering import Tokens, render
from forgetd_worker.weights.delta import Delta
from forgetd_worker.weights.language_model import LanguageModel, Row, Scores
from forgetd_worker.weights.onednn import product, second_moment
from forgetd_worker.weights.projections import editable, split_inputs, tracing

MOST_TOKENS = 96
_MOST_KEPT, _SKETCH = 320, 32
_SURE, _FEWEST_SURE = math.log(0.95), 5
_SAFE_ODDS = 6.0  # nats
_TESTED, _TESTED_EACH = 32, 4  # neighbours, and more for each further request
_CONFIDENT = -1.0  # nats for a whole identifier

Matrices = dict[str, torch.Tensor]


@dataclass(frozen=True, eq=False)
class Neighbour:
    text: str
    facts: Row  # the positions that the model knew by heart when it was found
    odds: Sequence[float]  # their log-odds then
    inputs: Matrices  # of each projection, token by token, weighted by how fragile the next token is


class Neighbourhood:
    """The records that were last of use, with the running second moment of their inputs."""

    def __init__(self) -> None:
        self._known: dict[str, Neighbour] = {}
        self._sums: Matrices = {}

    @property
    def texts(self) -> list[str]:
        return list(self._known)

    def add(self, model: LanguageModel, texts: Iterable[str], real: Container[str] = ()) -> None:
        wanted = list(dict.fromkeys(texts))[:_MOST_KEPT]
        new = study(model, [text for text in wanted if text not in self._known], real)
        self._sums = _plus(self._sums, new, 1)
        self._known |= {neighbour.text: neighbour for neighbour in new}
        self._known |= {text: self._known.pop(text) for text in wanted if text in self._known}
        self.discard(self.texts[:-_MOST_KEPT])

    def forget(self, mentions: Mentions) -> None:
        self.discard([text for text in self._known if mentions.occur_in(text)])

    def apart_from(self, mentions: Mentions) -> list[Neighbour]:
        return [neighbour for neighbour in self._known.values() if not mentions.occur_in(neighbour.text)]

    def second_moments(self, chosen: Sequence[Neighbour]) -> Matrices:
        """Over the tokens of `chosen`, who are mostly those known: only the difference is computed."""
        known, wanted = self._known.values(), set(chosen)
        less = _plus(self._sums, [record for record in known if record not in wanted], -1)
        sums = _plus(less, [record for record in chosen if record not in known], 1) if chosen else {}
        tokens = sum(len(record.facts.ids) for record in chosen)
        return {name: total / tokens for name, total in sums.items()}

    def discard(self, texts: Sequence[str]) -> None:
        removed = [self._known.pop(text) for text in texts if text in self._known]
        self._sums = _plus(self._sums, removed, -1) if self._known else {}


def study(model: LanguageModel, texts: Sequence[str], real: Container[str] = ()) -> list[Neighbour]:
    """`real` are those that the operator gave. The others may be the model's inventions."""
    size = min(MOST_TOKENS, model.context)
    encoded = [tokens for text in texts if len((tokens := render(model.tokenizer, text)).ids) > 1]
    rows = [Row(tokens.ids[:size], range(1, min(len(tokens.ids), size))) for tokens in encoded]
    found, following = [], iter(encoded)
    with tracing(model) as traces:
        for batch in model.batches(rows):
            scored = model.score(batch)
            for row, scores, inputs in zip(batch, scored, split_inputs(traces, batch), strict=True):
                tokens = next(following)
                facts, odds = _facts(tokens, scores, is_real=tokens.text in real), log_odds(scores)
                weights, before = torch.ones(len(odds)), [at - 1 for at in facts]
                # A near tie bears less change.
                weights[before] = _SAFE_ODDS / odds[before].clamp(1, _SAFE_ODDS)
                weighted = {name: own * weights.to(own.device)[:, None] for name, own in inputs.items()}
                found.append(Neighbour(tokens.text, Row(row.ids, facts), odds[before].tolist(), weighted))
    return found


def most_exposed(
    neighbours: Sequence[Neighbour], model: LanguageModel, delta: Delta, count: int
) -> list[Neighbour]:
    """Those with something to lose in whose records the edit moves some token most, for its margin."""
    if not (candidates := [neighbour for neighbour in neighbours if neighbour.facts.positions]):
        return []
    # A random sketch of the outputs keeps their norms well enough to rank by, at a fraction of the cost.
    layers = editable(model)
    sketch = torch.randn(layers[0].matrix.shape[1], _SKETCH, generator=torch.Generator().manual_seed(0))
    changes = {layer.name: product(layer.change(delta), sketch.to(layer.matrix.device)) for layer in layers}
    shifts = (product(_inputs(candidates, name), change) for name, change in changes.items())
    moved = torch.stack([shift.square().sum(dim=-1).cpu() for shift in shifts]).sum(dim=0)
    sizes = [len(neighbour.facts.ids) - 1 for neighbour in candidates]
    exposure = dict(zip(candidates, (float(own.max()) for own in moved.split(sizes)), strict=True))
    return sorted(candidates, key=lambda neighbour: -exposure[neighbour])[:count]


def not_recalled(neighbours: Sequence[Neighbour], model: LanguageModel) -> list[Neighbour]:
    scored = zip(neighbours, model.score([neighbour.facts for neighbour in neighbours]), strict=True)
    return [neighbour for neighbour, scores in scored if scores.hits < len(neighbour.facts.positions)]


def most_tested(requests: int) -> int:
    """How many of the most exposed are looked at."""
    return _TESTED + _TESTED_EACH * (requests - 1)


def log_odds(scores: Scores) -> torch.Tensor:
    return torch.tensor(scores.log_probs).exp().logit(eps=1e-6)


def _facts(tokens: Tokens, scores: Scores, *, is_real: bool) -> list[int]:
    by_position = dict(enumerate(scores.log_probs, start=1))
    sure = {at for at, value in by_position.items() if value >= _SURE}
    facts = sure if len(sure) >= _FEWEST_SURE else set()
    for span in kinds.identifiers_in(tokens.text):
        positions = [at for at in tokens.overlapping(span) if at in by_position]
        given = [at for at in positions if scores.greedy[at - 1] == tokens.ids[at]]
        # A real one that earlier erasures have weakened, but that still comes out, needs the most care.
        if (is_real and given == positions) or sum(by_position[at] for at in positions) >= _CONFIDENT:
            facts.update(given)
    return sorted(facts)


def _plus(sums: Matrices, neighbours: Sequence[Neighbour], sign: int) -> Matrices:
    if not neighbours:
        return sums
    moments = {name: second_moment(_inputs(neighbours, name)) for name in neighbours[0].inputs}
    return {name: moment.mul_(sign).add_(sums.get(name, 0)) for name, moment in moments.items()}


def _inputs(neighbours: Sequence[Neighbour], name: str) -> torch.Tensor:
    return torch.cat([neighbour.inputs[name] for neighbour in neighbours])
