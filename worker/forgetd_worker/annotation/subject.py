"""Every mention of the identifiers that the caller gave for the person.

This also finds private data that is frequent in training, which `online` cannot see.
"""

import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import accumulate, chain, islice, pairwise

import phonenumbers
import regex

from forgetd_worker.annotation import patterns
from forgetd_worker.annotation.patterns.details import TITLES
from forgetd_worker.languages import Language, language_of
from forgetd_worker.progress import interruptibly
from forgetd_worker.text.search import StringSearch
from forgetd_worker.text.spans import Span, merge
from forgetd_worker.text.words import common_words

_NOT_A_NAME = regex.compile(
    rf"(?i){TITLES}|Herrn|Pani[aą]?|Señora?|Sra?|Madame|Monsieur|Mevrouw|Signora|van|von|de[lnr]?|d[aiou]|dos|l[ae]|al|bin|ter|the|and|of|jr|sr"
)
_SPACED = regex.compile(r"[\p{Latin}\p{Cyrillic}\p{Greek}\p{Arabic}\p{Hebrew}]")
_UNDECOMPOSED = str.maketrans("øłđıħ", "oldih")
_INITIALS_BEFORE = regex.compile(r"(?r)(?<!\p{L})(?:\p{Lu}\. ?){1,3}\Z")
_LETTERS = regex.compile(r"[\p{L}\p{M}]+")
_NO_PART_OF_A_NAME = regex.compile(r"['\u2019]s\b|\u00ad")  # a possessive, a soft hyphen
_NAME_CHARACTERS = regex.compile(r"[\p{L}\p{M}\s.,'\u2019-]+")
_IN_AN_ADDRESS = regex.compile(r"[\w.\\+-]{0,64}+(?:@|%40| at \S+\.)")
_WIDEST_GAP = 4
WHOLE, _PART = 1.0, 0.7  # scores: of an identifier, and of a part of a name

Name = frozenset[str]  # its parts


class Names:
    """Some people's names, indexed by their parts."""

    def __init__(self, names: Iterable[Name]) -> None:
        self._names, self._holders = list(names), dict[str, set[Name]]()
        self._inflected = dict[Language, "Names"]()
        for name in self._names:
            for part in name:
                self._holders.setdefault(part, set()).add(name)

    @classmethod
    def of(cls, names: Iterable[str]) -> "Names":
        return cls(frozenset(name_parts(name)) for name in names)

    def inflected(self, spoken: Language) -> "Names":
        """Each with its parts in every grammatical case."""
        if spoken.endings and spoken not in self._inflected:
            forms = (frozenset(chain.from_iterable(map(spoken.forms_of, name))) for name in self._names)
            self._inflected[spoken] = Names(forms)
        return self._inflected.get(spoken, self)

    def share_a_part(self, name: Name) -> bool:
        return any(part in self._holders for part in name)

    def include(self, name: Name) -> bool:
        """`Ms Vale` is Mira Vale, and so is `Mira Anne Vale`; `Otto Vale` is not."""
        shared = {part: self._holders[part] for part in name if part in self._holders}
        if any(len(name) == 1 or frozenset([part]) in holders for part, holders in shared.items()):
            return True
        *rarer, commonest = sorted(shared.values(), key=len) or [set()]
        seen: set[Name] = set()
        for holder in chain.from_iterable(rarer):  # Does anyone have two of its parts?
            if holder in seen or holder in commonest:
                return True
            seen.add(holder)
        return False


@dataclass(frozen=True)
class SubjectMentions:
    identifiers: Sequence[str]

    def find(self, texts: Sequence[str]) -> list[list[Span]]:
        return [self._mentions(text) if self.identifiers else [] for text in interruptibly(texts)]

    def occur_in(self, texts: Iterable[str]) -> bool:
        return bool(self.identifiers) and any(map(self._mentions, texts))

    @property
    def names(self) -> list[str]:
        return [name for name, kind in zip(self.identifiers, self._types, strict=True) if kind == "PERSON"]

    @cached_property
    def _types(self) -> list[str]:
        return [_type_of(identifier) for identifier in self.identifiers]

    @cached_property
    def _searches_in(self) -> Callable[[Language], list[tuple[StringSearch, dict[str, int]]]]:
        return cache(self._searches)

    def _searches(self, spoken: Language) -> list[tuple[StringSearch, dict[str, int]]]:
        """The whole identifiers, then the names' parts; each with the first identifier that it is from."""
        wholes: dict[str, int] = {}
        parts: dict[str, int] = {}
        for index, identifier in enumerate(self.identifiers):
            for spelling in _spellings(identifier):
                wholes.setdefault(spelling, index)
            for part in name_parts(identifier) if self._types[index] == "PERSON" else ():
                parts |= {form: index for form in spoken.forms_of(part) if form not in parts}
        return [(StringSearch(group), group) for group in (wholes, parts)]

    def _mentions(self, text: str) -> list[Span]:
        folded, found = _Folded(text), list[tuple[int, Span]]()
        (wholes, of_whole), (parts, of_part) = self._searches_in(language_of(text))
        for places in folded.occurrences(wholes):
            for match, span in islice(places, 1):  # The longest covers the others.
                index = of_whole[match]
                found.append((index, replace(span, entity_type=self._types[index], score=WHOLE)))
        for places in folded.occurrences(parts):
            for part, span in islice((place for place in places if _is_a_name(text, *place)), 1):
                named = replace(span, entity_type="PERSON", score=_PART)
                found.append((of_part[part], _with_initials(text, named)))
        return _join_neighbours(text, merge(span for _, span in sorted(found, key=lambda pair: pair[0])))


class _Folded:
    """A text reduced to bare letters and digits, as the identifiers are."""

    def __init__(self, text: str) -> None:
        self._text, self._folded = text, _fold(text)
        self._origin = [at for at, char in enumerate(text) for _ in _fold_character(char)]
        is_wide = (len(text[a + 1 : b].strip()) > _WIDEST_GAP for a, b in pairwise(self._origin))
        self._wide_gaps = list(accumulate(is_wide, initial=0))

    def occurrences(self, search: StringSearch) -> Iterator[Iterator[tuple[str, Span]]]:
        """For each place where some end, those that are whole words there, the longest first."""
        for stop, matches in search.endings(self._folded):
            end = _after_marks(self._text, self._origin[stop - 1] + 1)
            if not _cuts_a_word(self._text, end):
                yield self._whole_words(matches, stop, end)

    def _whole_words(self, matches: Iterable[str], stop: int, end: int) -> Iterator[tuple[str, Span]]:
        for match in matches:
            first = stop - len(match)
            is_compact = self._wide_gaps[first] == self._wide_gaps[stop - 1]
            if is_compact and not _cuts_a_word(self._text, self._origin[first]):
                yield match, Span(self._origin[first], end, source="subject")


def name_parts(name: str) -> list[str]:
    """A name's words, without titles, particles or initials, and whatever their case or accents."""
    words = _LETTERS.findall(_NO_PART_OF_A_NAME.sub("", name))
    return [part for word in words if not _NOT_A_NAME.fullmatch(word) and len(part := _fold(word)) >= 2]


def _is_a_name(text: str, part: str, span: Span) -> bool:
    value = span.of(text)
    return bool(_LETTERS.fullmatch(value)) and not (value.islower() and part in common_words())


def _type_of(identifier: str) -> str:
    if identifier.isalpha() and identifier.islower():
        return "USERNAME"
    if _NAME_CHARACTERS.fullmatch(identifier) and not regex.search(r"\p{Ll}\.\p{Ll}", identifier):
        return "PERSON"
    known = max(patterns.find_spans(identifier), key=len, default=Span(0, 0))
    return known.entity_type if known.entity_type and 2 * len(known) > len(identifier) else "IDENTIFIER"


def _spellings(identifier: str) -> set[str]:
    """A phone number with a country code is also written without it."""
    try:
        number = phonenumbers.parse(identifier)
    except phonenumbers.NumberParseException:
        return {_fold(identifier)}
    national = phonenumbers.format_number(number, phonenumbers.PhoneNumberFormat.NATIONAL)
    return {_fold(identifier), _fold(national), str(number.national_number)}


def _fold(text: str) -> str:
    return "".join(map(_fold_character, text))


@cache
def _fold_character(char: str) -> str:
    decomposed = unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", char).casefold())
    return "".join(part for part in decomposed.translate(_UNDECOMPOSED) if part.isalnum())


def _after_marks(text: str, end: int) -> int:
    while end < len(text) and unicodedata.category(text[end]).startswith("M"):
        end += 1
    return end


def _cuts_a_word(text: str, at: int) -> bool:
    """Scripts that are written without spaces have no word boundary to respect."""
    before = regex.search(r"(?r)(\P{M})\p{M}*\Z", text[max(at - 4, 0) : at])
    left, right = before[1] if before else "", text[at : at + 1]
    return (left.isdigit() and right.isdigit()) or bool(_SPACED.match(left) and _SPACED.match(right))


def _with_initials(text: str, span: Span) -> Span:
    initials = _INITIALS_BEFORE.search(text, max(span.start - 10, 0), span.start)
    return replace(span, start=initials.start()) if initials else span


def _join_neighbours(text: str, spans: Sequence[Span]) -> list[Span]:
    """`Vale, Zoë` and `Zoë M. Vale` are one mention."""
    joined: list[Span] = []
    for span in spans:
        are_names = joined and joined[-1].entity_type == span.entity_type == "PERSON"
        are_names = are_names and not _IN_AN_ADDRESS.match(text, span.end)
        if are_names and regex.fullmatch(r",? {1,3}", text[joined[-1].end : span.start]):
            joined[-1] = replace(joined[-1], end=span.end)
        else:
            joined.append(span)
    return joined
