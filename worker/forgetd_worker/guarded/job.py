"""A job of the default method: a case for each request, and one edit for those that are memorised."""

from collections.abc import Mapping, Sequence

from forgetd.errors import JobError
from forgetd.fields import Failure
from forgetd_worker.annotation.annotator import Annotator
from forgetd_worker.findings import Findings, Task
from forgetd_worker.guarded import intake, record, retries
from forgetd_worker.guarded.case import Case, everyone_in
from forgetd_worker.guarded.erasure import Eraser
from forgetd_worker.guarded.memory import Memory
from forgetd_worker.guarded.statistics import STATISTICS, Statistics, gather, load_statistics
from forgetd_worker.guarded.verdict import Examiner
from forgetd_worker.progress import Progress
from forgetd_worker.utility import measure_utility
from forgetd_worker.weights.workspace import Workspace


def erase(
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
    Eraser(shared, weights, memory, memory.statistics, utility).run(cases, progress.part(0.35, 1))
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
