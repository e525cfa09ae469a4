"""`auto`: what to keep of each strategy's spans, and how to mend and join them."""

from collections.abc import Container, Iterable, Iterator, Sequence, Set
from dataclasses import replace

import regex
from faker.providers.address.en import Provider as Addresses

from forgetd_worker.annotation.patterns.details import TITLES
from forgetd_worker.annotation.patterns.fields import is_in_a_header
from forgetd_worker.text.kinds import Kind, is_identifier_type, kind_of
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
COMPANY_FORM = regex.compile(r",? (?:Inc|LLC|LLP|Ltd|PLC|GmbH|AG|Corp|Co|S\.A)\b")
_TITLE_BEFORE = regex.compile(rf"(?r)\b{TITLES}\.? \Z")
_INITIALS_BEFORE = regex.compile(r"(?r)(?<![\p{L}.])(?:\p{Lu}\. ?){0,3}(?:\p{Lu}\p{Ll}{1,30}-)?\Z")
_SECOND_BARREL = regex.compile(r"-\p{Lu}[\p{Ll}\p{M}]{1,30}+")
_CAPITALISED = regex.compile(r"\b\p{Lu}\p{Ll}")  # Whoever writes capitals gives a name one.
_LEADING_WORDS = regex.compile(r"(?:\p{Ll}{1,30}+ ){1,6}(?=\p{Ll}{1,4}[./]|\p{Lu}|\d)")
_TRAILING_WORDS = regex.compile(r"(?r)(?: \p{Ll}{2,30}){2,12}\Z| \p{Ll}{2,3}\Z")
_ADDRESSING = regex.compile(
    r"(?:Call|Ring|Ask|Contact|Email|Text|Tell|Meet|Dear|Hi|Hello|Customer|Patient|Client) "
)
_SAID_OF_A_PERSON = regex.compile(
    r"(?:['\u2019]s (?:\w+ )?(?:phone|number|mobile|e-?mail|address|card|birthday|salary|password|account"
    r"|passport)"
    r"| (?:lives|was born|works|earns|moved|is \d|can be reached|was diagnosed))"
)
_TWO_OR_THREE_NAMES = regex.compile(r"\p{Lu}[\p{Ll}\p{M}]+(?:[ -]\p{Lu}[\p{Ll}\p{M}]+){1,2}")
_BARE_VALUE = regex.compile(r"\w++(?:[./-]\w++)*+")
_NAME_WORD = regex.compile(rf"\b(?!{TITLES}\b)\p{{Lu}}[\p{{Ll}}\p{{M}}]{{3,}}+\b")


def combine(text: str, spans: Sequence[Span], ordinary: Container[str]) -> list[Span]:
    """Every strategy's spans as one list with no overlap. `ordinary` holds everyday words in lower case."""
    by_form = [span for span in spans if span.source in ("subject", "patterns")]
    identifiers = (span for span in by_form if kind_of(span, text) is Kind.IDENTIFIER)
    claimed = {at for span in identifiers for at in range(span.start, span.end)}
    entities = (
        _trimmed(text, span) for span in spans if span.source == "ner" and not _is_no_name(text, span)
    )
    named = whole_names(text, [span for span in entities if not _is_a_label(text, span, claimed, ordinary)])
    found = join([*by_form, *(span for span in named if _may_identify(text, span, ordinary))])
    found = join([*found, *repeats(text, found, ordinary), *_repeated_identifiers(text, found)])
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


def _is_no_name(text: str, span: Span) -> bool:
    is_small = span.entity_type == "PERSON" and span.of(text).islower()
    return is_small and bool(_CAPITALISED.search(text, max(span.start - 40, 0), span.start))


def _trimmed(text: str, span: Span) -> Span:
    """A model may take in the words before an address or after a name, and the mark that ends a sentence."""
    if span.entity_type not in ("STREET_ADDRESS", "PERSON"):
        return span
    value = span.of(text).rstrip(".,:; ")
    if span.entity_type == "PERSON":
        return replace(
            span, end=span.start + len(value if value.islower() else _TRAILING_WORDS.sub("", value))
        )
    lead = _LEADING_WORDS.match(value)
    return replace(span, start=span.start + (lead.end() if lead else 0), end=span.start + len(value))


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
    if is_in_a_header(text, span):
        return True
    if value.isupper() or value.lower() in ordinary:
        return text.startswith(":", span.end) or not identifiers.isdisjoint(range(span.start, span.end + 6))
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


def whole_names(text: str, spans: Sequence[Span]) -> Iterator[Span]:
    """NER splits unfamiliar names, and takes some for places or firms."""
    for span in _joined(text, spans):
        if greeting := _ADDRESSING.match(text, span.start, span.end):
            span = replace(span, start=greeting.end(), entity_type="PERSON")
        if _TWO_OR_THREE_NAMES.fullmatch(span.of(text)) and _SAID_OF_A_PERSON.match(text, span.end):
            span = replace(span, entity_type="PERSON")
        if span.entity_type == "PERSON":
            before = _INITIALS_BEFORE.search(text, max(span.start - 40, 0), span.start)
            after = _SECOND_BARREL.match(text, span.end)
            span = replace(
                span, start=before.start() if before else span.start, end=after.end() if after else span.end
            )
        if title := _TITLE_BEFORE.search(text, max(span.start - 12, 0), span.start):
            span = replace(span, start=title.start(), entity_type="PERSON")
        elif form := COMPANY_FORM.match(text, span.end):
            span = replace(span, end=form.end(), entity_type="ORGANIZATION")
        yield span


def repeats(text: str, spans: Sequence[Span], ordinary: Container[str]) -> list[Span]:
    """A word of a name that was found once is that name wherever else it stands."""
    names = {
        word: span
        for span in spans
        if span.entity_type == "PERSON" and (span.score or 0) >= 0.9
        for word in _NAME_WORD.findall(span.of(text))
        if word.lower() not in ordinary
    }
    found = (word for word in _NAME_WORD.finditer(text) if word[0] in names)
    return [replace(names[word[0]], start=word.start(), end=word.end(), score=0.6) for word in found]


def _repeated_identifiers(text: str, spans: Sequence[Span]) -> list[Span]:
    """A PIN is known by its label once, and is the same PIN without it."""
    known = {span.of(text): span for span in spans if is_identifier_type(span.entity_type) and len(span) >= 4}
    found = (word for word in _BARE_VALUE.finditer(text) if word[0] in known)
    return [replace(known[word[0]], start=word.start(), end=word.end()) for word in found]


def _joined(text: str, spans: Sequence[Span]) -> list[Span]:
    """Neighbours of one type are one entity. So are two words that NER is torn over: they are a name."""
    joined: list[Span] = []
    for span in spans:
        last = joined[-1] if joined else None
        if last and text[last.end : span.start] == " ":
            halves = [half for half in (last, span) if text.find(" ", half.start, half.end) < 0]
            types = {last.entity_type, span.entity_type}
            is_torn = len(halves) == 2 and types == {"ORGANIZATION", "LOCATION"}
            half_a_name = is_torn or any(half.entity_type == "PERSON" for half in halves)
            if half_a_name or len(types) == 1:
                entity_type = "PERSON" if half_a_name else last.entity_type
                joined[-1] = replace(last, end=span.end, entity_type=entity_type)
                continue
        joined.append(span)
    return joined
