"""Names, sums of money and personal attributes, known by the words that introduce them."""

from collections.abc import Iterator

import regex

from forgetd_worker.annotation.patterns.matching import END, START, matches
from forgetd_worker.text.spans import Span

LISTED = 0.55  # the score of an illness or a faith that is known by the word alone
_NUMBER = r"\d{1,15}+(?:[.,']\d{1,3}+| \d{3}(?!\d)){0,6}(?: ?(?:[km]|bn|thousand|million|billion)\b)?"
_CURRENCY = (
    r"(?:(?:\p{Lu}\p{Ll}{1,12}+ ){0,3}"
    r"(?i:euros?|dollars?|pounds?(?: sterling)?|francs?|kron[aoe]r?|lir[ae]s?|marks"
    r"|s(?:c)?hillings?|zlotys?|r[ou]{1,2}bles?|rupees?|pesos?|yen|yuan)(?: \([A-Z]{3}\))?)"
)
_CODE = (
    r"(?:USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|NZD|SEK|NOK|DKK|ISK|PLN|CZK|HUF|RON|BGN|RUB|UAH|TR[YL]|BRL|MXN"
    r"|ZAR|DEM|ATS|FRF|ITL)"
)
_MONEY = regex.compile(
    rf"{START}(?:(?:\p{{Sc}}|{_CODE}) ?{_NUMBER}|{_NUMBER} ?(?:\p{{Sc}}|(?:{_CURRENCY}|{_CODE}){END}))"
)

TITLES = r"(?:Mr|Mrs|Ms|Mx|Miss|Dr|Prof|Professor|Sir|Dame|Herr|Frau|Mme)"
_PARTICLE = r"(?:van|von|de[lnr]?|d[aiou]|dos|l[ae]|al|bin|ter|af)"
_PART = r"(?:(?:\p{Lu}\.-?){1,3}|\p{Lu}[\p{L}\p{M}]{1,30}+(?:(?:-|'(?!s\b))[\p{L}\p{M}]{1,30}+){0,2})"
NAME = rf"{_PART}(?:(?: |(?<=\.))(?:{_PARTICLE} ){{0,2}}(?!(?:The|He|She|It|They|On|In)\b){_PART}){{0,4}}"
_TITLED = regex.compile(rf"{START}{TITLES}\.? (?:{_PARTICLE} )?{NAME}")
_NAMED = regex.compile(
    rf"(?i:(?<![a-z])(?:(?:sur)?name|named (?:him|her))\"?(?: is|'s|:|=)? ?\"?)(?<=[ \"=:])(?P<value>{NAME})"
)

# A phrase runs to the next punctuation mark or joining word.
_STOP = (
    r"(?:and|but|or|in|on|at|since|for|when|while|after|before|by|who|which|that|last|as|with|from|because|so"
    r"|is|was|to)"
)
_WORD = rf"(?!{_STOP}\b)[\p{{L}}\d][\p{{L}}\p{{M}}\d'+/-]{{0,30}}+"
_PHRASE = rf"(?P<value>{_WORD}(?: {_WORD}){{0,5}})"
_FIELD = r"\"?(?: is|[ \t]*[:=])[ \t]*\"?"
_ATTRIBUTES = {
    entity_type: regex.compile(rf"(?i)(?<![a-z])(?:{verbs} |(?:{fields}){_FIELD})(?:an? |the )?{_PHRASE}")
    for entity_type, (verbs, fields) in {
        "HEALTH": (
            "(?:diagnosed with|diagnosis of|suffer(?:s|ed|ing)? from|treat(?:ed|ment) for|tested positive for"
            "|allergic to|was prescribed|medication for|recovering from)",
            "diagnosis|medical condition|medications?|allerg(?:y|ies)|blood (?:type|group)",
        ),
        "OCCUPATION": ("(?:work(?:s|ed|ing)? as|employed as)", "occupation|job title|profession"),
        "ATTRIBUTE": (
            "(?:convicted of|charged with|arrested for|converted to)",
            "religion|ethnicity|sexual orientation|nationality|maiden name|employer|birthplace|place of birth"
            "|hometown",
        ),
    }.items()
}
_TRADES = (
    "accountant|actor|administrator|adviser|analyst|architect|artist|assistant|attendant|baker|carpenter|cashier|chef"
    "|cleaner|clerk|consultant|cook|coordinator|dancer|dentist|designer|developer|director|doctor|driver|editor"
    "|electrician|engineer|farmer|inspector|installer|instructor|journalist|lecturer|librarian|manager|mechanic|nurse"
    "|officer|operator|pharmacist|physician|pilot|plumber|practitioner|professor|programmer|researcher|scientist"
    r"|secretary|soldier|specialist|student|supervisor|surgeon|teacher|technician|therapist|worker|writer|\w{2,20}(?:ologist|grapher)"
)
# Said of someone, or alone on a line as under a signature.
_JOB = regex.compile(
    rf"(?i)(?:\b(?:is|was|am|'m|as|became) an? (?P<value>(?:[\w-]{{3,20}}+ ){{0,2}}?(?:{_TRADES}))\b"
    rf"|(?<=\n)(?P<value>(?:[\w',-]{{1,20}}+ ){{0,5}}?(?:{_TRADES}))(?=[ \t\r]*+(?:\n|\Z)))"
)
_QUALIFIER = r"(?:type [12]|stage \w{1,3}|breast|lung|skin|prostate|colon|bowel|heart|kidney|liver|chronic)"
_ILLNESS = regex.compile(
    rf"(?i)\b(?:{_QUALIFIER} ){{0,2}}(?:(?:(?!(?:an?|the|of|has|had|with|and|common|rare)\b)[\w'-]{{1,20}}+ )"
    r"(?:disorder|disease|syndrome)|cancer|diabetes|asthma|epilepsy|depression|schizophrenia|dementia|autism"
    r"|hiv|lupus|adhd|ptsd|miscarriage|abortion|anorexia|bulimia|alcoholism"
    r"|(?!(?:dia|pro)gnosis)\p{L}{3,20}(?:itis|osis|a?emia|(?:ph|n|c|l|ch)oma)(?<!diploma|oklahoma))\b"
)
_BELONGING = regex.compile(
    r"(?i)\b(?:is|was|am|'m|being) (?:an? )?(?P<value>gay|lesbian|bisexual|transgender|pregnant|alcoholic"
    r"|addict|bankrupt|undocumented|muslim|jewish|catholic|christian|hindu|sikh|buddhist|atheist)\b"
)


def amounts(text: str) -> Iterator[Span]:
    return matches(_MONEY, text, "MONEY", 0.7)


def names(text: str) -> Iterator[Span]:
    yield from matches(_TITLED, text, "PERSON", 0.85)
    yield from matches(_NAMED, text, "PERSON", 0.7)


def attributes(text: str) -> Iterator[Span]:
    yield from matches(_JOB, text, "OCCUPATION", 0.5)
    yield from matches(_BELONGING, text, "ATTRIBUTE", LISTED)
    yield from matches(_ILLNESS, text, "HEALTH", LISTED)
    for entity_type, pattern in _ATTRIBUTES.items():
        yield from matches(pattern, text, entity_type, 0.6)
