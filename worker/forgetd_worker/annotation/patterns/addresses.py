"""Postal addresses. They have no one form, so find a part that only an address has and grow from it."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from functools import cache

import regex

from forgetd_worker.annotation.patterns.matching import END, START, marked
from forgetd_worker.languages import ENGLISH, Language, language
from forgetd_worker.text.spans import Span
from forgetd_worker.text.words import common_words, with_capitals

_NUMBER = r"\d{1,6}+[A-Za-z]?(?:[-/]\d{1,4}+[A-Za-z]?)?"
_NAME = r"(?:\p{Lu}[\p{L}\p{M}'-]{0,30}+\.?|\d{1,3}(?:st|nd|rd|th))"
_LINK = r"(?:d[aeiou]s?|de[lnr]|della|dei|l[aeo]s?|van|von|am|an|of|the|y|e|[dl]')"
_NAMES = rf"(?:(?:{_LINK} ?){{0,2}}{_NAME} ?){{1,5}}"
_ENGLISH = (
    "Street|St|Road|Rd|Avenue|Ave|Lane|Ln|Drive|Dr|Boulevard|Blvd|Way|Close|Crescent|Place|Pl|Square|Sq|Terrace|Court|Ct"
    "|Highway|Hwy|Parkway|Pkwy|Circle|Trail|Gardens|Grove|Row|Walk|Hill|Park|Mews|Quay|Parade|Alley|Plaza|Loop|Green"
)
_LEADING = (
    "rue|avenue|av|avda|avenida|boulevard|bd|chemin|allée|impasse|quai|place|via|viale|piazza|corso|vicolo|strada|calle"
    "|carrer|carretera|ctra|camino|paseo|ronda|plaza|plac|osiedle|largo|estrada|rua|r|praça|travessa|ul|ulica|aleja|al|jalan|náměstí|trg|улица|ул"
)
_ENDINGS = (
    r"stra(?:ss|ß)e|str\b\.?|gasse|weg|platz|allee|damm|ring|straat|laan|plein|gracht|gatan|gata|gade|vägen|väg|veien"
    r"|vegen|vei|vej|stræti|braut|vegur|katu|tie|kuja|utca|út|útja|tér|u\.|ulica|cesta|sokak|caddesi|tänav|iela"
)
_UNIT = r"(?:Suite|Ste|Apt|Apartment|Flat|Unit|PSC|(?:P\.? ?O\.? ?|Post ?)?Box|Postbox|Postfach|Postboks)"
# What only an address has.
_ANCHORS = (
    rf"{_NUMBER},? (?:{_NAME} ){{1,4}}(?i:{_ENGLISH})",  # 12 Elm Road
    rf"{_NUMBER},? (?i:{_LEADING})\b\.? {_NAMES}(?<! )",  # 8 rue des Lilas
    rf"(?=\p{{Lu}}|\p{{Ll}}{{1,4}}\.)(?i:{_LEADING})\b\.? {_NAMES},? ?{_NUMBER}",  # Via Roma 3
    rf"(?<!\p{{L}})(?:{_NAME} ){{0,2}}?(?:\p{{Lu}}[\p{{L}}-]{{1,30}}?|{_NAME} )(?i:{_ENDINGS}) {_NUMBER}",
    rf"(?i:c/) ?{_NAMES},? ?(?:n[.º°]* ?)?{_NUMBER}",  # C/ Mayor, 3
    rf"(?i:c/|(?:{_LEADING})\b\.?) ?{_NAMES},? ?s/n",  # a house with no number
    rf"(?i:{_UNIT})\.? #?{_NUMBER}",
    r"(?i:[ADF]PO A[AEP]) \d{5}",  # American forces' mail
    r"[A-Z]{1,2}\d[A-Z\d]? \d[A-Z]{2}|[A-Z]\d[A-Z] \d[A-Z]\d",  # British and Canadian postcodes
    rf"{_NAME}, [A-Z]{{2}} \d{{5}}(?:-\d{{4}})?",  # Dayton, OH 45402
)
_ANCHOR = regex.compile(rf"{START}(?:{'|'.join(_ANCHORS)}){END}")
_CUE = regex.compile(
    r"(?i)\b(?:address(?:es)?|(?:liv(?:e[sd]?|ing)|resid(?:e[sd]?|ing)|located|situated|based|stay(?:s|ing)?"
    r"|meet|office is) (?:at|on)"
    r"|(?:sen[dt]|ship(?:ped)?|deliver(?:ed)?|mail(?:ed)?|post(?:ed)?|return(?:ed)?"
    r"|mov(?:ed?|ing))\b[\w ]{0,25} to|corner of)\b"
)
_WORD = regex.compile(r"[\p{L}\p{M}\p{N}](?:[\p{L}\p{M}\p{N}]|['/-](?=[\p{L}\p{N}]))*+")
_JOINER = regex.compile(rf"{_LINK}|{_LEADING}|{_ENDINGS}|u|c|s/n|str|nad|pod|na|sur|en|im|upon")
_NEVER = regex.compile(
    r"I|I'\w+|The|This|That|We|He|She|It|They|You|My|Our|Please|Thanks?|Can|If|And|But|Call|Phone|Tel|Mobile|Fax|E-?mail|Mr|Mrs|Ms"
)
_GAP = regex.compile(r"[ \t,>#()]{0,6}+(?:\r?\n[ \t,>]{0,6}+){0,2}|/ ")
_ABBREVIATION = regex.compile(r"(?i)apt|ste|str|st|rd|ave?|dr|no|ul|al|avda|ctra|\p{L}")
_IN_A_TOWN = regex.compile(rf"in (?:{_NAME},? ){{1,5}}(?:\d{{5}}|[A-Z]{{1,2}}\d[A-Z\d]? \d[A-Z]{{2}}){END}")
_ARTICLES = regex.compile(rf"(?:(?:{_LINK}|na|en|im|sur) ){{1,2}}")
_UNIT_OR_DIGIT = regex.compile(rf"{_UNIT}|\d")
_LONGEST, _IN_ENGLISH = 24, language(ENGLISH)


def addresses(text: str, claimed: Sequence[Span], spoken: Language = _IN_ENGLISH) -> Iterator[Span]:
    text = with_capitals(text, _small_words())
    anchors = [found.span() for found in _ANCHOR.finditer(text)]
    starts = [start for start, _ in anchors]
    for run in _runs(text, claimed):
        inside = anchors[bisect_left(starts, run[0].start) : bisect_left(starts, run[-1].end)]
        numbers = [word for word in run if word.of(text)[0].isdigit()]
        if inside and spoken.has_capital_nouns:  # The words before it need not be a part of it.
            yield marked(max(inside[0][0], run[0].start), run[-1].end, "STREET_ADDRESS", 0.85)
        elif inside:
            start = min([inside[0][0], *(word.start for word in numbers[:1])])
            yield marked(_opening(text, run, start), max(run[-1].end, inside[-1][1]), "STREET_ADDRESS", 0.85)
        elif numbers and len(run) > len(numbers) and _is_introduced(text, run, numbers):
            yield marked(_opening(text, run, numbers[0].start), run[-1].end, "STREET_ADDRESS", 0.6)


@cache
def _small_words() -> frozenset[str]:
    in_addresses = {"box", "unit", "north", "south", "east", "west", "new", "high", "main"}
    return common_words() - in_addresses - set(_ENGLISH.lower().split("|"))


def _is_introduced(text: str, run: Sequence[Span], numbers: Sequence[Span]) -> bool:
    """By a cue, or by its layout: a house number, a street, and a postcode on a later line."""
    if _CUE.search(text, max(run[0].start - 50, 0), run[0].start):
        return True
    between = text[numbers[0].end : numbers[-1].start]
    return "\n" in between and 4 <= len(numbers[-1]) <= 7 and len(run) >= 5


def _opening(text: str, run: Sequence[Span], start: int) -> int:
    """Where the house number follows the street's name, the address starts with that name."""
    words = [word for word in run if word.start < start]
    street_follows = regex.match(r"\d\S{0,200}+(?: \d\S{0,200}+)?,? (?!Apt|Suite)\p{L}", text, pos=start)
    while words and not street_follows and text[words[-1].end : start] in (" ", ". "):
        start = words.pop().start
    return found.end() if (found := _ARTICLES.match(text, start)) else start


def _runs(text: str, claimed: Sequence[Span]) -> Iterator[list[Span]]:
    """Stretches of capitalised words and numbers, with the small words that join such names."""
    taken = {at for span in claimed for at in range(span.start, span.end)}
    run: list[Span] = []
    for found in _WORD.finditer(text):
        word, value = Span(*found.span()), found[0]
        is_label = text[word.end : word.end + 1] == ":"
        fits = (not value[0].islower() or _JOINER.fullmatch(value)) and not _NEVER.fullmatch(value)
        if run and _IN_A_TOWN.match(text, word.start):
            fits = _ANCHOR.search(text, run[0].start, run[-1].end)
        usable = fits and not is_label and word.start not in taken
        if run and not (usable and len(run) < _LONGEST and _continues(text, run[-1], word)):
            yield from _trimmed(text, run)
            run = []
        if usable:
            run.append(word)
    yield from _trimmed(text, run)


def _continues(text: str, last: Span, word: Span) -> bool:
    gap = text[last.end : word.start]
    value = last.of(text)
    goes_on = gap[1:2] in (",", "\n") or (gap[1:2] == " " and _UNIT_OR_DIGIT.match(text, word.start))
    if gap.startswith(".") and (_ABBREVIATION.fullmatch(value) or (value.isdigit() and goes_on)):
        gap = gap[1:]
    opens_a_sentence = "\n" in gap and regex.match(r" \p{Ll}+ \p{Ll}", text, pos=word.end)
    return bool(_GAP.fullmatch(gap)) and not opens_a_sentence


def _trimmed(text: str, run: list[Span]) -> Iterator[list[Span]]:
    while run and run[-1].of(text).islower() and not regex.match(r"\d|s/n", run[-1].of(text)):
        run = run[:-1]
    if run:
        yield run
