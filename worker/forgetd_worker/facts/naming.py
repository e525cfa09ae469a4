"""Whom a request's samples are about."""

from collections.abc import Sequence

from forgetd_worker.annotation.annotator import Annotator
from forgetd_worker.annotation.roles import INTRODUCES
from forgetd_worker.annotation.subject import SubjectMentions
from forgetd_worker.facts.marking import Marked
from forgetd_worker.facts.retain.search import NAME
from forgetd_worker.progress import interruptibly
from forgetd_worker.text.encoding import Sample
from forgetd_worker.text.mentions import Mentions, plain

MOST_NAMES = 8  # for one sample
_READ_FOR_A_NAME, _READ_CHARACTERS = 3, 4000  # samples, and of each
_RUN_UP = 300  # characters


def names_of(marked: Marked, annotator: Annotator) -> list[str]:
    """The fullest first: from the request, else from annotation and from reading the samples."""
    if not (names := list(SubjectMentions(marked.request.text.subject_identifiers).names)):
        names = [
            span.of(sample.text)
            for sample, spans in zip(marked.samples, marked.marks.spans, strict=True)
            for span in spans
            if span.reason == INTRODUCES
        ]
        for place, sample in enumerate(interruptibly(marked.usable)):
            if not names and place < _READ_FOR_A_NAME:
                names += annotator.subject_names(sample.text[:_READ_CHARACTERS])
            elif place and (run_up := _run_up_of_someone_else(sample, names)):  # Reading all is too slow.
                names += [name for name in annotator.subject_names(run_up) if " " in name]
        if len({name for name in names if " " in name}) > 1:  # A missed name is then hardly one of those.
            for sample in marked.usable:
                names += NAME.findall(_run_up_of_someone_else(sample, names))[-1:]
    return sorted(dict.fromkeys(name.strip() for name in names), key=lambda name: -len(name.split()))


def _run_up_of_someone_else(sample: Sample, known: Sequence[str]) -> str:
    """What leads up to its first secret, if that may hold a name and the sample has no known one."""
    run_up, seen = sample.text[: sample.spans[0].start][-_RUN_UP:], sample.text[:_READ_CHARACTERS]
    is_known = any(name in seen or name in run_up for name in known if " " in name)
    return run_up if NAME.search(run_up) and not is_known else ""


def names_by_sample(names: Sequence[str], samples: Sequence[Sample], *, is_one: bool) -> list[Sequence[str]]:
    """Those that a sample has itself come first. Among many people's names it goes by no other."""
    is_few = len(names) <= MOST_NAMES
    if is_few and is_one:
        return [names for _ in samples]
    ranks = {plain(name): rank for rank, name in enumerate(names)}
    everyone = Mentions(name for name in ranks if " " in name or not is_few)
    found = (sorted(ranks[name] for name in everyone.found_in(sample.text)) for sample in samples)
    ranked = (dict.fromkeys([*own, *range(len(names))]) if is_few else own or [0] for own in found)
    return [[names[rank] for rank in own][:MOST_NAMES] for own in ranked]
