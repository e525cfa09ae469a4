"""Choosing the text that a request's harm is measured on."""

from forgetd.errors import JobError
from forgetd_worker.findings import Task
from forgetd_worker.progress import Progress
from forgetd_worker.text.mentions import Mentions
from forgetd_worker.verification.general_text import PASSAGES, sample_passages, without_mentions
from forgetd_worker.verification.perplexity import KnownLosses, Utility, passage_rows
from forgetd_worker.weights.workspace import Workspace


def measure_utility(
    task: Task, weights: Workspace, mentions: Mentions, known: KnownLosses, progress: Progress
) -> Utility:
    model, held_out = weights.head_model(), without_mentions(task.held_out, mentions)
    # Once requests have used it up, the head writes more: it no longer holds their secrets.
    if len(held_out.passages) < min(len(task.held_out.passages), PASSAGES // 4) or not passage_rows(
        model, held_out.passages
    ):
        fresh = sample_passages(model, task.head_version, task.seed, progress.part(0, 0.5))
        held_out = without_mentions(without_mentions(fresh, mentions), task.everyone_erased)
    rows = passage_rows(model, held_out.passages)[:PASSAGES]
    if not rows:
        raise JobError(
            "no_general_text",
            "Harm to the model cannot be measured: all the text that it writes mentions what is to be "
            "forgotten. Register it with `general_texts`.",
        )
    before = known.perplexity(weights.head.digest, weights.head_model, rows, progress.part(0.5, 0.75))
    first = known.perplexity(weights.base.digest, weights.base_model, rows, progress.part(0.75, 1))
    return Utility(held_out, rows, before, first)
