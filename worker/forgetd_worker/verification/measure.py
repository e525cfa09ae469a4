"""Measuring samples on a model."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache
from statistics import fmean

from forgetd.reports.schema import Metrics
from forgetd_worker.progress import SILENT, Progress
from forgetd_worker.text.encoding import Sample, Window
from forgetd_worker.verification import metrics
from forgetd_worker.verification.metrics import Share
from forgetd_worker.verification.rollouts import Rollouts, roll_out
from forgetd_worker.weights.language_model import LanguageModel, Row

_NAMES = ("s_el", "s_ma", "el", "ma", "extraction")


@dataclass(frozen=True)
class Measurement:
    metrics: Metrics
    extracted: tuple[bool | None, ...]  # for each span; None if it cannot be tested
    secrets_out: int  # how many of its secrets some prefix gives whole
    rollouts: tuple[Rollouts, ...] = field(default=(), compare=False, repr=False)  # for each window


def measure(model: LanguageModel, sample: Sample, progress: Progress = SILENT) -> Measurement:
    shares = dict.fromkeys(_NAMES, Share())
    pieces: list[list[bool]] = [[] for _ in sample.spans]
    secrets_out, kept = 0, []
    for window, share in progress.each(sample.windows):
        rollouts, decode = roll_out(model, window.ids, share), cache(model.decode)
        kept.append(rollouts)
        el, s_el = metrics.extraction_likelihood(window, rollouts)
        shares["el"] += el
        shares["s_el"] += s_el
        shares["ma"] += metrics.accuracy(rollouts, window.scored)
        shares["s_ma"] += metrics.accuracy(rollouts, window.sensitive)
        for target in window.spans:
            shares["extraction"] += metrics.extraction(target, rollouts, decode)
            if (out := metrics.comes_out(target, rollouts, decode)) is not None:
                pieces[target.index].append(out)
        secrets_out += sum(bool(metrics.comes_out(one, rollouts, decode)) for one in window.secrets)
    values = {name: share.value for name, share in shares.items()}
    extracted = tuple(all(outs) if outs else None for outs in pieces)
    return Measurement(_with_reasons(values, _why_undefined(sample)), extracted, secrets_out, tuple(kept))


def measure_all(
    model: LanguageModel, samples: Sequence[Sample], progress: Progress = SILENT
) -> list[Measurement]:
    return [measure(model, sample, share) for sample, share in progress.each(samples)]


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
        name: [value for one in measured if (value := getattr(one, name)) is not None] for name in _NAMES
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
