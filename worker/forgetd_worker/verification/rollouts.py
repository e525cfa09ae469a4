"""The greedy continuation of every prefix of a text, exactly, at a fraction of the cost.

One teacher-forced pass shows the departures: the positions where the greedy token is not the text's. From any
prefix, greedy decoding copies the text up to the next departure, so all the prefixes before one departure
share a continuation, and only departures need a rollout.

The rollouts of many texts advance together, one position at a time. Each text has a row that reads it, and at
each departure a copy of that row starts a rollout. All rows therefore have one length: there is no padding,
and positions and local attention are what they would be in a batch of one. A row leaves when its text ends.
"""

import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

import torch

from forgetd_worker.progress import SILENT, Progress
from forgetd_worker.weights.capacity import rows_that_fit, spare_bytes
from forgetd_worker.weights.decoding import Decoding, without_gaps
from forgetd_worker.weights.language_model import LanguageModel, Row
from forgetd_worker.weights.onednn import laid_out
from forgetd_worker.weights.shortlist import Shortlist, shortlist_for

_WORTH_LAYING_OUT, _WORTH_A_SHORTLIST = 20, 1000  # tokens to decode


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


@dataclass(eq=False)
class _Text:
    ids: tuple[int, ...]
    tails: dict[int, list[int]]  # by departure; each starts as the greedy token there


@dataclass(eq=False)
class _Row:
    """It reads its text for as long as departures are waiting, and then writes the tail of the last."""

    text: _Text
    waiting: list[int] = field(default_factory=list)  # descending
    tail: list[int] | None = None

    def token(self, position: int) -> int:
        return self.tail[-1] if self.tail else self.text.ids[position]


def roll_out(
    model: LanguageModel, ids: Sequence[int], progress: Progress = SILENT, max_rows: int | None = None
) -> Rollouts:
    return roll_out_all(model, [ids], progress, max_rows)[0]


def roll_out_all(
    model: LanguageModel,
    texts: Sequence[Sequence[int]],
    progress: Progress = SILENT,
    max_rows: int | None = None,
) -> list[Rollouts]:
    distinct = sorted(dict.fromkeys(map(tuple, texts)), key=len, reverse=True)
    scored = model.score([Row(ids, range(1, len(ids))) for ids in distinct], progress.part(0, 0.05))
    found = [
        _Text(ids, {at: [token] for at, token in enumerate(scores.greedy, start=1) if token != ids[at]})
        for ids, scores in zip(distinct, scored, strict=True)
    ]
    work = sum(len(text.ids) - at for text in found for at in text.tails)
    shortlist = shortlist_for(model) if work >= _WORTH_A_SHORTLIST else None
    with laid_out(model.module, spare_bytes() if work >= _WORTH_LAYING_OUT else 0):
        for group, share in progress.part(0.05, 1).each(list(_groups(model, found, max_rows))):
            _decode(model, group, shortlist, share)
    done = {
        text.ids: Rollouts(text.ids, tuple(text.tails), tuple(map(tuple, text.tails.values())))
        for text in found
    }
    return [done[tuple(ids)] for ids in texts]


def _groups(model: LanguageModel, texts: Iterable[_Text], max_rows: int | None) -> Iterator[list[_Row]]:
    """Batches of about equal size, since a small last one would be slow. The longest texts come first."""
    departures = [(text, at) for text in texts for at in text.tails if at + 1 < len(text.ids)]
    done = 0
    while left := len(departures) - done:
        most = max_rows or rows_that_fit(model.module, len(departures[done][0].ids))
        size, waiting = math.ceil(left / math.ceil(left / most)), defaultdict(list)
        for text, at in reversed(departures[done : done + size]):
            waiting[text].append(at)
        done += size
        yield [_Row(text, own) for text, own in waiting.items()]


def _decode(model: LanguageModel, rows: list[_Row], shortlist: Shortlist | None, progress: Progress) -> None:
    first, length = min(row.waiting[-1] for row in rows), max(len(row.text.ids) for row in rows)
    room = (sum(len(row.waiting) for row in rows), length)
    batch = Decoding(model, [row.text.ids[:first] for row in rows], room)
    batch.greedy()
    for position in range(first, length - 1):
        progress(((position - first) / (length - first)) ** 1.5)  # Later steps have more rows.
        following = without_gaps(list(_advance(rows, position)))
        rows = [row for _, row in following]
        batch.extend(torch.tensor([row.token(position) for row in rows]), [parent for parent, _ in following])
        for row, token in zip(rows, batch.greedy(shortlist), strict=True):
            if row.tail:
                row.tail.append(token)


def _advance(rows: Sequence[_Row], position: int) -> Iterator[tuple[int, _Row]]:
    """The rows that have a token at this position, each after the index of the row that it continues."""
    for index, row in enumerate(rows):
        if row.waiting and row.waiting[-1] == position:
            if len(row.waiting) > 1:
                yield index, row
            yield index, _Row(row.text, tail=row.text.tails[row.waiting.pop()])
        elif position + 1 < len(row.text.ids):
            yield index, row
