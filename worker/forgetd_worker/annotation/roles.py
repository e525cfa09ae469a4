"""Finding a span and training on it are two decisions. This is the second: `secret` or `context`.

It is also the defence against a request that is padded with common knowledge to damage the model.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain

import regex

from forgetd_worker.annotation import categories
from forgetd_worker.annotation.ownership import Clause, Owner, Ownership, is_personal_by_form, work_out
from forgetd_worker.annotation.reference import Reference, is_predicted, span_log_probs
from forgetd_worker.annotation.subject import Names, name_parts
from forgetd_worker.annotation.tagger import CATEGORIES
from forgetd_worker.progress import SILENT, Progress, interruptibly
from forgetd_worker.text.spans import Span

_CONTEXT_CHARACTERS, _PASS_CHARACTERS = 100, 800
_NAMED_THINGS = ("PERSON", "LOCATION", "ORGANIZATION", "MISC")
_NEVER_PUBLIC = ("EMAIL_ADDRESS", "CREDIT_CARD", "IBAN_CODE", "NATIONAL_ID")
_OFTEN_PUBLIC = ("PHONE_NUMBER", "STREET_ADDRESS")
_PROPER_NOUN = regex.compile(r"\p{L},? \p{Lu}\p{Ll}")
_VERB = regex.compile(r" (?:is|are|was|can|\p{Ll}{3,20}s) ")  # as in "Asthma affects the lungs"

INTRODUCES = "It is the subject's name, and only introduces their details."
_SOMEONE_ELSE = "It is about someone other than the subject."
_NOBODY = "The text does not tie it to the subject."
_COMMON = "An independent model predicts it, so it is common knowledge."

Found = tuple[str, Sequence[Span]]  # a text and its spans


def analyse(
    text: str, spans: Sequence[Span], subject_names: Names, reference: Reference | None, *, infer: bool = True
) -> Ownership:
    return analyse_all([(text, spans)], subject_names, reference, infer=infer)[0]


def analyse_all(
    found: Sequence[Found],
    subject_names: Names,
    reference: Reference | None,
    progress: Progress = SILENT,
    *,
    infer: bool = True,
) -> list[Ownership]:
    names = [_may_be_famous(*own) for own in found]
    famous = (
        reference.famous(list(dict.fromkeys(chain.from_iterable(names))), progress) if reference else set()
    )
    return [
        work_out(text, spans, subject_names, famous.intersection(own), infer=infer)
        for (text, spans), own in zip(interruptibly(found), names, strict=True)
    ]


def _may_be_famous(text: str, spans: Sequence[Span]) -> list[str]:
    """A place's or firm's fame matters only for a phone number or address that might be its own."""
    kinds = _NAMED_THINGS if any(span.entity_type in _OFTEN_PUBLIC for span in spans) else ("PERSON",)
    return [span.of(text) for span in spans if span.entity_type in kinds]


def assign_roles(
    text: str, spans: Sequence[Span], ownership: Ownership, reference: Reference | None
) -> list[Span]:
    return assign_all([(text, spans)], [ownership], reference)[0]


def assign_all(
    found: Sequence[Found],
    ownerships: Sequence[Ownership],
    reference: Reference | None,
    progress: Progress = SILENT,
) -> list[list[Span]]:
    """Spans are in order and do not overlap. One that ends as context says why."""
    drafts = [_Draft(text, spans, own) for (text, spans), own in zip(found, ownerships, strict=True)]
    if reference:
        totals = iter(
            span_log_probs(reference.model, [own for draft in drafts for own in draft.passes], progress)
        )
        for draft in drafts:
            draft.drop_common_knowledge([next(totals) for _ in draft.firsts])
    return [draft.with_roles() for draft in drafts]


@dataclass(frozen=True)
class _Draft:
    """One text, while the reference model is asked about all."""

    text: str
    spans: Sequence[Span]
    ownership: Ownership

    @cached_property
    def reasons(self) -> dict[Span, str | None]:
        ownership, mentions = self.ownership, set(self.ownership.mentions)
        readings = {own.extent: _Reading(own, self.text, ownership, mentions) for own in ownership.clauses}
        others = (span for span in self.spans if span not in mentions)
        return {span: readings[ownership.at(span)[0].extent].not_the_subjects(span) for span in others}

    @cached_property
    def doubtful(self) -> list[Span]:
        """A common word is a secret if it is the subject's illness or faith."""
        return [
            span
            for span, reason in self.reasons.items()
            if not reason
            and span.source != "subject"
            and not (span.entity_type in CATEGORIES and self._is_tied(span))
        ]

    @cached_property
    def firsts(self) -> list[Span]:
        """A value is judged where it first stands, because any model can copy it after that."""
        return sorted(
            {self._value(span): span for span in reversed(self.doubtful)}.values(),
            key=lambda span: span.start,
        )

    @property
    def passes(self) -> Iterator[tuple[str, list[Span]]]:
        return _passes(self.text, self.firsts)

    def drop_common_knowledge(self, totals: Sequence[float]) -> None:
        scores = {self._value(span): total for span, total in zip(self.firsts, totals, strict=True)}
        for span in self.doubtful:
            is_tied, is_own = (
                self._is_tied(span) or span.entity_type in _NEVER_PUBLIC,
                is_personal_by_form(span, self.text),
            )
            if is_predicted(scores[self._value(span)], span.of(self.text), tied=is_tied, identifier=is_own):
                self.reasons[span] = _COMMON

    def with_roles(self) -> list[Span]:
        has_details = not all(self.reasons.values())
        reasons = self.reasons | dict.fromkeys(self.ownership.mentions, INTRODUCES if has_details else None)
        return [
            replace(span, role="context", reason=reasons[span]) if reasons[span] else span
            for span in self.spans
        ]

    def _is_tied(self, span: Span) -> bool:
        return self.ownership.at(span)[1] is Owner.SUBJECT

    def _value(self, span: Span) -> str:
        """A link repeats an e-mail address without Markdown's escapes."""
        return "".join(filter(str.isalnum, span.of(self.text)))


@dataclass(frozen=True)
class _Reading:
    """A clause, with the offsets at which it has said certain things. It may hold any number of spans."""

    clause: Clause
    text: str
    ownership: Ownership
    mentions: set[Span]

    def not_the_subjects(self, span: Span) -> str | None:
        owner = self.ownership.at(span)[1]
        if span.entity_type == "PERSON":  # Another name is a detail in "her maiden name is ...".
            is_detail = owner is Owner.SUBJECT and self._subject_named_at <= span.start
            return None if is_detail and span not in self.ownership.famous else _SOMEONE_ELSE
        if owner is Owner.SUBJECT or span.source == "subject":
            return None
        if is_personal_by_form(span, self.text):
            return self._other_holder(span)
        if owner is Owner.SOMEONE_ELSE:
            return _SOMEONE_ELSE
        if span.source == categories.SOURCE:  # It is said of a person, whose name may have been missed.
            return None
        # In a text about someone, "The balance is £900" is about them. "The Titanic sank in 1912" is not.
        names_a_thing = span.entity_type in _NAMED_THINGS or self._thing_named_at <= span.start
        is_the_topic = span.start <= self._opening and _VERB.match(self.text, span.end)
        return None if self.mentions and not (names_a_thing or is_the_topic) else _NOBODY

    def _other_holder(self, span: Span) -> str | None:
        """An identifier is nearly always the subject's, and context only if its own clause says otherwise."""
        if self._holder_named_at <= span.start:
            return _SOMEONE_ELSE
        if span.entity_type in _OFTEN_PUBLIC and self._famous_named_at <= span.start:
            return _NOBODY
        return _NOBODY if span.entity_type == "URL" and len(self.ownership.clauses) > 1 else None

    @cached_property
    def _opening(self) -> int:
        return self.clause.extent.trimmed(self.text).start

    @cached_property
    def _subject_named_at(self) -> int:
        return self.clause.turns_to_the_subject(self.text, self.mentions)

    @cached_property
    def _thing_named_at(self) -> int:
        noun = _PROPER_NOUN.search(self.text, self.clause.extent.start, self.clause.extent.end)
        named = self._after_first(lambda span: span.entity_type in _NAMED_THINGS)
        return min(named, noun.end()) if noun else named

    @cached_property
    def _famous_named_at(self) -> int:
        return self._after_first(lambda span: span in self.ownership.famous)

    @cached_property
    def _holder_named_at(self) -> int:
        def is_a_holder(span: Span) -> bool:
            is_in_full = bool(self.mentions) and len(name_parts(span.of(self.text))) >= 2
            return span.entity_type == "PERSON" and (is_in_full or span in self.ownership.famous)

        return self._after_first(is_a_holder)

    def _after_first(self, fits: Callable[[Span], bool]) -> int:
        return next((span.end for span in self.clause.spans if fits(span)), self.clause.extent.end)


def _passes(text: str, spans: Sequence[Span]) -> Iterator[tuple[str, list[Span]]]:
    """Excerpts that each hold some neighbouring spans and a little text before them."""
    groups: list[list[Span]] = []
    for span in spans:
        is_near = groups and span.start - groups[-1][-1].end < _CONTEXT_CHARACTERS
        if is_near and span.end - groups[-1][0].start < _PASS_CHARACTERS:
            groups[-1].append(span)
        else:
            groups.append([span])
    for group in groups:
        start = max(group[0].start - _CONTEXT_CHARACTERS, 0)
        yield text[start : group[-1].end], [Span(span.start - start, span.end - start) for span in group]
