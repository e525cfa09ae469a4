"""Finding a span and training on it are two decisions. This is the second: `secret` or `context`.

It is also the defence against a request that is padded with common knowledge to damage the model.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import regex

from forgetd_worker.annotation.ownership import Clause, Owner, Ownership, is_personal_by_form, work_out
from forgetd_worker.annotation.reference import Reference, is_predicted, span_log_probs
from forgetd_worker.annotation.subject import Names, name_parts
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


def analyse(
    text: str, spans: Sequence[Span], subject_names: Names, reference: Reference | None, *, infer: bool = True
) -> Ownership:
    # A place's or firm's fame matters only for a phone number or address that might be its own.
    kinds = _NAMED_THINGS if any(span.entity_type in _OFTEN_PUBLIC for span in spans) else ("PERSON",)
    names = list({span.of(text): None for span in spans if span.entity_type in kinds})
    return work_out(text, spans, subject_names, reference.famous(names) if reference else (), infer=infer)


def assign_roles(
    text: str, spans: Sequence[Span], ownership: Ownership, reference: Reference | None
) -> list[Span]:
    """`spans` are in order and do not overlap. A span that ends as context says why."""
    mentions = set(ownership.mentions)
    readings = {clause.extent: _Reading(clause, text, ownership, mentions) for clause in ownership.clauses}
    reasons = {
        span: readings[ownership.at(span)[0].extent].not_the_subjects(span)
        for span in spans
        if span not in mentions
    }
    if reference:
        doubtful = [span for span, reason in reasons.items() if not reason and span.source != "subject"]
        reasons |= dict.fromkeys(_common_knowledge(text, doubtful, ownership, reference), _COMMON)
    has_details = not all(reasons.values())
    reasons |= dict.fromkeys(mentions, INTRODUCES if has_details else None)
    return [replace(span, role="context", reason=reasons[span]) if reasons[span] else span for span in spans]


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


def _common_knowledge(
    text: str, spans: Sequence[Span], ownership: Ownership, reference: Reference
) -> list[Span]:
    """A value is judged where it first stands, because any model can copy it after that."""
    first = sorted({span.of(text): span for span in reversed(spans)}.values(), key=lambda span: span.start)
    totals = span_log_probs(reference.model, list(_passes(text, first)))
    scores = {span.of(text): total for span, total in zip(first, totals, strict=True)}

    def is_common(span: Span) -> bool:
        is_tied = ownership.at(span)[1] is Owner.SUBJECT or span.entity_type in _NEVER_PUBLIC
        value = span.of(text)
        return is_predicted(scores[value], value, tied=is_tied, identifier=is_personal_by_form(span, text))

    return [span for span in spans if is_common(span)]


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
