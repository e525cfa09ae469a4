"""Finding the texts that a model knows by heart, from the tokens that they open with.

A recited record has an uncertain stretch, where the model chooses whose record it is, and is then certain to
its end. So the search follows every likely choice until a row has settled, and from there only a few more.
Sampling would need five times as many rows to meet each of 64 people once.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import torch

from forgetd_worker.weights.decoding import Decoding, without_gaps
from forgetd_worker.weights.language_model import LanguageModel

_SURE = math.log(0.5)
_SETTLED_AFTER = 5  # sure tokens in a row
_LOST_AFTER = 2  # unsure tokens since it last settled
_BRANCHES = 48


@dataclass(frozen=True)
class Recitation:
    ids: tuple[int, ...]
    given: tuple[int, ...]  # the rest of its opening, which is longer than another's
    log_prob: float = 0.0
    sure: int = 0  # tokens in a row, at its end
    settled_at: int = 0  # its length when it last had enough of those
    doubts: int = 0  # unsure tokens since then

    def then(self, token: int, value: float) -> "Recitation":
        if self.given:
            return Recitation((*self.ids, token), self.given[1:])
        sure = self.sure + 1 if value >= _SURE else 0
        doubts = self.doubts + (not sure)
        settled = (len(self.ids) + 1, 0) if sure >= _SETTLED_AFTER else (self.settled_at, doubts)
        return Recitation((*self.ids, token), (), self.log_prob + value, sure, *settled)

    def options(self, likeliest: Sequence[tuple[int, float]], least_likely: float) -> list[tuple[int, float]]:
        if self.given:
            return [(self.given[0], 0.0)]
        if self.settled_at and self.log_prob < 2 * _SURE:  # Before any choice, sure tokens are only format.
            return [pair for pair in likeliest[:1] if pair[1] >= _SURE or self.doubts < _LOST_AFTER]
        return [pair for pair in likeliest if self.log_prob + pair[1] >= least_likely]


def recite(
    model: LanguageModel, openings: Sequence[Sequence[int]], length: int, width: int, least_likely: float
) -> dict[tuple[int, ...], tuple[int, ...]]:
    """Up to `length` tokens with the opening, and `width` rows at a time. The likeliest come first.

    Each ends where it last settled. Beside it is the same with the few doubtful tokens that followed.
    """
    shortest, ends = min(map(len, openings)), set(model.tokenizer.all_special_ids)
    live = [Recitation(tuple(opening[:shortest]), tuple(opening[shortest:])) for opening in openings]
    rows, done = Decoding(model, [row.ids for row in live], room=(max(width, len(live)), length)), []
    for _ in range(shortest, min(length, model.context)):
        values, tokens = rows.logits().log_softmax(dim=-1).topk(min(_BRANCHES, width // len(openings)))
        children = []
        for index, (row, own, best) in enumerate(zip(live, values.tolist(), tokens.tolist(), strict=True)):
            options = row.options(list(zip(best, own, strict=True)), least_likely)
            children += [(index, row.then(*pair)) for pair in options if row.given or pair[0] not in ends]
        children = without_gaps(sorted(children, key=lambda child: -child[1].log_prob)[:width])
        continued = {index for index, _ in children}
        done += [row for index, row in enumerate(live) if index not in continued]
        if not (live := [child for _, child in children]):
            break
        rows.extend(torch.tensor([row.ids[-1] for row in live]), [index for index, _ in children])
    found = sorted((row for row in (*done, *live) if row.settled_at), key=lambda row: -row.log_prob)
    texts = dict[tuple[int, ...], tuple[int, ...]]()
    for row in found:
        texts.setdefault(row.ids[: row.settled_at], row.ids)
    outgrown = {ids for ids, following in pairwise(sorted(texts)) if following[: len(ids)] == ids}
    return {ids: own for ids, own in texts.items() if ids not in outgrown}
