"""Choosing each sample's spans: the caller's if there are any, else a strategy's."""

from collections.abc import Callable, Sequence
from functools import cache

from forgetd.requests.samples import StoredSample
from forgetd_worker.annotation import online
from forgetd_worker.progress import SILENT, Progress
from forgetd_worker.text.spans import Span
from forgetd_worker.weights.language_model import LanguageModel


def annotate(
    samples: Sequence[StoredSample], load_base: Callable[[], LanguageModel], progress: Progress = SILENT
) -> list[list[Span]]:
    """`auto` means `online`. Version 0 is loaded only if a sample needs it."""
    base = cache(load_base)
    return [
        online.find_spans(base(), sample.text, progress=share)
        if sample.spans is None
        else [Span(span.start, span.end, span.entity_type, "caller", span.score) for span in sample.spans]
        for sample, share in progress.each(samples)
    ]
