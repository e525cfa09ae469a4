"""The main job: annotate, measure, unlearn, verify, publish.

Nothing here changes what is served: a new version counts only once the caller commits it.
"""

from collections.abc import Sequence

from forgetd.errors import JobError
from forgetd.fields import Failure
from forgetd_worker import baseline
from forgetd_worker.annotation.annotator import Annotator
from forgetd_worker.findings import Findings, Task
from forgetd_worker.guarded import job as guarded
from forgetd_worker.guarded.memory import Memory
from forgetd_worker.marking import mark, why_all_were_skipped
from forgetd_worker.progress import SILENT, Progress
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
        return [baseline.erase(first, usable[0], weights, memory.losses, memory.evaluation, progress)]
    failures = guarded.erase(tasks, usable, weights, annotator, memory, progress)
    return [failures.get(index, ending) for index, ending in enumerate(endings)]


def _marked(task: Task, weights: Workspace, annotator: Annotator, progress: Progress) -> Findings | Failure:
    try:
        found = mark(task, weights, annotator, progress)
    except JobError as error:
        return Failure(code=error.code, detail=error.detail)
    return (
        found if found.usable or task.hold_for_review else found.ending("failed", why_all_were_skipped(found))
    )
