"""One `seul` step, beside the same loss trained as KUL's code does: full logits, float32, default Adam."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import torch

from benchmarks.results import forget_set
from benchmarks.selectivity import plain
from benchmarks.speed.stack import timed
from forgetd.settings import BaselineSettings
from forgetd_worker.annotation.online import find_spans
from forgetd_worker.text.encoding import encode
from forgetd_worker.unlearning.ascent import Ascent
from forgetd_worker.weights.fetching import download
from forgetd_worker.weights.language_model import Row, load

_TURNS, _UNSCORED = 3, -100


def run(data: Path, name: str) -> dict[str, Any]:
    model, rate = load(download(name), "cpu", "float32"), BaselineSettings().learning_rate
    samples = [
        encode(model.tokenizer, text, find_spans(model, text)) for text in forget_set(data, "4_0").values()
    ]
    rows = [Row(window.ids, window.sensitive) for sample in samples for window in sample.windows]
    ids = torch.nn.utils.rnn.pad_sequence([torch.tensor(row.ids) for row in rows], batch_first=True)
    labels = torch.full_like(ids, _UNSCORED)
    for index, row in enumerate(rows):
        labels[index, list(row.positions)] = ids[index, list(row.positions)]
    module = plain.load(name)[0]
    optimizer = torch.optim.Adam(module.parameters(), lr=rate, betas=(0.9, 0.98))

    def as_kul_does() -> None:
        (-module(input_ids=ids, labels=labels).loss).backward()
        optimizer.step()
        optimizer.zero_grad()

    ours = Ascent(model, rate, allow_bfloat16=True)
    steps: dict[str, Callable[[], None]] = {
        "plain": as_kul_does,
        "ours": partial(ours.step, rows),
        "ours_in_float32": partial(Ascent(model, rate).step, rows),
    }
    _, *turns = [{key: timed(step)[0] for key, step in steps.items()} for _ in range(1 + _TURNS)]
    return {key: median(turn[key] for turn in turns) for key in steps} | {"in_bfloat16": ours.in_bfloat16}
