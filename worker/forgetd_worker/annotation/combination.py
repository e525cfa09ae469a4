"""`auto`: what to keep of each strategy's spans, and how to join them."""

from collections.abc import Container, Iterable, Iterator, Sequence, Set
from dataclasses import replace

import regex
from faker.providers.address.en import Provider as Addresses

from forgetd_worker.annotation.names import COMPANY_FORM, repeats, whole_names
from forgetd_worker.text.kinds import Kind, kind_of
from forgetd_worker.text.spans import Span, between, merge, overlapping
from forgetd_worker.text.words import whole_words

_STATE_BEFORE = regex.compile(r"(?r)(?:Republic|Kingdom|Government|State) of (?:the )?\Z")
_STATE = regex.compile(r"(?:\w+ ){0,2}(?:Republic|Kingdom) of ")
_NATIONAL = regex.compile(r"\p{Lu}\p{Ll}+(?:ish|ian|ean|ese|[cm]an)|French|Dutch|Swiss|Greek|Czech|Federal")
_PUBLIC_BODY = regex.compile(
    r"(?i)\b(?:court|tribunal|minist|directorate|department|board|committee|commission|council|authorit|office"
    r"|government|parliament|assembly|prosecutor|police|force|chamber|administration|republic|kingdom|union)"
)
_AFFILIATION_BEFORE = regex.compile(r"(?r)(?:\b(?:at|for|with|joined|owns|runs|attends|attended) |\n|: )\Z")
_NAME_THEN_BRACKET = regex.compile(r"(?r)\p{Lu}\p{L}{1,30} \(\Z")


def combine(text: str, spans: Sequence[Span], ordinary: Container[str]) -> list[Span]:
    """Every strategy's spans as one list with no overlap. `ordinary` holds everyday words in lower case."""
    by_form = [span for span in spans if span.source in ("subject", "patterns")]
    claimed = {
        at for span in by_form if kind_of(span, text) is Kind.IDENTIFIER for at in range(span.start, span.end)
    }
    named = [
        span for span in spans if span.source == "ner" and not _is_a_label(text, span, claimed, ordinary)
    ]
    found = join(
        [*by_form, *(span for span in whole_names(text, named) if _may_identify(text, span, ordinary))]
    )
    found = join([*found, *repeats(text, found, ordinary)])
    proposed = join(span for span in spans if span.source == "offline" and _is_a_value(span.of(text)))
    return join([*found, *(part for span in proposed for part in _additions(text, span, found))])


def join(spans: Iterable[Span]) -> list[Span]:
    """Merge overlaps. A merged span keeps its widest part's type and source, and its surest part's score."""
    spans = sorted(spans, key=lambda span: span.start)
    joined, at = [], 0
    for span in merge(spans):
        score = 0.0
        while at < len(spans) and spans[at].start < span.end:
            score, at = max(score, spans[at].score or 0.0), at + 1
        joined.append(replace(span, score=score))
    return joined


def _is_a_value(proposal: str) -> bool:
    """A weak language model copies whole sentences, padding and all."""
    words = len(proposal.split())
    return words <= 8 and not (words > 3 and proposal.rstrip()[-1] in ".!?")


def _additions(text: str, proposal: Span, found: Sequence[Span]) -> Iterator[Span]:
    """A language model may only add: if it could relabel a card, a sample could talk it into a leak."""
    overlapped = overlapping(found, proposal)
    if not overlapped:
        is_no_name = proposal.entity_type == "PERSON" and not proposal.of(text).istitle()
        yield replace(proposal, entity_type="OTHER") if is_no_name else proposal
        return
    for part in between(proposal, overlapped):
        if len(part.of(text).split()) >= 4:  # Fewer words beside a known span are its label.
            yield whole_words(text, replace(proposal, start=part.start, end=part.end, entity_type="OTHER"))


def _is_a_label(text: str, span: Span, identifiers: Set[int], ordinary: Container[str]) -> bool:
    """NER takes `IBAN` or `Mobile:` for a name, and finds names inside an e-mail address."""
    value = span.of(text)
    if value.isupper() or value.lower() in ordinary:
        return text[span.end : span.end + 1] == ":" or not identifiers.isdisjoint(
            range(span.start, span.end + 6)
        )
    return not identifiers.isdisjoint(range(span.start, span.end))


def _may_identify(text: str, span: Span, ordinary: Container[str]) -> bool:
    """NER marks entities, not secrets. `The Supreme Court` points at nobody; `Leeds County Court` may."""

    def follows(pattern: regex.Pattern[str]) -> bool:
        return bool(pattern.search(text, max(span.start - 40, 0), span.start))

    value = span.of(text)
    if sum(char.isalnum() for char in value) < 2:
        return False
    if span.entity_type not in ("ORGANIZATION", "LOCATION", "MISC"):
        return True
    if span.entity_type == "LOCATION":
        return not (follows(_STATE_BEFORE) or _STATE.match(value) or value.endswith(("Government", "Court")))
    if follows(_NAME_THEN_BRACKET) and not value.isupper():  # The same name again, in another language.
        return False
    body = _PUBLIC_BODY.search(value)  # Only a place's name in front of it narrows a public body down.
    words = regex.findall(r"\p{L}[\p{L}\p{M}]*", value[: body.start()] if body else value)
    if any(_is_proper(word, ordinary) for word in words):
        return span.entity_type != "MISC" or (span.score or 0) >= 0.8
    is_a_company = COMPANY_FORM.search(text, span.start, span.end + 6) or follows(_AFFILIATION_BEFORE)
    return span.entity_type == "ORGANIZATION" and bool(is_a_company) and not body


def _is_proper(word: str, ordinary: Container[str]) -> bool:
    if word.islower() or word.lower() in ordinary or word.lower().removesuffix("s") in ordinary:
        return False
    return not (_NATIONAL.fullmatch(word) or word in Addresses.countries)
