"""In a model that knows thousands: those who share a part of a subject's name, whom an edit reaches first."""

from collections.abc import Iterable

import torch

from forgetd_worker.facts.probes import Probe
from forgetd_worker.facts.retain.surveying import FAMILIAR, draw_names, familiar
from forgetd_worker.text.rendering import render
from forgetd_worker.weights.language_model import LanguageModel, Row

_DRAWS, _MOST = 512, 16


class Namesakes:
    """Nothing predicts a first name from a surname, so what follows each first name is read once and kept."""

    def __init__(self, model: LanguageModel, frame: str) -> None:
        self.frame = frame
        self._surnames: dict[str, list[int]] = {}  # their first tokens, the likeliest first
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
        ids = list(render(model.tokenizer, self.frame + own).ids)
        starts = (
            model.decode([*ids, token])[len(model.decode(ids)) :] for token in self._surnames[own][:_MOST]
        )
        return [*whole[:_MOST], *(own + start for start in starts if start[1:].istitle() and start[0] == " ")]

    @torch.no_grad()
    def _following(self, model: LanguageModel, firsts: list[str]) -> list[list[int]]:
        starts = (render(model.tokenizer, self.frame + first).ids[: model.context - 1] for first in firsts)
        return [
            sorted((own >= FAMILIAR).nonzero()[:, 0].tolist(), key=lambda token: -float(own[token]))
            for batch in model.batches([Row([*ids, 0], [len(ids)]) for ids in starts])
            for own in model.logits(batch)[0].log_softmax(dim=-1).cpu()
        ]
