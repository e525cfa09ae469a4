"""Choosing the text that a request's harm is measured on."""

from collections.abc import Sequence

from forgetd.errors import JobError
from forgetd_worker.findings import Task
from forgetd_worker.progress import Progress
from forgetd_worker.text.encoding import Sample
from forgetd_worker.verification.general_text import PASSAGES, sample_passages, without_mentions
from forgetd_worker.verification.perplexity import Utility, passage_rows, perplexity
from forgetd_worker.weights.language_model import LanguageModel


def measure_utility(
    task: Task, model: LanguageModel, samples: Sequence[Sample], progress: Progress
) -> Utility:
    subject = task.text.subject_identifiers
    held_out = without_mentions(task.held_out, samples, subject)
    # Once requests have used it up, the head writes more: it no longer holds their secrets.
    if len(held_out.passages) < min(len(task.held_out.passages), PASSAGES // 4) or not passage_rows(
        model, held_out.passages
    ):
        fresh = sample_passages(model, task.head_version, task.seed, progress.part(0, 0.5))
        held_out = without_mentions(fresh, samples, subject)
    rows = passage_rows(model, held_out.passages)[:PASSAGES]
    if not rows:
        raise JobError(
            "no_general_text",
            "Harm to the model cannot be measured: all the text that it writes mentions what is to be "
            "forgotten. Register it with `general_texts`.",
        )
    return Utility(held_out, rows, perplexity(model, rows, progress.part(0.5, 1)))
