"""The main job: annotate, measure, unlearn, verify, publish.

Nothing here changes what is served: a new version counts only once the caller commits it.
"""

from collections.abc import Sequence

from forgetd.errors import JobError
from forgetd.fields import Failure
from forgetd_worker.annotation.annotator import Annotator
from forgetd_worker.findings import Findings, Task
from forgetd_worker.guarded import intake, record, retries
from forgetd_worker.guarded.case import Case, everyone_in
from forgetd_worker.guarded.erasure import Erasure
from forgetd_worker.guarded.memory import Memory
from forgetd_worker.guarded.statistics import gather, load_statistics
from forgetd_worker.guarded.verdict import Examiner
from forgetd_worker.marking import mark, why_all_were_skipped
from forgetd_worker.progress import SILENT, Progress
from forgetd_worker.text.mentions import mentions_of
from forgetd_worker.unlearning.ascent import unlearn
from forgetd_worker.unlearning.methods import perplexity_gate, prepare_method
from forgetd_worker.utility import measure_utility
from forgetd_worker.verification.earlier import secrets_in
from forgetd_worker.verification.gates import all_pass, failure_of
from forgetd_worker.verification.measure import measure_all
from forgetd_worker.verification.perplexity import losses, pooled
from forgetd_worker.weights.workspace import Workspace


def forget(
    tasks: Sequence[Task],
    weights: Workspace,
    annotator: Annotator,
    memory: Memory | None = None,
    progress: Progress = SILENT,
) -> list[Findings | Failure]:
    """One version serves all the tasks. Only those of `seul_guarded` may come several at a time."""
    memory, first = memory or Memory(), tasks[0]
    if first.method == "seul_guarded" and not (first.dry_run or first.hold_for_review):
        return _guarded(tasks, weights, annotator, memory, progress)
    (task,) = tasks
    found = mark(task, weights, annotator, progress.phase("annotating", 0.0, 0.05))
    if task.hold_for_review:
        return [found]
    if not found.usable:
        return [found.ending("failed", why_all_were_skipped(found))]
    measuring = progress.phase("measuring", 0.05, 1.0 if task.dry_run else 0.25)
    found.before = measure_all(weights.head_model(), found.usable, measuring)
    return [found.ending("measured") if task.dry_run else _baseline(task, found, weights, memory, progress)]


def _guarded(
    tasks: Sequence[Task], weights: Workspace, annotator: Annotator, memory: Memory, progress: Progress
) -> list[Findings | Failure]:
    shared, endings, cases = tasks[0], list[Findings | Failure](), list[Case]()
    memory.statistics = (
        memory.statistics
        or load_statistics(weights.base.path, weights.head_model())
        or gather(weights.base_model(), shared.texts.general, shared.seed, progress.phase("statistics", 0, 0))
    )
    memory.forget(shared.everyone_erased)  # Another worker may have erased someone.
    for (index, task), share in progress.part(0, 0.3).each(list(enumerate(tasks))):
        try:
            found = mark(task, weights, annotator, share.phase("annotating", 0, 0.15))
            if not found.usable:
                found.ending("failed", why_all_were_skipped(found))
            else:
                case = intake.open_case(index, task, found, annotator)
                intake.study(case, task, weights.head_model(), memory, share.phase("measuring", 0.15, 0.8))
                cases += (
                    [case] if _is_memorised(case, task, weights, share.phase("measuring", 0.8, 1)) else []
                )
            endings.append(found)
        except JobError as error:
            endings.append(Failure(code=error.code, detail=error.detail))
    if not cases:
        return endings

    measuring = progress.phase("measuring", 0.3, 0.35)
    utility = measure_utility(shared, weights, everyone_in(cases), memory.losses, measuring)
    for case in cases:
        case.found.utility = utility
    Erasure(shared, weights, memory, memory.statistics, utility).run(cases, progress.part(0.35, 1))
    return endings


def _is_memorised(case: Case, task: Task, weights: Workspace, progress: Progress) -> bool:
    """The gates that a new version would have to pass decide it, unless a secret simply comes out."""
    if case.comes_out:
        return True
    examiner = Examiner(weights.head_model(), task.guarded, task.seed, is_edited=False)
    if (verdict := examiner.judge(case, case.found.before, progress)).missed:
        retries.take_suspects(case, verdict)
        return True
    record.untouched(case, verdict)
    case.found.ending("not_memorized")
    return False


def _baseline(
    task: Task, found: Findings, weights: Workspace, memory: Memory, progress: Progress
) -> Findings:
    samples, measuring = found.usable, progress.phase("measuring", 0.25, 0.3)
    mentions = mentions_of(samples, task.text.subject_identifiers)
    method = prepare_method(
        task.method, weights.head_model(), samples, task.settings, task.seed, measuring.part(0, 0.5)
    )
    utility = measure_utility(task, weights, mentions, memory.losses, measuring.part(0.5, 1))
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

    progress.phase("publishing", 0.97, 1.0)
    found.erased, found.mentions = secrets_in(saved, samples), mentions.values
    found.new_version = weights.seal(saved)
    memory.losses.keep(found.new_version.digest, after)
    return found.ending("unlearned")
