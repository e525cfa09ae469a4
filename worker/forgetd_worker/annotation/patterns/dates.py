"""Dates, years, ages and lengths of time."""

from collections.abc import Iterator

import regex

from forgetd_worker.annotation.patterns.matching import END, START, is_near, matches, unclaimed
from forgetd_worker.languages.months import all_months
from forgetd_worker.text.spans import Span

MONTH = (
    r"(?:Jan(?:uary)?|Feb(?:ruary)?|Mar(?:ch)?|Apr(?:il)?|May|June?|July?|Aug(?:ust)?|Sep(?:t(?:ember)?)?"
    r"|Oct(?:ober)?|Nov(?:ember)?|Dec(?:ember)?)"
)
_DAY = r"(?:3[01]|[12]\d|0?[1-9])(?:st|nd|rd|th)?"
_YEAR = r"(?:1[89]|20)\d\d"
_TIME = r"(?:[ T]\d\d?:\d\d(?::\d\d(?:\.\d{1,9})?)?(?:Z|[+-]\d\d:?\d\d| ?[AaPp][Mm])?)?"
_DATE = regex.compile(
    rf"{START}(?:(?:{_DAY}(?:, | and | to |-)){{0,4}}{_DAY}(?: of |[ .-] ?)"
    rf"(?i:{MONTH}\.?,?[ -](?:{_YEAR}|\d\d(?! ?\d)))"
    rf"|(?:{_DAY}(?:, | and | to |-)){{0,4}}{_DAY}(?: of | ){MONTH}"
    rf"|(?i:{MONTH}\.? (?:{_DAY},? |of )?{_YEAR})|{MONTH} {_DAY}"
    rf"|(?<!\d[./-])(?:{_YEAR}([./-])[01]?\d\1[0-3]?\d|[0-3]?\d([./-])[0-3]?\d\2{_YEAR}|[0-3]?\d/[0-3]?\d/\d\d)(?![./-]\d))"
    rf"{_TIME}{END}|{_YEAR}年[01]?\d月(?:[0-3]?\d日)?"
)
IN_WORDS = regex.compile(
    r"(?i)\b(?P<day>\d\d?)(?:\.|er|º|°|-go)?[ .-](?:de )?(?P<month>\L<months>)\.?"
    r"[ -](?:del? )?(?P<year>\d{4})\b",
    months=list(all_months()),
)
_LONE_YEAR = regex.compile(rf"{START}(?<![./,#-])(?:19|20)\d\d(?:[-/](?:(?:19|20)?\d\d))?{END}(?![.,/-]\d)")
_LAW = regex.compile(r"\b(?:Act|Code|Convention|Law|Rules|Regulations?|Article|Section|No\.|no\.)\b")
_WORDS = (
    "(?:twenty|thirty|forty|fifty|sixty|seventy|eighty|ninety)"
    "(?:[ -](?:one|two|three|four|five|six|seven|eight|nine))?"
    "|(?:thir|four|fif|six|seven|eigh|nine)teen|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve"
)
_COUNT = rf"(?:\d{{1,3}}|{_WORDS})"
_LENGTH = rf"{_COUNT}(?: and a half)?[ -](?:year|month|week|day)s?"
_AGE = regex.compile(
    rf"(?i){START}(?:(?P<value>{_COUNT})[ -](?:years?[ -]old|y/?o|years of age)"
    rf"|(?:aged?:?|age of|turned) (?P<value>{_COUNT})){END}"
)
_PERIOD = regex.compile(rf"(?i){START}{_LENGTH}(?:(?:,| and|, and) {_LENGTH}){{0,3}}{END}")


def dates(text: str) -> Iterator[Span]:
    """In any of the languages. Of two readings, the longer counts."""
    found = list(matches(IN_WORDS, text, "DATE_TIME", 0.9))
    yield from sorted(
        unclaimed([*matches(_DATE, text, "DATE_TIME", 0.9), *found], []), key=lambda span: span.start
    )


def periods(text: str) -> Iterator[Span]:
    ages = list(matches(_AGE, text, "AGE", 0.8))
    yield from ages
    starts = {span.start for span in ages}
    yield from (span for span in matches(_PERIOD, text, "DURATION", 0.4) if span.start not in starts)
    for span in matches(_LONE_YEAR, text, "DATE_TIME", 0.5):
        if not is_near(_LAW, text, span, before=12, after=5):  # The year of a law dates nobody's life.
            yield span
