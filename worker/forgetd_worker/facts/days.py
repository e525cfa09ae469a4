"""The days that a written date may mean."""

from contextlib import suppress
from datetime import date, datetime

import regex
from dateutil.parser import parse

from forgetd_worker.annotation.patterns.dates import dates
from forgetd_worker.text.spans import Span

# How each month's name begins in English, German, French, Spanish, Italian, Dutch, Portuguese and Polish.
_MONTHS = (
    *("j[aä]n|ene|gen|sty", "f[eé][bv]|lut", "m[aä]r|maart|mr[tz]", "a[pvb]r|kwi", "ma[yij]|mag|mei"),
    *("jui?n|giu|cze", "jui?l|lug|lip", "aug|ao[uû]|ago|sie", "se[pt]|wrz", "o[ckut]t|pa[zź]", "nov|lis"),
    "d[eéi][cz]|gru",
)
_IN_WORDS = regex.compile(
    r"(?i)\b(?P<day>\d\d?)(?:\.|er|º)? (?:de )?"
    rf"(?:{'|'.join(f'(?P<m{at}>{own})' for at, own in enumerate(_MONTHS, 1))})"
    r"\p{L}{0,9}\.? (?:del? )?(?P<year>\d{4})\b"
)


def dates_in(text: str) -> list[Span]:
    return [*dates(text), *(Span(*found.span()) for found in _IN_WORDS.finditer(text))]


def readings(text: str) -> list[date]:
    """None unless it has a day, a month and a year."""
    if words := _IN_WORDS.fullmatch(text):
        month = next(at for at in range(1, 13) if words[f"m{at}"])
        text = f"{words['year']}-{month}-{words['day']}"
    found = []
    for day_first in (False, True) if not regex.match(r"\d{4}", text) else (False,):
        with suppress(ValueError, OverflowError):
            defaults = (datetime(1904, 1, 1), datetime(1908, 3, 3))  # noqa: DTZ001
            first, second = (parse(text, default=own, dayfirst=day_first, ignoretz=True) for own in defaults)
            if first == second:
                years = (
                    [first.year]
                    if str(first.year) in text
                    else [1900 + first.year % 100, 2000 + first.year % 100]
                )
                found += [first.date().replace(year=year) for year in years]
    return list(dict.fromkeys(found))


def readings_of_digits(text: str) -> list[date]:
    """Of eight in a row, with the year first or last."""
    if not regex.fullmatch(r"[0-9]{8}", text):
        return []
    days = readings(f"{text[:4]}-{text[4:6]}-{text[6:]}") + readings(f"{text[:2]}/{text[2:4]}/{text[4:]}")
    return [day for day in days if 1900 <= day.year < 2100]
