"""The pipeline's steps that join several parts."""

from collections.abc import Sequence

from forgetd.errors import JobError
from forgetd.fields import Failure
from forgetd_worker.annotation.strategies import annotate
from forgetd_worker.findings import Findings, Task
from forgetd_worker.progress import Progress
from forgetd_worker.text.encoding import Sample, encode
from forgetd_worker.verification.general_text import sample_passages, without_mentions
from forgetd_worker.verification.perplexity import Utility, passage_rows, perplexity
from forgetd_worker.weights.language_model import LanguageModel
from forgetd_worker.weights.workspace import Workspace

_TOO_SHORT = Failure(
    code="unverifiable",
    detail="The text is a single token, and a first token cannot be scored. Send more context.",
)
_UNSCORED = Failure(
    code="unverifiable",
    detail="The spans cover only the text's first token, which cannot be scored. Put some context before it.",
)
_NO_SPANS = Failure(code="no_sensitive_spans", detail="No sensitive span was given or found.")


def find_spans(task: Task, weights: Workspace, progress: Progress) -> Findings:
    """Annotate and encode the samples, and set aside those that cannot be measured."""
    spans = annotate(task.text.samples, weights.base_model, progress)
    model, whole_text = weights.head_model(), task.method == "kul"
    samples = [
        encode(model.tokenizer, sample.text, own, context=model.context, cover_all=whole_text)
        for sample, own in zip(task.text.samples, spans, strict=True)
    ]
    reasons = (_reason_to_skip(sample, needs_spans=not (whole_text or task.dry_run)) for sample in samples)
    return Findings(samples, {index: reason for index, reason in enumerate(reasons) if reason})


def why_all_were_skipped(found: Findings) -> Failure:
    reasons = list(found.skipped.values())
    return next((reason for reason in reasons if reason.code == "unverifiable"), reasons[0])


def measure_utility(
    task: Task, model: LanguageModel, samples: Sequence[Sample], progress: Progress
) -> Utility:
    subject = task.text.subject_identifiers
    held_out = without_mentions(task.held_out, samples, subject)
    if not passage_rows(model, held_out.passages):  # Requests have used it up, so the head writes more.
        fresh = sample_passages(model, task.head_version, task.seed, progress.part(0, 0.5))
        held_out = without_mentions(fresh, samples, subject)
    rows = passage_rows(model, held_out.passages)
    if not rows:
        raise JobError(
            "no_general_text",
            "Harm to the model cannot be measured: all the text that it writes mentions what is to be "
            "forgotten. Register it with `general_texts`.",
        )
    return Utility(held_out, rows, perplexity(model, rows, progress.part(0.5, 1)))


def _reason_to_skip(sample: Sample, *, needs_spans: bool) -> Failure | None:
    if not sample.windows:
        return _TOO_SHORT
    if needs_spans and not sample.sensitive_count:
        return _UNSCORED if sample.spans else _NO_SPANS
    return None
