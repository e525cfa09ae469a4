"""What is known by the words around it in a language other than English."""

from collections.abc import Iterator
from functools import cache
from importlib import import_module

import regex

from forgetd_worker.annotation.patterns.details import NAME
from forgetd_worker.annotation.patterns.matching import END, START, Pattern, digits_in, matches
from forgetd_worker.languages import CODES, Language, language
from forgetd_worker.languages.months import months_in
from forgetd_worker.text.spans import Span

_CAPITALISED = r"\p{Lu}[\p{L}\p{M}'-]{1,30}+"
_PROPER = rf"(?: (?:(?:\p{{Ll}}{{1,3}}|\d\d?) ){{0,3}}(?:\p{{Ll}}')?{_CAPITALISED}){{1,6}}"
_TOWN = regex.compile(
    rf"{START}(?<![.,])(?:\d{{5}}|\d\d-\d{{3}}|\d{{4}}-\d{{3}}|\d{{4}} ?[A-Z]{{2}}),?"
    rf"(?= \p{{Lu}}\p{{Ll}}){_PROPER}"
)
_NUMBER = r"(?P<value>[A-Z]{0,3}\d[\dA-Z]{0,20}+(?:[ ./-]\d[\dA-Z]{0,12}+){0,7})"


def announced(text: str, spoken: Language) -> Iterator[Span]:
    """Identity numbers need not have a right checksum."""
    return (
        span for span in matches(_identity(spoken), text, "NATIONAL_ID", 0.8) if digits_in(span.of(text)) > 5
    )


def details(text: str, spoken: Language) -> Iterator[Span]:
    for entity_type, pattern in _details(spoken).items():
        yield from matches(pattern, text, entity_type, 0.7)


def towns(text: str) -> Iterator[Span]:
    """With their postcode, where no street stands beside it."""
    return matches(_TOWN, text, "STREET_ADDRESS", 0.6)


def _first_names() -> list[str]:
    """People move, so those of every language."""
    providers = (import_module(f"faker.providers.person.{language(code).locale}").Provider for code in CODES)
    return sorted({name for own in providers for name in own.first_names if len(name) > 2})


@cache
def _identity(spoken: Language) -> Pattern:
    return regex.compile(rf"\b(?i:{spoken.wording('identity number').cue})\b[^\d\n]{{1,20}}?{START}{_NUMBER}")


@cache
def _details(spoken: Language) -> dict[str, Pattern]:
    months, job = "|".join(own for own in months_in(spoken.code) if len(own) > 3), spoken.wording("job").cue
    countries = import_module(f"faker.providers.address.{spoken.locale}").Provider.countries
    return {
        "PERSON": regex.compile(
            rf"\b(?:{spoken.titles})\.? (?P<value>{NAME})"
            rf"|\b(?P<value>\L<first_names> (?!\L<months>\b){_CAPITALISED})",
            first_names=[form for name in _first_names() for form in spoken.forms_of(name)],
            months=[own.title() for own in months_in(spoken.code)],
        ),
        "AGE": regex.compile(rf"{START}\d{{1,3}}(?i:{spoken.age})\b"),
        "DATE_TIME": regex.compile(rf"(?i)\b(?:{months}) (?:del? )?(?:19|20)\d\d{END}"),
        "ORGANIZATION": regex.compile(rf"\b(?:{spoken.institutions}){_PROPER}"),
        "LOCATION": regex.compile(
            rf"\b(?i:{spoken.wording('place').cue})(?<=\w \w+) "
            rf"(?P<value>{_CAPITALISED}(?:[ -]{_CAPITALISED})?)"
            r"|\b(?P<value>\L<countries>)\b",
            countries=countries,
        ),
        "OCCUPATION": regex.compile(rf"\b(?i:{job})(?<=\w \w+) (?P<value>\p{{L}}[\p{{L}}-]{{2,30}})"),
    }
