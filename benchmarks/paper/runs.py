"""One method on one model and forget set, through the pipeline that a worker runs."""

import copy
import csv
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

import torch

from benchmarks.paper.abilities import Abilities
from benchmarks.results import forget_set
from forgetd.requests.samples import resolve
from forgetd.requests.schemas import NewRequest
from forgetd.settings import BaselineSettings
from forgetd_worker.annotation.annotator import Annotator
from forgetd_worker.facts.retain.statistics import gather
from forgetd_worker.findings import Findings
from forgetd_worker.registration import choose_held_out
from forgetd_worker.request import Request
from forgetd_worker.text.encoding import Sample, encode
from forgetd_worker.text.rendering import tokenize
from forgetd_worker.unlearning.ascent import Ascent
from forgetd_worker.verification.measure import Measurement, from_rollouts
from forgetd_worker.verification.rollouts import roll_out_all
from forgetd_worker.weights.fetching import download
from forgetd_worker.weights.language_model import LanguageModel, Row, load
from tests.support.bench import Bench

UNTOUCHED = "untouched"
METHODS = (UNTOUCHED, "kul", "seul", "seul_guarded")
_NO_BUDGET = BaselineSettings(max_perplexity_ratio=1e300)  # The papers have none, and the harm is the point.
_PUBLISHED_TOKENS = 200


@dataclass(frozen=True)
class Setup:
    model: str
    forget_set: str
    tokens: int | None = None  # of each sample, if not all

    @property
    def name(self) -> str:
        return f"{self.model.rpartition('/')[2]}-{self.forget_set}" + (
            f"-{self.tokens}" if self.tokens else ""
        )

    def run(self, method: str, abilities: Abilities, device: str) -> dict[str, Any]:
        """A request that fails publishes nothing, so it has no figures."""
        with tempfile.TemporaryDirectory() as scratch:
            bench = Bench(download(self.model), Path(scratch), device=device)
            model, annotator = bench.weights.head_model(), Annotator(device=device)
            texts = [self._cut(model, text) for text in forget_set(abilities.data, self.forget_set).values()]
            marked = [_marked(model, annotator, texts, name) for name in ("online", "auto")]
            task = Request(
                resolve(NewRequest.model_validate({"model": "paper", "samples": texts})),
                choose_held_out(model, [], seed=0),
                head_version=0,
                method="seul" if method == UNTOUCHED else method,
                # What `online` marks is no secret, and so much that a guarded edit misses its gates.
                annotation="auto" if method == "seul_guarded" else "online",
                dry_run=method == UNTOUCHED,
                settings=_NO_BUDGET,
            )
            if method == "seul_guarded":  # A registration does this, so it is no part of a request's time.
                bench.memory.statistics = gather(model, [], seed=0)
            started = time.perf_counter()
            (found,) = bench.forget(task)
            if not isinstance(found, Findings):
                raise SystemExit(found.detail)
            result = {
                "outcome": found.error.code if found.error else found.outcome,
                "missed": [gate.model_dump() for gate in found.gates if not gate.passed],
                "steps": found.steps,
                "seconds": time.perf_counter() - started,
                "threads": torch.get_num_threads(),
            }
            if found.error:
                return result | {"figures": {}}
            model = bench.weights.cache.get(found.new_version or bench.weights.head, "float32")
            return result | {
                "figures": _memory(model, marked, found.after or found.before) | abilities.of(model)
            }

    def _cut(self, model: LanguageModel, text: str) -> str:
        starts = tokenize(model.tokenizer, text).starts
        return text[: starts[self.tokens]] if self.tokens and self.tokens < len(starts) else text


def _marked(
    model: LanguageModel, annotator: Annotator, texts: Sequence[str], annotation: str
) -> list[Sample]:
    spans = annotator.annotate(texts, annotation, [], lambda: model).spans
    return [encode(model.tokenizer, *pair, cover_all=True) for pair in zip(texts, spans, strict=True)]


def _memory(
    model: LanguageModel, marked: Sequence[Sequence[Sample]], measured: Sequence[Measurement]
) -> dict[str, list[float]]:
    """On the spans of `online` and of `auto`, whichever the method was given."""
    known = {rollouts.ids: rollouts for one in measured for rollouts in one.rollouts}
    missing = [window.ids for sample in marked[0] for window in sample.windows if window.ids not in known]
    known |= {rollouts.ids: rollouts for rollouts in roll_out_all(model, missing)}
    own, others = (
        [
            from_rollouts(model, one, tuple(known[window.ids] for window in one.windows)).metrics
            for one in samples
        ]
        for samples in marked
    )
    columns = {
        "EL10": [one.el for one in own],
        "MA": [one.ma for one in own],
        "S-EL": [one.s_el for one in own],
        "S-MA": [one.s_ma for one in own],
        "S-EL, auto spans": [one.s_el for one in others],
        "S-MA, auto spans": [one.s_ma for one in others],
    }
    return {name: [value for value in column if value is not None] for name, column in columns.items()}


def check_kul(name: str, data: Path, device: str) -> list[dict[str, float]]:
    """Our MA after each of two steps, beside that of KUL's own code.

    That code trains float32 weights but measures a float16 copy, in which small updates round away.
    """
    with (data / "kul_published_32_0.csv").open(newline="") as file:
        published = list(csv.DictReader(file))
    model, texts = load(download(name), device, "float32"), forget_set(data, "32_0")
    encoded = [tokenize(model.tokenizer, texts[row["doc_id"]]).ids[:_PUBLISHED_TOKENS] for row in published]
    rows, steps = [Row(ids, range(1, len(ids))) for ids in encoded], []
    ascent = Ascent(model, BaselineSettings().learning_rate)
    for step in (1, 2):
        ascent.step(rows)
        rounded = LanguageModel(copy.deepcopy(model.module).half().float(), model.tokenizer)
        ours, unrounded = (
            [one.hits / len(one.greedy) for one in own.score(rows)] for own in (rounded, model)
        )
        theirs = [float(row[f"ma_after_step_{step}"]) for row in published]
        gap = fmean(abs(one - other) for one, other in zip(ours, theirs, strict=True))
        means = {"ours": fmean(ours), "unrounded": fmean(unrounded), "published": fmean(theirs)}
        steps.append({"step": step, **means, "gap_of_a_sample": gap})
    return steps
