"""The main job: annotate, measure, unlearn, verify, publish.

Nothing here changes what is served: a new version counts only once the caller commits it.
"""

from collections.abc import Mapping, Sequence

from forgetd.errors import JobError
from forgetd.fields import Failure
from forgetd_worker.annotation.annotator import Annotator
from forgetd_worker.baseline import train_and_verify
from forgetd_worker.findings import Findings, Task
from forgetd_worker.guarded import intake, record, retries
from forgetd_worker.guarded.case import Case, everyone_in
from forgetd_worker.guarded.erasure import Erasure
from forgetd_worker.guarded.memory import Memory
from forgetd_worker.guarded.statistics import STATISTICS, Statistics, gather, load_statistics
from forgetd_worker.guarded.verdict import Examiner
from forgetd_worker.marking import mark, why_all_were_skipped
from forgetd_worker.progress import SILENT, Progress
from forgetd_worker.text.mentions import mentions_of
from forgetd_worker.unlearning.methods import prepare_method
from forgetd_worker.utility import measure_utility
from forgetd_worker.verification.gates import all_pass
from forgetd_worker.verification.measure import measure_each
from forgetd_worker.weights.workspace import Workspace


def forget(
    tasks: Sequence[Task],
    weights: Workspace,
    annotator: Annotator,
    memory: Memory | None = None,
    progress: Progress = SILENT,
) -> list[Findings | Failure]:
    """One version serves all the tasks. They are all dry runs, all of `seul_guarded`, or only one."""
    memory, first = memory or Memory(), tasks[0]
    endings = [
        _marked(task, weights, annotator, share)
        for task, share in progress.phase("annotating", 0, 0.05).each(tasks)
    ]
    usable = {
        index: found for index, found in enumerate(endings) if isinstance(found, Findings) and found.usable
    }
    if first.hold_for_review or not usable:
        return endings
    is_guarded = first.method == "seul_guarded"
    measuring = progress.phase("measuring", 0.05, 1 if first.dry_run else 0.1 if is_guarded else 0.25)
    measured = measure_each(weights.head_model(), [found.usable for found in usable.values()], measuring)
    for found, own in zip(usable.values(), measured, strict=True):
        found.before = own
    if first.dry_run:
        return [
            usable[index].ending("measured") if index in usable else one for index, one in enumerate(endings)
        ]
    if not is_guarded:
        return [_baseline(first, usable[0], weights, memory, progress)]
    failures = _guarded(tasks, usable, weights, annotator, memory, progress)
    return [failures.get(index, ending) for index, ending in enumerate(endings)]


def _marked(task: Task, weights: Workspace, annotator: Annotator, progress: Progress) -> Findings | Failure:
    try:
        found = mark(task, weights, annotator, progress)
    except JobError as error:
        return Failure(code=error.code, detail=error.detail)
    return (
        found if found.usable or task.hold_for_review else found.ending("failed", why_all_were_skipped(found))
    )


def _guarded(
    tasks: Sequence[Task],
    usable: Mapping[int, Findings],
    weights: Workspace,
    annotator: Annotator,
    memory: Memory,
    progress: Progress,
) -> dict[int, Failure]:
    """Ends the findings, but for the tasks that it returns."""
    shared, failures, cases = tasks[0], {}, list[Case]()
    memory.statistics = memory.statistics or _statistics(shared, weights, progress)
    memory.forget(shared.everyone_erased)  # Another worker may have erased someone.
    for (index, found), share in progress.phase("measuring", 0.1, 0.3).each(list(usable.items())):
        try:
            case = intake.open_case(index, tasks[index], found, annotator)
            intake.study(case, tasks[index], weights.head_model(), memory, share.part(0, 0.8))
            cases += [case] if _is_memorised(case, tasks[index], weights, share.part(0.8, 1)) else []
        except JobError as error:
            failures[index] = Failure(code=error.code, detail=error.detail)
    if not cases:
        return failures

    measuring = progress.phase("measuring", 0.3, 0.35)
    utility = measure_utility(shared, weights, everyone_in(cases), memory.losses, measuring)
    for case in cases:
        case.found.utility = utility
    memory.evaluation.of_parent(
        weights.head.digest, weights.head_model(), shared.evaluations.by_name, measuring.part(1, 1)
    )
    Erasure(shared, weights, memory, memory.statistics, utility).run(cases, progress.part(0.35, 1))
    return failures


def _statistics(task: Task, weights: Workspace, progress: Progress) -> Statistics:
    model = weights.head_model()
    with weights.cache.copies.beside(weights.base, STATISTICS) as path:
        stored = load_statistics(path, model)
    return stored or gather(
        weights.base_model(), task.texts.general, task.seed, progress.phase("statistics", 0, 0)
    )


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
    memory.evaluation.of_parent(
        weights.head.digest, weights.head_model(), task.evaluations.by_name, measuring.part(1, 1)
    )
    return train_and_verify(task, found, weights, memory.losses, memory.evaluation, progress.part(0.3, 1))
