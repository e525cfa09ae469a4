"""The main job: annotate, measure, unlearn, verify, publish."""

from forgetd_worker.annotation.annotator import Annotator
from forgetd_worker.findings import Findings, Task
from forgetd_worker.marking import mark, why_all_were_skipped
from forgetd_worker.progress import SILENT, Progress
from forgetd_worker.unlearning.ascent import unlearn
from forgetd_worker.unlearning.methods import perplexity_gate, prepare_method
from forgetd_worker.utility import measure_utility
from forgetd_worker.verification.gates import all_pass, failure_of
from forgetd_worker.verification.measure import measure_all
from forgetd_worker.weights.workspace import Workspace


def forget(task: Task, weights: Workspace, annotator: Annotator, progress: Progress = SILENT) -> Findings:
    """Changes nothing that is served: a new version counts only once the caller commits it."""
    found = mark(task, weights, annotator, progress.phase("annotating", 0.0, 0.05))
    if task.hold_for_review:
        return found
    samples = found.usable
    if not samples:
        return found.ending("failed", why_all_were_skipped(found))

    measuring = progress.phase("measuring", 0.05, 1.0 if task.dry_run else 0.3)
    found.before = measure_all(weights.head_model(), samples, measuring.part(0, 0.8))
    if task.dry_run:
        return found.ending("measured")
    method = prepare_method(
        task.method, weights.head_model(), samples, task.settings, task.seed, measuring.part(0.8, 0.9)
    )
    utility = measure_utility(task, weights.head_model(), samples, measuring.part(0.9, 1))
    found.method, found.utility, found.gates = method, utility, method.gates(found.before)
    if all_pass(found.gates):
        return found.ending("not_memorized")

    trained = weights.take_head_model()
    found.steps = unlearn(trained, samples, method, found.before, progress.phase("unlearning", 0.3, 0.75))

    # What is reported is measured on what would be served: the saved files, loaded again.
    verifying = progress.phase("verifying", 0.75, 0.97)
    weights.save(trained)
    del trained
    saved = weights.saved_model()
    found.after = measure_all(saved, samples, verifying.part(0, 0.9))
    found.perplexity_after = utility.on(saved, verifying.part(0.9, 1))
    found.gates = [
        *method.gates(found.after),
        perplexity_gate(utility.before, found.perplexity_after, task.settings),
    ]
    if failure := failure_of(found.gates, found.steps):
        return found.ending("failed", failure)

    progress.phase("publishing", 0.97, 1.0)
    found.new_version = weights.seal(saved)
    return found.ending("unlearned")
