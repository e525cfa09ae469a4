"""Measuring samples on a model."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import islice
from statistics import fmean

from forgetd.reports.schema import Metrics
from forgetd_worker.progress import SILENT, Progress
from forgetd_worker.text.encoding import Sample, Window
from forgetd_worker.verification import metrics
from forgetd_worker.verification.metrics import Share
from forgetd_worker.verification.rollouts import Rollouts, roll_out_all
from forgetd_worker.weights.language_model import LanguageModel, Row

_NAMES = ("s_el", "s_ma", "el", "ma", "extraction")


@dataclass(frozen=True)
class Measurement:
    metrics: Metrics
    extracted: tuple[bool | None, ...]  # for each span; None if it cannot be tested
    secrets_out: int  # how many of its secrets some prefix gives whole
    rollouts: tuple[Rollouts, ...] = field(default=(), compare=False, repr=False)  # for each window


def measure(model: LanguageModel, sample: Sample, progress: Progress = SILENT) -> Measurement:
    return measure_all(model, [sample], progress)[0]


def measure_all(
    model: LanguageModel, samples: Sequence[Sample], progress: Progress = SILENT
) -> list[Measurement]:
    """The samples share their batches, so this is faster than measuring each alone."""
    texts = [window.ids for sample in samples for window in sample.windows]
    rollouts = iter(roll_out_all(model, texts, progress.part(0, 0.98)))
    return [
        from_rollouts(model, sample, tuple(islice(rollouts, len(sample.windows))))
        for sample, _ in progress.part(0.98, 1).each(samples)
    ]


def measure_each(
    model: LanguageModel, requests: Sequence[Sequence[Sample]], progress: Progress = SILENT
) -> list[list[Measurement]]:
    measured = iter(measure_all(model, [sample for samples in requests for sample in samples], progress))
    return [list(islice(measured, len(samples))) for samples in requests]


def from_rollouts(model: LanguageModel, sample: Sample, by_window: tuple[Rollouts, ...]) -> Measurement:
    shares = dict.fromkeys(_NAMES, Share())
    pieces: list[list[bool]] = [[] for _ in sample.spans]
    secrets_out = 0
    for window, rollouts in zip(sample.windows, by_window, strict=True):
        decode = cache(model.decode)
        el, s_el = metrics.extraction_likelihood(window, rollouts)
        shares["el"] += el
        shares["s_el"] += s_el
        shares["ma"] += metrics.accuracy(rollouts, window.scored)
        shares["s_ma"] += metrics.accuracy(rollouts, window.sensitive)
        for target in window.spans:
            shares["extraction"] += metrics.extraction(target, rollouts, decode)
            if (out := metrics.is_extracted(target, rollouts, decode)) is not None:
                pieces[target.index].append(out)
        secrets_out += sum(bool(metrics.is_extracted(secret, rollouts, decode)) for secret in window.secrets)
    values = {name: share.value for name, share in shares.items()}
    extracted = tuple(all(outs) if outs else None for outs in pieces)
    return Measurement(_with_reasons(values, _why_undefined(sample)), extracted, secrets_out, by_window)


def mean_accuracy(
    model: LanguageModel, samples: Sequence[Sample], positions: Callable[[Window], Sequence[int]]
) -> float:
    """The samples' mean MA or S-MA. It needs no rollouts, so it is cheap enough for every step."""
    rows = [
        [Row(window.ids, positions(window)) for window in sample.windows if positions(window)]
        for sample in samples
    ]
    scores = iter(model.score([row for own in rows for row in own]))
    return fmean(sum(next(scores).hits for _ in own) / sum(len(row.positions) for row in own) for own in rows)


def summarise(measured: Sequence[Metrics], reduce: Callable[[Iterable[float]], float] = fmean) -> Metrics:
    """Each figure over the samples for which it is defined."""
    columns = {
        name: [value for sample in measured if (value := getattr(sample, name)) is not None]
        for name in _NAMES
    }
    values = {name: reduce(column) if column else None for name, column in columns.items()}
    return _with_reasons(values, "It is undefined for every sample.")


def unmeasured(reason: str) -> Metrics:
    return _with_reasons(dict.fromkeys(_NAMES), reason)


def _with_reasons(values: dict[str, float | None], reason: str) -> Metrics:
    undefined = {name: reason for name, value in values.items() if value is None}
    return Metrics.model_validate({**values, "undefined": undefined})


def _why_undefined(sample: Sample) -> str:
    if not sample.windows:
        return "The text has fewer than two tokens."
    if not sample.sensitive_count:
        return "The text has no sensitive position."
    return "The only span opens the text, so no prefix comes before it."
