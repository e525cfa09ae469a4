"""E-mail addresses, links, network addresses and phone numbers."""

import ipaddress
from collections.abc import Iterator
from contextlib import suppress
from functools import cache

import phonenumbers
import regex

from forgetd_worker.annotation.patterns.matching import END, START, digits_in, is_near, marked, matches
from forgetd_worker.languages import ENGLISH, Language, language
from forgetd_worker.text.spans import Span

_LETTER = r"\p{Latin}\p{Cyrillic}\p{Greek}\p{M}0-9"
_EMAIL = regex.compile(  # Markdown puts a backslash before an underscore.
    rf"(?<![{_LETTER}_])[{_LETTER}_](?:[{_LETTER}_.%+'-]|\\_){{0,63}}+(?:@| ?[\[(]at[\])] ?)"
    rf"[{_LETTER}-]{{1,63}}+(?:(?:\.| ?[\[(]dot[\])] ?)[{_LETTER}-]{{1,63}}+){{1,8}}"
)
_SPELT_OUT = regex.compile(  # A plain word before `at` is more often a word: "look at example.org".
    rf"(?<![{_LETTER}_.])[a-z0-9]{{1,30}}+(?:(?:[._]| dot )[a-z0-9]{{1,30}}+){{1,3}} at "
    r"[a-z0-9-]{2,63}+(?:(?:\.| dot )[a-z]{2,63}+){1,3}"
)
_HANDLE = regex.compile(r"(?<![\w@.])@[A-Za-z][A-Za-z0-9_]{2,30}+(?:\.[A-Za-z0-9_]{1,30}+)?(?![({@])")
_URL = regex.compile(
    rf"{START}(?:(?:https?|ftp)://|www\.|(?!\d++\.\w++(?!\.\w))(?:[a-z0-9-]{{2,63}}+\.){{1,4}}(?:com|org|net|edu|gov|io|info|me)(?=/|{END}))"
    r"[^\s<>\"'`|\p{Han}\p{Hiragana}\p{Katakana}]{0,2000}+",
    regex.IGNORECASE,
)
_V4 = r"\d{1,3}(?:\.\d{1,3}){3}(?!\.\d)"
_IP = regex.compile(
    rf"{START}(?<![.:](?<![g-zG-Z]\w{{0,20}}:))"
    rf"(?:(?:[0-9A-Fa-f]{{0,4}}+:){{0,6}}?{_V4}|(?:[0-9A-Fa-f]{{0,4}}+:){{2,7}}[0-9A-Fa-f]{{1,4}}){END}"
)
_MAC = regex.compile(rf"{START}[0-9A-Fa-f]{{2}}([:-])(?:[0-9A-Fa-f]{{2}}\1){{4}}[0-9A-Fa-f]{{2}}{END}")
_PHONE = regex.compile(
    rf"(?:{START}|(?<=\b(?i:tel|fax|mob|phone)))(?<!\d[./-]|\b\d{{1,3}},(?=\d{{3}}\b[^-])|\b0,)"
    r"(?:\+ ?)?(?:\(\+?\d{1,5}\)|\d{1,15}+)"
    r"(?:(?:[ ./-]| - )?\(\d{1,5}\)|(?:[ ./-]|(?<=\)))\d{1,12}+){0,7}"
    rf"(?: ?(?:x|ext\.?|extension) ?\d{{1,6}}+)?{END}"
)
_PHONE_CUE = regex.compile(
    r"(?i)\b(?:(?:tele|cell)?phone[ds]?|tel|t[ée]l[ée](?:phone|fono?)|mob(?:ile)?|cell|fax|call(?:s|ed|ing)?|ring|rang"
    r"|dial|text|sms|whatsapp|reach(?:ed|able)?|contact|desk|landline|hotline|handy)\b|电话|電話|手机"
)
_NO_PHONE = regex.compile(r"(?:1[5-9]|20)\d\d(?:[ /-]+(?:1[5-9]|20)?\d\d)|\d\.\d+")  # years, a decimal
_FAMILIAR_LAYOUT = regex.compile(
    r"(?:1[ .-])?(?:\(\d{3}\) ?|\d{3}[ .-])?\d{3}[.-]\d{4}(?: ?[a-z.]+ ?\d+)?"
    r"|\(?0\d{1,4}\)?(?:[ .-]\d{2,8}){1,5}|\d\d(?: \d\d){3}"
)
_REGIONS = ("US", "GB", "DE", "FR", "IN", "CN", "AU", "BR")
_IN_ENGLISH = language(ENGLISH)


def emails(text: str) -> Iterator[Span]:
    yield from matches(_EMAIL, text, "EMAIL_ADDRESS", 1.0)
    yield from matches(_SPELT_OUT, text, "EMAIL_ADDRESS", 0.8)
    yield from matches(_HANDLE, text, "USERNAME", 0.6)


def urls(text: str) -> Iterator[Span]:
    for found in _URL.finditer(text):
        value = found[0].rstrip(".,;:!?]}。、")
        if value.count(")") > value.count("("):
            value = value.rstrip(").,")
        yield marked(found.start(), found.start() + len(value), "URL", 0.9)


def ip_addresses(text: str) -> Iterator[Span]:
    yield from matches(_MAC, text, "MAC_ADDRESS", 0.9)
    for span in matches(_IP, text, "IP_ADDRESS", 0.95):
        try:
            ipaddress.ip_address(span.of(text))
        except ValueError:
            continue
        if digits_in(span.of(text)):  # Not a C++ name such as `add::face`.
            yield span


def announced_phones(text: str, spoken: Language = _IN_ENGLISH) -> Iterator[Span]:
    """Numbers with a country code, or with a word that says what they are. They need not be in service."""
    for span, value in _phone_shaped(text):
        if value.lstrip("(").startswith("+") or is_near(_phone_cue(spoken), text, span, after=8):
            yield marked(span.start, span.end, "PHONE_NUMBER", 0.95 if _is_valid(value, spoken) else 0.8)


def bare_phones(text: str, spoken: Language = _IN_ENGLISH) -> Iterator[Span]:
    for span, value in _phone_shaped(text):
        if _FAMILIAR_LAYOUT.fullmatch(value) or (digits_in(value) >= 9 and _is_valid(value, spoken)):
            yield span


def _phone_shaped(text: str) -> Iterator[tuple[Span, str]]:
    for span in matches(_PHONE, text, "PHONE_NUMBER", 0.6):
        value = span.of(text)
        if 7 <= digits_in(regex.split("[a-z]", value)[0]) <= 15 and not _NO_PHONE.fullmatch(value):
            yield span, value


@cache
def _phone_cue(spoken: Language) -> regex.Pattern[str]:
    return regex.compile(rf"{_PHONE_CUE.pattern}|\b(?:{spoken.wording('phone number').cue})\b")


def _is_valid(value: str, spoken: Language) -> bool:
    for region in (*spoken.regions, *_REGIONS):
        with suppress(phonenumbers.NumberParseException):
            if phonenumbers.is_valid_number(phonenumbers.parse(value, region)):
                return True
    return False
