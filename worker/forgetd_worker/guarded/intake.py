"""Making a case of each request: whose it is, who lives nearby, and whether there is anything to remove."""

from collections.abc import Sequence

from forgetd.errors import JobError
from forgetd_worker.annotation.annotator import Annotator
from forgetd_worker.annotation.roles import INTRODUCES
from forgetd_worker.annotation.subject import SubjectMentions
from forgetd_worker.findings import Findings, Task
from forgetd_worker.guarded import discovery
from forgetd_worker.guarded.case import Case
from forgetd_worker.guarded.memory import Memory
from forgetd_worker.progress import Progress
from forgetd_worker.text.mentions import Mentions, mentions_of
from forgetd_worker.verification.measure import measure_all
from forgetd_worker.weights.language_model import LanguageModel

_READ_FOR_A_NAME, _READ_CHARACTERS = 3, 4000  # samples, and of each


def open_case(index: int, task: Task, found: Findings, annotator: Annotator) -> Case:
    names = _names(task, found, annotator)
    full = [name for name in names if " " in name]  # Other people have the same first name.
    return Case(index, found, names, mentions_of(found.usable, [*task.text.subject_identifiers, *full]))


def study(case: Case, task: Task, parent: LanguageModel, memory: Memory, progress: Progress) -> None:
    samples, erased = case.found.usable, Mentions(task.everyone_erased)
    case.found.before = measure_all(parent, samples, progress.part(0, 0.3))
    first_tokens = memory.statistics.first_tokens if memory.statistics else []
    recited = memory.searches.around(parent, samples, case.names, first_tokens, progress.part(0.3, 0.6))
    retained = discovery.most_alike(task.texts.retain, samples, erased)
    nearby = [text for text in (*retained, *recited) if not erased.occur_in(text)]
    memory.searches.forget(erased)
    memory.neighbourhood.add(parent, nearby, progress.part(0.6, 0.7))
    known = memory.neighbourhood.texts
    case.recited = [text for text in known if case.mentions.occur_in(text)]
    case.recited += discovery.from_the_name(parent, case.names)
    others = [text for text in known if text not in case.recited]
    case.examine(parent, others, task.seed, progress.part(0.75, 1))
    if not case.secrets:
        raise JobError("unverifiable", "No part of a secret can be scored. Put some context before it.")


def _names(task: Task, found: Findings, annotator: Annotator) -> list[str]:
    """The fullest first: from the request, else from annotation, else read from the first samples."""
    names: Sequence[str] = SubjectMentions(task.text.subject_identifiers).names or [
        span.of(sample.text)
        for sample, spans in zip(found.samples, found.marks.spans, strict=True)
        for span in spans
        if span.reason == INTRODUCES
    ]
    for sample in found.usable[:_READ_FOR_A_NAME]:
        names = names or annotator.subject_names(sample.text[:_READ_CHARACTERS])
    return sorted(dict.fromkeys(name.strip() for name in names), key=lambda name: -len(name.split()))
