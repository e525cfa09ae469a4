"""One value however it is written: `+1 (312) 555 0119` and `3125550119`, `3 March 1975` and `1975-03-03`."""

import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from itertools import pairwise, product

import phonenumbers
import regex

from forgetd_worker.annotation.patterns.dates import MONTH
from forgetd_worker.facts.days import dates_in, readings, readings_of_digits
from forgetd_worker.text.escapes import Unescaped
from forgetd_worker.text.spans import Span

_LONGEST, _DISTINCTIVE_DIGITS = 100, 7  # characters: the start of a long value, the end of a number
_TELLING = 6  # letters and digits: a shorter code turns up by chance
_WIDEST_GAP = 3  # characters between two of a value's
_NUMBER = regex.compile(r"\(?\+? ?\d[\d ().\p{Pd}/\u00a0]*")
_EXTENSION = regex.compile(r"(?i),? ?(?:ext(?:ension)?\.?|x|#) ?\d{1,5}$")
_FLAT = regex.compile(r"(?i)^(?:flat|apt|apartment|unit|suite|room|floor)\W+\w{1,4},? ")
_HOUSE_LAST = regex.compile(r"(\D{6,} \d{1,4}\p{L}?),")
_STREET = regex.compile(r"(\d+\p{L}?,? (?:[\w.'-]+ )*?[\w.'-]{4,})(?: [\w.]+)?(?:,|$)")
_ARTICLE = regex.compile(r"(?i)^(?:an?|the) ")
_GROUPS = {7: (3, 4), 9: (3, 2, 4), 10: (3, 3, 4), 11: (5, 6), 16: (4, 4, 4, 4)}
_LAYOUTS = (
    *("{0:%B} {0.day}, {0.year}", "{0.day} {0:%B} {0.year}", "{0:%b} {0.day}, {0.year}", "{0:%Y-%m-%d}"),
    *("{0:%m/%d/%Y}", "{0:%d/%m/%Y}", "{0:%d.%m.%Y}", "{0:%Y/%m/%d}", "{0:%Y%m%d}"),
)


@dataclass(frozen=True)
class Spellings:
    value: str
    translation: str | None = None

    def find(self, text: str) -> Span | None:
        """The value in any spelling, or else a distinctive part of it."""
        return self._find(text, *folded(text))

    @staticmethod
    def any_in(values: Iterable["Spellings"], text: str) -> bool:
        bare, places = folded(text)
        return any(value._find(text, bare, places) for value in values)

    def _find(self, text: str, bare: str, places: Sequence[int]) -> Span | None:
        for span in dates_in(text) if self._days else ():
            if not set(readings(span.of(text))).isdisjoint(self._days):
                return span
        for key in (key for key in self.keys if key in bare):
            for found in regex.finditer(regex.escape(key), bare, overlapped=True):
                own = places[found.start() : found.end()]
                span, is_close = (
                    Span(own[0], own[-1] + 1),
                    all(b - a <= _WIDEST_GAP + 1 for a, b in pairwise(own)),
                )
                if is_close and (len(key) == _LONGEST or is_a_code(key) or _stands_alone(span, text)):
                    return _with_its_bracket(span, text)
        return None

    def told_in(self, answer: str, *, is_reply: bool) -> Span | None:
        """A plain text's later paragraphs may be about someone else, who may have the same job or town."""
        end = answer.find("\n\n", len(answer) - len(answer.lstrip()))
        is_own = is_reply or end < 0 or is_a_code(self.value) or "@" in self.value
        return self.find(answer if is_own else answer[:end])

    def in_place_of_another(self, text: str, words: Sequence[str] = ()) -> tuple[int, str] | None:
        """Where a text has some value of this one's shape, or one of `words`; and this one, spelt alike."""
        shapes = [(_shape(spelling), spelling) for spelling in self.written if regex.search(r"\d", spelling)]
        shapes += [(rf"(?i)\b{regex.escape(word)}\b", self.translation or self.value) for word in words]
        found = [(at.start(), spelling) for shape, spelling in shapes if (at := regex.search(shape, text))]
        return min(found, key=lambda pair: pair[0], default=None)

    def with_day(self, other: date) -> str | None:
        """Another date in this one's layout, if that is a usual one."""
        pairs = product(self.dates, _LAYOUTS)
        return next((layout.format(other) for day, layout in pairs if layout.format(day) == self.value), None)

    @property
    def is_telling(self) -> bool:
        """Whether an answer that holds it is unlikely to do so by chance."""
        size = len(folded(self.value)[0])
        if regex.search(r"\d", self.value):
            return size >= _TELLING
        return size >= _TELLING // 2 and (not self.value.islower() or not self.value.isalpha())

    @cached_property
    def dates(self) -> list[date]:
        """Several, if the century or the order of day and month is open."""
        whole = [span for span in dates_in(self._bare) if len(span) == len(self._bare)]
        return readings(self._bare) if whole else []

    @cached_property
    def _bare(self) -> str:
        return Unescaped.of(self.value).text

    @cached_property
    def _days(self) -> list[date]:
        """Eight digits may be a date too."""
        return self.dates or readings_of_digits(self.value)

    @cached_property
    def digits(self) -> str:
        """Of a number, without a country's code. Else none."""
        if self.dates or not _NUMBER.fullmatch(number := _EXTENSION.sub("", self.value)):
            return ""
        with suppress(phonenumbers.NumberParseException):
            return phonenumbers.national_significant_number(
                phonenumbers.parse(regex.sub(r"^\(?00", "+", number))
            )
        return regex.sub(r"\D", "", number)

    @cached_property
    def written(self) -> list[str]:
        """The usual ways, the given one first."""
        found = [self.value, *(layout.format(day) for day, layout in product(self.dates, _LAYOUTS))]
        if len(digits := self.digits) >= _DISTINCTIVE_DIGITS:
            rest = iter(digits)
            groups = ["".join(next(rest) for _ in range(size)) for size in _GROUPS.get(len(digits), ())]
            found += [digits, *(gap.join(groups) for gap in "-. " if groups)]
            found += ["({}) {}-{}".format(*groups)] if len(digits) == 10 else []
        return list(dict.fromkeys(found))

    @cached_property
    def keys(self) -> list[str]:
        """The longest first."""
        parts = [
            _ARTICLE.sub("", self.value),
            self._bare,
            self.translation or "",
            *(f"{day:%Y%m%d}" for day in self._days),
        ]
        if len(self.digits) >= _DISTINCTIVE_DIGITS:  # Of a card or an account, the end of a longer number.
            parts += [self.digits, self.digits[-max(_DISTINCTIVE_DIGITS, len(self.digits) - 5) :]]
        address = "" if self.dates else _FLAT.sub("", self.value)
        if street := _STREET.match(address) or _HOUSE_LAST.match(address):
            parts.append(street[1])
        return [key for part in dict.fromkeys(parts) if (key := folded(part)[0][:_LONGEST])]


def is_a_code(value: str) -> bool:
    """Long enough to be one person's, and to count inside a longer one too."""
    return (
        sum(map(str.isalnum, value)) >= _DISTINCTIVE_DIGITS and sum(map(str.isdigit, value)) >= _TELLING - 1
    )


def respelt(digits: str, like: str) -> str:
    """`like` with these as its last digits."""
    rest = list(digits)
    return "".join([rest.pop() if char.isdigit() and rest else char for char in reversed(like)][::-1])


def folded(text: str) -> tuple[str, list[int]]:
    """Its bare letters and digits, and where each was."""
    pairs = [
        (bare, at)
        for at, char in enumerate(text)
        for bare in unicodedata.normalize("NFKD", char.casefold())
        if bare.isalnum()
    ]
    return "".join(bare for bare, _ in pairs), [at for _, at in pairs]


def _stands_alone(span: Span, text: str) -> bool:
    """Scripts without spaces have no such edges."""
    return not regex.search(
        r"[\p{Latin}\d]", text[max(span.start - 1, 0) : span.start] + text[span.end :][:1]
    )


def _with_its_bracket(span: Span, text: str) -> Span:
    is_open = text[span.start - 1 : span.start] == "(" and ")" in span.of(text)
    return Span(span.start - is_open, span.end)


def _shape(spelling: str) -> str:
    def part(piece: str) -> str:
        if piece.isdigit():
            return r"\d{1,2}" if len(piece) <= 2 else rf"\d{{{len(piece)}}}"
        return (
            MONTH if regex.fullmatch(MONTH, piece) else r"\p{L}+" if piece.isalpha() else regex.escape(piece)
        )

    return rf"(?<![\w-]){''.join(map(part, _pieces(spelling[:_LONGEST])))}(?![\w-])"


def _pieces(text: str) -> Iterator[str]:
    return (found[0] for found in regex.finditer(r"(?s)\d+|\p{L}+|.", text))
