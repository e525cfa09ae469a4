"""Cards, bank accounts, national ids, keys and reference numbers."""

from collections.abc import Iterator
from importlib import import_module

import regex
from stdnum import iban, luhn

from forgetd_worker.annotation.patterns.matching import END, START, digits_in, is_near, marked, matches
from forgetd_worker.text.spans import Span
from forgetd_worker.text.words import common_words

_CARD = regex.compile(
    rf"{START}(?<!(?<![\w./-])\d{{1,3}}\.|\b0,)"
    rf"(?:\d{{12,19}}+|\d{{4}}([ -])\d{{4,6}}+(?:\1\d{{3,5}}+){{1,3}}){END}"
)
_CARD_CUE = regex.compile(r"(?i)\b(?:card|cc|visa|mastercard|amex|credit|debit)\b|卡|カード")
_IBAN = regex.compile(rf"{START}[A-Za-z]{{2}}\d\d(?:[ -]?[A-Za-z0-9]){{11,30}}")
_IBAN_SHAPE = regex.compile(rf"[A-Z]{{2}}\d\d(?: ?[A-Z0-9]{{4}}){{2,7}}(?: ?[A-Z0-9]{{1,3}})?{END}")
_ID_SHAPES = {  # By the python-stdnum module that checks each.
    "us.ssn": r"\d{3}[ -]?\d\d[ -]?\d{4}",
    "ca.sin": r"\d{3}[ -]\d{3}[ -]\d{3}",
    "gb.nhs": r"\d{3} \d{3} \d{4}",
    "br.cpf": r"\d{3}\.\d{3}\.\d{3}-\d\d",
    "se.personnummer": r"\d{6}[-+]\d{4}",
    "fi.hetu": r"\d{6}[-+A]\d{3}[\dA-Y]",
    "cn.ric": r"\d{17}[\dX]",
    "es.dni": r"\d{8}-?[A-Z]",
    "es.nie": r"[XYZ]\d{7}-?[A-Z]",
    "it.codicefiscale": r"[A-Z]{6}\d\d[A-Z]\d\d[A-Z]\d{3}[A-Z]",
    "in_.pan": r"[A-Z]{5}\d{4}[A-Z]",
    "pl.pesel": r"\d{11}",
    "de.idnr": r"\d\d ?\d{3} ?\d{3} ?\d{3}",
    "fr.nir": r"[12] ?\d\d ?\d\d ?\d[\dAB] ?\d{3} ?\d{3} ?\d\d",
    "be.nn": r"\d\d\.\d\d\.\d\d-\d{3}\.\d\d",
    "nl.bsn": r"\d{4}\.\d\d\.\d{3}",
    "pt.cc": r"\d{8} ?\d ?[A-Z]{2}\d",
}
_IDS = {scheme: regex.compile(f"{START}{shape}{END}") for scheme, shape in _ID_SHAPES.items()}
_NINO = regex.compile(rf"{START}[A-Z]{{2}} ?\d\d ?\d\d ?\d\d ?[A-D]{END}")
_API_KEY = regex.compile(
    rf"{START}(?:(?:[spr]k[-_]|gh[opsur]_|github_pat_|glpat-|hf_|xox[abpr]-|AIza)[A-Za-z0-9_-]{{16,255}}+|A[KS]IA[A-Z0-9]{{16}}"
    r"|eyJ[\w-]{8,2000}+\.[\w-]{8,4000}+\.[\w-]{8,1000}+)"
    r"|-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----[A-Za-z0-9+/=\s]{1,8000}+"
    r"(?:-----END [A-Z ]{0,20}PRIVATE KEY-----)?"
)
_CODE = regex.compile(rf"{START}(?<!\d[.,])[A-Za-z0-9]{{1,64}}+(?:[-/_][A-Za-z0-9]{{1,64}}+){{0,8}}")
_NOT_A_CODE = regex.compile(
    r"(?i)\d{1,4}(?:st|nd|rd|th|s|[a-z]{1,3}|(?:-[a-z]+)+)|[a-z]+-?\d{1,3}|\d{1,4}[-/]\d{1,4}"
)
_YEAR_OR_DATE = regex.compile(r"(?:19|20)\d\d(?:-\d\d-\d\d.*)?")

_IS = (
    r"""["']?(?: +(?:number|num|no\.?|nr\.?|code|id|#))?["']?"""
    r"""(?: +(?:is|was|reads|to))?[ \t]*+[:=#]?[ \t]*+["']?"""
)
# Groups of digits or capitals may have single spaces between them; a value ends at the first ordinary word.
_NUMBER = (
    r"(?P<value>(?-i:[A-Za-z0-9]{1,40}+(?:[-/.:_][A-Za-z0-9]{1,40}+"
    r"| (?:\d[A-Z0-9]{0,12}+|[A-Z]{1,4}+\d{1,8}+|[A-D](?= *[.,]|$))(?![a-z])){0,8}))"
)
_LABELS = {
    "NATIONAL_ID": (
        "ssn|social security|national (?:insurance|id(?:entity)?)|passport|(?:driver'?s?|driving) licen[cs]e"
        "|tax(?:payer)?|nhs|aadhaar|medicare|identity card"
    ),
    "PIN": "pin|passcode|cvv|cvc|otp|(?:door|access|security|gate|alarm|verification) code|combination",
    "REFERENCE_NUMBER": (
        "account|acct|application|booking|case|claim|customer|employee|invoice|member(?:ship)?|mrn|order"
        "|patient|policy|record|ref(?:erence)?|registration|plate|serial|sort code|student|ticket|badge"
        r"|card|routing|tracking|locker|licen[cs]e|id|code|nos?\."
    ),
}
_LABELLED = {
    entity_type: regex.compile(rf"(?i)(?<![a-z])(?:{labels})(?![a-z]){_IS}{_NUMBER}")
    for entity_type, labels in _LABELS.items()
}
_SECRET_WORD = regex.compile(
    r"""(?i)(?<![a-z])(?P<cue>pass(?:word|phrase)|passwd|pwd?|api[ _-]?key|secret(?:[ _-]?key)?|token"""
    r"""|user ?name|login)"""
    r"""["']?(?:(?: +for +\S{1,40}+)? +(?:is|was)[ \t:]+|[ \t]*[:=][ \t]*)"""
    r"""(?:["'](?P<value>[^"'\n]{3,200}+)["']|(?P<value>[^\s"']{3,200}+))"""
)


def cards(text: str) -> Iterator[Span]:
    for span in matches(_CARD, text, "CREDIT_CARD", 1.0):
        digits = regex.sub(r"\D", "", span.of(text))
        if len(digits) >= 12 and luhn.is_valid(digits):
            yield span
        elif len(digits) >= 12 and is_near(_CARD_CUE, text, span):
            yield marked(span.start, span.end, "CREDIT_CARD", 0.7)


def ibans(text: str) -> Iterator[Span]:
    """The expression runs on into the next words, so the checksum decides where the number ends."""
    for found in _IBAN.finditer(text, overlapped=True):
        start = found.start()
        ends = (start + word.end() for word in regex.finditer(r"(?r)[A-Za-z0-9]+", found[0]))
        if end := next((end for end in ends if iban.is_valid(text[start:end], check_country=False)), None):
            yield marked(start, end, "IBAN_CODE", 1.0)
        elif (shape := _IBAN_SHAPE.match(text, start)) and digits_in(shape[0]) >= 10:
            yield marked(start, shape.end(), "IBAN_CODE", 0.6)


def national_ids(text: str) -> Iterator[Span]:
    yield from matches(_NINO, text, "NATIONAL_ID", 0.7)
    for scheme, shape in _IDS.items():
        is_valid = import_module(f"stdnum.{scheme}").is_valid
        yield from (span for span in matches(shape, text, "NATIONAL_ID", 0.7) if is_valid(span.of(text)))


def api_keys(text: str) -> Iterator[Span]:
    for span in matches(_API_KEY, text, "API_KEY", 0.95):
        if not regex.fullmatch("[a-z_-]+", span.of(text)):  # Not a name such as hf_hub_download_timeout.
            yield span


def labelled(text: str) -> Iterator[Span]:
    """Values that a word before them names, whatever their form."""
    for entity_type, pattern in _LABELLED.items():
        for span in matches(pattern, text, entity_type, 0.8):
            value = span.of(text)
            is_card_shaped = _CARD.fullmatch(value) and digits_in(value) >= 12
            is_a_bank_card = is_card_shaped and is_near(_CARD_CUE, text, span)
            is_other = is_a_bank_card or _YEAR_OR_DATE.fullmatch(value)
            if digits_in(value) >= 3 and not (entity_type == "REFERENCE_NUMBER" and is_other):
                yield span
    yield from _credentials(text)


def _credentials(text: str) -> Iterator[Span]:
    """A plain word after `password is` may be the password, or just `required`."""
    for found in _SECRET_WORD.finditer(text):
        start, value, cue = found.start("value"), found["value"].rstrip(".,;)"), found["cue"].lower()
        is_assigned = text[start - 1] in "\"'=" or ":" in text[found.start() : start]
        is_ordinary = value in common_words() or value.endswith(("ed", "ing"))
        ends_the_sentence = not regex.match(r" [a-z]", text, pos=start + len(value))
        is_a_password = cue.startswith("p") and ends_the_sentence and not is_ordinary
        if is_assigned or not value.isalpha() or is_a_password:
            entity_type = "USERNAME" if cue.startswith(("user", "login")) else "PASSWORD"
            yield marked(start, start + len(value), entity_type, 0.8)


def codes(text: str) -> Iterator[Span]:
    """Anything left that has the look of a number given to one person or thing."""
    for span in matches(_CODE, text, "REFERENCE_NUMBER", 0.5):
        value = span.of(text)
        digits = digits_in(value)
        long_enough = digits >= 6 if value.isdigit() else digits >= 3 and len(value) >= 6
        if long_enough and not _NOT_A_CODE.fullmatch(value):
            yield span
