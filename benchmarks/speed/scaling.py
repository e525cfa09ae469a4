"""Time and peak memory of the five metrics at ten times the samples, and at ten times a text's length.

Each runs in a new process. The model is small and random, which is the worst case: it leaves the text at
nearly every position.
"""

import multiprocessing
import random
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.speed.stack import timed
from forgetd_worker.text.encoding import encode
from forgetd_worker.text.spans import Span
from forgetd_worker.verification.measure import measure_all
from forgetd_worker.weights.language_model import LanguageModel
from tests.support import tiny

_SPAN_EVERY = 100  # characters
CASES = {"samples": [(8, 64), (80, 64)], "length": [(1, 600), (1, 6000)]}  # samples, and tokens in each


def run() -> dict[str, Any]:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
        return {name: list(pool.map(_measure, pair)) for name, pair in CASES.items()}


def _measure(case: tuple[int, int]) -> dict[str, float]:
    (count, length), model = case, LanguageModel(*tiny.untrained("gpt2", n_embd=128))
    texts = [
        "".join(random.Random(seed).choices("0123456789", k=length)) for seed in range(count)
    ]  # a token each
    spans = [Span(start, start + 10) for start in range(40, length - 10, _SPAN_EVERY)]
    samples = [encode(model.tokenizer, text, spans, context=model.context) for text in texts]
    seconds, _ = timed(partial(measure_all, model, samples))
    peak = (
        Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]
    )  # getrusage has the parent's.
    return {"seconds": seconds, "peak_bytes": 1024 * int(peak)}
