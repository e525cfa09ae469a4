"""In a model that knows thousands: those who share a part of a subject's name, whom an edit reaches first."""

from collections.abc import Iterable, Iterator
from itertools import count

import torch

from forgetd_worker.facts.probes import Probe
from forgetd_worker.facts.retain.surveying import FAMILIAR, draw_names, familiar
from forgetd_worker.text.rendering import render
from forgetd_worker.weights.language_model import LanguageModel, Row

_DRAWS, _MORE_DRAWS, _MOST = 512, 64, 16
_MOST_IN_VAIN = 3  # draws in a row that bring no new first name


class Namesakes:
    """Nothing predicts a first name from a surname, so what follows each first name is read once and kept."""

    def __init__(self, model: LanguageModel, frame: str) -> None:
        self.frame = frame
        self._surnames: dict[str, list[int]] = {}  # their first tokens, the likeliest first
        self._drawn: set[str] = set()
        self._waiting: list[str] = []  # first names that have been drawn, and not yet given
        self._in_vain, self._seeds = 0, count(1)
        self.meet(model, draw_names(model, frame, _DRAWS, seed=0))

    def meet(self, model: LanguageModel, names: Iterable[str]) -> None:
        new = sorted({name.split()[0] for name in names} - self._surnames.keys())
        self._surnames |= zip(new, self._following(model, new), strict=True)

    def of(self, model: LanguageModel, name: str) -> list[str]:
        """Whole names with that surname, then that first name with the start of other surnames."""
        self.meet(model, [name])
        own, *rest = name.split()
        row = Probe(f"{self.frame}{own} ", "".join(rest[-1:])).row(model)
        opening = row.ids[row.positions[0]] if row.positions else None
        firsts = (first for first, tokens in self._surnames.items() if opening in tokens and first != own)
        whole = familiar(model, self.frame, (f"{first} {rest[-1]}" for first in firsts))
        return [*whole[:_MOST], *self._starts(model, own)]

    def others(self, model: LanguageModel) -> Iterator[list[str]]:
        """The starts of all names with each of some more first names, which no later call gives again."""
        while self._waiting or self._in_vain < _MOST_IN_VAIN:
            if self._waiting:
                yield self._starts(model, self._waiting.pop())
                continue
            drawn = draw_names(model, self.frame, _MORE_DRAWS, next(self._seeds))
            names = familiar(model, self.frame, (own for own in drawn if own.split()[0] not in self._drawn))
            self.meet(model, names)
            self._waiting = list(dict.fromkeys(own.split()[0] for own in reversed(names)))
            self._drawn.update(self._waiting)
            self._in_vain = 0 if names else self._in_vain + 1

    def _starts(self, model: LanguageModel, first: str) -> list[str]:
        ids = list(render(model.tokenizer, self.frame + first).ids)
        starts = (
            model.decode([*ids, token])[len(model.decode(ids)) :] for token in self._surnames[first][:_MOST]
        )
        return [first + start for start in starts if start[1:].istitle() and start[0] == " "]

    @torch.no_grad()
    def _following(self, model: LanguageModel, firsts: list[str]) -> list[list[int]]:
        starts = (render(model.tokenizer, self.frame + first).ids[: model.context - 1] for first in firsts)
        return [
            sorted((own >= FAMILIAR).nonzero()[:, 0].tolist(), key=lambda token: -float(own[token]))
            for batch in model.batches([Row([*ids, 0], [len(ids)]) for ids in starts])
            for own in model.logits(batch)[0].log_softmax(dim=-1).cpu()
        ]
