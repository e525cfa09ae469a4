"""A whole dry run over HTTP, beside the pipeline called directly and beside `generate`."""

import tempfile
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

from benchmarks.results import forget_set
from benchmarks.selectivity import plain
from benchmarks.speed import by_generate
from benchmarks.speed.stack import report_on, serving, timed
from forgetd.models.schemas import HeldOut
from forgetd.requests.samples import resolve
from forgetd.requests.schemas import NewRequest
from forgetd_worker import pipeline
from forgetd_worker.annotation.annotator import Annotator
from forgetd_worker.findings import Findings
from forgetd_worker.request import Request
from forgetd_worker.weights.fetching import download
from tests.support.bench import Bench

_PREFIXES, _BATCHES = 13, 3  # to time
_SHORT_CHARACTERS, _TURNS = 160, 7


def run(data: Path, model: str) -> dict[str, Any]:
    texts = list(forget_set(data, "8_0").values())
    short = [texts[0][:_SHORT_CHARACTERS]]
    with tempfile.TemporaryDirectory() as scratch, serving(model) as stack:
        weights, annotator = Bench(download(model), Path(scratch)).weights, Annotator(device="cpu")

        def over_http(samples: Sequence[str]) -> tuple[float, dict[str, Any]]:
            return timed(partial(report_on, stack.http, *samples, dry_run=True))

        def directly(samples: Sequence[str]) -> tuple[float, Findings]:
            text = resolve(NewRequest.model_validate({"model": "bot", "samples": samples}))
            task = Request(text, HeldOut(origin="", passages=[]), head_version=0, dry_run=True)
            seconds, (found,) = timed(partial(pipeline.forget, [task], weights, annotator))
            assert isinstance(found, Findings)
            return seconds, found

        # They take turns, so that a machine whose speed drifts slows both. The first turn loads the models.
        _, *turns = [(over_http(short)[0], directly(short)[0]) for _ in range(1 + _TURNS)]
        (seconds, report), (direct_seconds, found) = over_http(texts), directly(texts)
    ours, module = [one for sample in found.before for one in sample.rollouts], plain.load(model)[0]
    return {
        "seconds": seconds,
        "direct_seconds": direct_seconds,
        "short": {
            "seconds": median(one for one, _ in turns),
            "ratio": median(one / other for one, other in turns),
        },
        "same_figures": [one["before"] for one in report["samples"]]
        == [one.metrics.model_dump() for one in found.before],
        "tokens_decoded": sum(len(tail) - 1 for one in ours for tail in one.tails),
        "each_prefix": by_generate.one_for_each_prefix(module, ours, _PREFIXES),
        "padded": by_generate.in_padded_batches(module, ours, _BATCHES),
    }
