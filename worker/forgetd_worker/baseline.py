"""Training the parent by one of the papers' methods, and publishing it if the saved weights pass."""

from forgetd_worker.findings import Findings, Task
from forgetd_worker.progress import Progress
from forgetd_worker.text.mentions import mentions_of
from forgetd_worker.unlearning.ascent import unlearn
from forgetd_worker.unlearning.methods import perplexity_gate, prepare_method
from forgetd_worker.utility import measure_utility
from forgetd_worker.verification.choices import Evaluation
from forgetd_worker.verification.earlier import secrets_in
from forgetd_worker.verification.gates import all_pass, failure_of
from forgetd_worker.verification.measure import measure_all
from forgetd_worker.verification.perplexity import KnownLosses, losses, pooled
from forgetd_worker.weights.workspace import Workspace


def erase(
    task: Task,
    found: Findings,
    weights: Workspace,
    known: KnownLosses,
    evaluation: Evaluation,
    progress: Progress,
) -> Findings:
    samples, measuring = found.usable, progress.phase("measuring", 0.25, 0.3)
    mentions = mentions_of(samples, task.text.subject_identifiers)
    method = prepare_method(
        task.method, weights.head_model(), samples, task.settings, task.seed, measuring.part(0, 0.5)
    )
    utility = measure_utility(task, weights, mentions, known, measuring.part(0.5, 1))
    found.method, found.utility, found.gates = method, utility, method.gates(found.before)
    if all_pass(found.gates):
        return found.ending("not_memorized")
    evaluation.of_parent(
        weights.head.digest, weights.head_model(), task.evaluations.by_name, measuring.part(1, 1)
    )
    return _train_and_verify(task, found, weights, known, evaluation, progress.part(0.3, 1))


def _train_and_verify(
    task: Task,
    found: Findings,
    weights: Workspace,
    known: KnownLosses,
    evaluation: Evaluation,
    progress: Progress,
) -> Findings:
    samples, method, utility = found.usable, found.method, found.utility
    assert method is not None
    assert utility is not None
    trained = weights.take_head_model()
    found.steps = unlearn(trained, samples, method, found.before, progress.phase("unlearning", 0, 0.65))

    # What is reported is measured on what would be served: the saved files, loaded again.
    verifying = progress.phase("verifying", 0.65, 0.96)
    weights.save(trained)
    del trained
    saved = weights.saved_model()
    found.after = measure_all(saved, samples, verifying.part(0, 0.9))
    after = losses(saved, utility.rows, verifying.part(0.9, 1))
    found.perplexity_after = pooled(after, utility.rows)
    found.earlier = task.earlier.report(
        task.earlier.returned(saved, task.guarded.memorised_above, task.head_version)
    )
    found.gates = [
        *method.gates(found.after),
        perplexity_gate(utility.before, found.perplexity_after, task.settings),
    ]
    if failure := failure_of(found.gates, found.steps):
        return found.ending("failed", failure)

    found.tasks = evaluation.of_child(saved, verifying.part(1, 1))
    progress.phase("publishing", 0.96, 1.0)
    found.erased = secrets_in(saved, samples)
    found.mentions = mentions_of(samples, task.text.subject_identifiers).values
    found.new_version = weights.seal(saved)
    known.keep(found.new_version.digest, after)
    evaluation.child_is(found.new_version.digest)
    return found.ending("unlearned")
