"""The greedy continuation of every prefix of a text, exactly, at a fraction of the cost.

One teacher-forced pass shows the departures: the positions where the greedy token is not the text's. From any
prefix, greedy decoding copies the text up to the next departure, so all the prefixes before one departure
share a continuation, and only departures need a rollout.

The rollouts advance together, one position at a time. Row 0 of the batch reads the true text, and at each
departure a copy of it becomes a new row. All rows therefore have one length: there is no padding, and
positions and local attention are what they would be in a batch of one.
"""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass

import torch

from forgetd_worker.progress import SILENT, Progress
from forgetd_worker.verification.branching import Branches, rows_that_fit
from forgetd_worker.weights.language_model import LanguageModel, Row


@dataclass(frozen=True)
class Rollouts:
    ids: tuple[int, ...]
    departures: tuple[int, ...]
    tails: tuple[tuple[int, ...], ...]  # from each departure to the text's length

    def continuation(self, k: int) -> tuple[int, ...]:
        """What greedy decoding gives from `ids[:k]`, up to the text's length and not stopping at EOS."""
        index = bisect_left(self.departures, k)
        if index == len(self.departures):
            return self.ids[k:]
        return self.ids[k : self.departures[index]] + self.tails[index]


@torch.no_grad()
def roll_out(
    model: LanguageModel, ids: Sequence[int], progress: Progress = SILENT, max_rows: int | None = None
) -> Rollouts:
    (scores,) = model.score([Row(ids, range(1, len(ids)))])
    departures = [(at, token) for at, token in enumerate(scores.greedy, start=1) if token != ids[at]]
    size = max_rows or rows_that_fit(model, len(ids))
    groups = [dict(departures[first : first + size]) for first in range(0, len(departures), size)]
    tails = [tail for group, share in progress.each(groups) for tail in _decode(model, ids, group, share)]
    return Rollouts(tuple(ids), tuple(at for at, _ in departures), tuple(tails))


def _decode(
    model: LanguageModel, ids: Sequence[int], departures: dict[int, int], progress: Progress
) -> list[tuple[int, ...]]:
    """`departures` maps each position to the greedy token there."""
    first, length = min(departures), len(ids)
    branches = Branches(model, ids[:first], rows=1 + len(departures), length=length)
    tails: list[list[int]] = []
    for position in range(first, length):
        progress(((position - first) / (length - first)) ** 1.5)  # Later steps have more rows.
        if position in departures:
            branches.branch()
            tails.append([departures[position]])
        if position + 1 < length:
            following = branches.step([ids[position], *(tail[-1] for tail in tails)])
            for tail, token in zip(tails, following[1:], strict=True):
                tail.append(token)
    return [tuple(tail) for tail in tails]
