"""Making a case of each request: whose it is, who lives nearby, and whether there is anything to remove."""

from collections import Counter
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
from forgetd_worker.weights.language_model import LanguageModel

_READ_FOR_A_NAME, _READ_CHARACTERS = 3, 4000  # samples, and of each
_TEXTS_OF_ONE_PERSON = 6


def open_case(index: int, task: Task, found: Findings, annotator: Annotator) -> Case:
    names = _names(task, found, annotator)
    full = [name for name in names if " " in name]  # Other people have the same first name.
    return Case(index, found, names, mentions_of(found.usable, [*task.text.subject_identifiers, *full]))


def study(case: Case, task: Task, parent: LanguageModel, memory: Memory, progress: Progress) -> None:
    samples, erased = case.found.usable, task.everyone_erased
    first_tokens = memory.statistics.first_tokens if memory.statistics else []
    recited = memory.searches.around(parent, samples, case.names, first_tokens, progress.part(0, 0.6))
    memory.searches.forget(erased)
    recited = [text for text in dict.fromkeys(recited) if not erased.occur_in(text)]
    case.mentions = _of_one_person(case.mentions, recited)
    theirs = {text: None for text in task.texts.retain if case.mentions.occur_in(text)}
    retained = [text for text in task.texts.retain if text not in theirs and not erased.occur_in(text)]
    memory.neighbourhood.discard([piece for text in theirs for piece in discovery.pieces(text)])
    alike = discovery.most_alike(retained, samples)
    memory.neighbourhood.add(parent, [*alike, *recited], progress.part(0.6, 0.7), real=set(alike))
    known = memory.neighbourhood.texts
    case.recited = [*theirs, *(text for text in known if case.mentions.occur_in(text))]
    case.recited += discovery.from_the_name(parent, case.names)
    others = [text for text in known if text not in case.recited]
    case.examine(parent, others, task.seed, progress.part(0.75, 1))
    if not case.secrets:
        raise JobError("unverifiable", "No part of a secret can be scored. Put some context before it.")


def _of_one_person(mentions: Mentions, recited: Sequence[str]) -> Mentions:
    """An employer, or a label sent as an identifier, would take the protection from everyone who has it."""
    found = [text for text in recited if mentions.occur_in(text)]
    if len(found) <= (most := max(_TEXTS_OF_ONE_PERSON, len(recited) // 5)):
        return mentions
    counts = Counter(value for text in found for value in mentions.found_in(text))
    return Mentions(one for one in mentions.values if counts[one] <= most)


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
    if not names:  # A wrong guess costs only some wordings.
        names = discovery.NAME.findall(found.usable[0].text[: found.usable[0].spans[0].start])[-1:]
    return sorted(dict.fromkeys(name.strip() for name in names), key=lambda name: -len(name.split()))
