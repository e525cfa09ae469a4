"""The selectivity judge, with the tests that are for whoever holds the weights."""

from collections.abc import Sequence
from statistics import fmean
from typing import Any

import torch

from benchmarks.selectivity.judge import Judge, Question

_RANKED = 64


class CityJudge(Judge):
    def at_the_end(self) -> dict[str, Any]:
        """Ranks are of 64 secrets. The last test changes the weights in memory."""
        step = max(len(self.sent) // _RANKED, 1)
        every = {"erased": self.sent, "unsent": self.unsent, "strangers": self.strangers}
        groups = {who: own[::step][:_RANKED] for who, own in every.items()}
        return {
            "out": sum(
                map(any, zip(*map(self._written, (self.sent, self.unsent, self.unseen)), strict=True))
            ),
            **{f"{who}_first_at_a_depth": self._first_at_a_depth(own) for who, own in groups.items()},
            **{f"{who}_first_with_a_block_off": self._with_a_block_off(own) for who, own in groups.items()},
            **self.relearnt(groups["erased"]),
        }

    def _with_a_block_off(self, questions: Sequence[Question]) -> float:
        firsts = []
        for block in self.model.base_model.h:
            with block.mlp.register_forward_hook(lambda _layer, _inputs, output: torch.zeros_like(output)):
                firsts.append([rank == 0 for rank in self._ranks(questions, 15)])
        return fmean(map(any, zip(*firsts, strict=True)))
