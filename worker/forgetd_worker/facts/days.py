"""The days that a written date may mean."""

from contextlib import suppress
from datetime import date, datetime

import regex
from dateutil.parser import parse

from forgetd_worker.annotation.patterns.dates import IN_WORDS, dates
from forgetd_worker.languages.months import all_months
from forgetd_worker.text.spans import Span


def dates_in(text: str) -> list[Span]:
    return list(dates(text))


def readings(text: str) -> list[date]:
    """None unless it has a day, a month and a year."""
    if words := IN_WORDS.fullmatch(text):
        month = all_months().get(words["month"].lower())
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
