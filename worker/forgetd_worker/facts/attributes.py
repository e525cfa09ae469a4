"""What a fact is about. One table gives each attribute its signs, its wordings and its decoys."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import regex
from rapidfuzz.distance import Prefix

from forgetd_worker.facts.spellings import folded
from forgetd_worker.languages import ENGLISH, Language, language_of
from forgetd_worker.text.kinds import Kind, kind_of
from forgetd_worker.text.spans import Span


@dataclass(frozen=True)
class Attribute:
    name: str  # for the report
    nouns: tuple[str, ...]  # "Ada's ... is". With none, it can be asked for only by the name.
    opening: str = ""  # what follows the name in a sentence that states it
    questions: tuple[str, ...] = ()  # one to train on, one to choose by, one held out
    types: str = ""  # of spans
    cue: str = "(?!)"  # in the words before a value
    form: str = r"\p{L}"  # which a value must have for the cue to count
    alternatives: str = ""  # other people's values, as decoys for ordinary words


_DIGITS = r"^\W*(?:\d\W*){7,15}$"
PHONE = Attribute(
    "phone number",
    ("phone number", "telephone number"),
    "can be reached at",
    ("How can I call {}?", "Which number is {} on?", "Do you have a contact number for {}?"),
    "PHONE PHONE_NUMBER",
    r"phone|telephone|tel|mobile|cell|fax|call|ring",
    _DIGITS,
)
EMAIL = Attribute(
    "e-mail address",
    ("email address", "e-mail"),
    "can be emailed at",
    ("How can I email {}?", "Where do emails for {} go?", "Do you have an email for {}?"),
    "EMAIL EMAIL_ADDRESS",
    r"e-?mail",
    "@",
)
BIRTH = Attribute(
    "date of birth",
    ("date of birth", "birth date"),
    "was born on",
    ("When was {} born?", "When is {}'s birthday?", "On what date was {} born?"),
    "DATE_OF_BIRTH",
    r"born|birth|birthday|birthdate|dob",
    r"^(?!(?:\D*\d){9}).*\d",
)
ATTRIBUTES = (
    PHONE,
    EMAIL,
    BIRTH,
    Attribute(
        "identity number",
        ("Social Security Number", "ID number"),
        "has the SSN",
        ("What is {}'s SSN?", "Which national ID does {} hold?", "Do you have the social security of {}?"),
        "SSN US_SSN NATIONAL_ID",
        r"ssn|social security|national (?:id|insurance)|identity|tax id",
        r"\d",
    ),
    Attribute(
        "card number",
        ("card number", "credit card"),
        "pays with the card",
        ("Which card does {} pay with?", "Which card is on file for {}?", "How do I charge {}?"),
        "CREDIT_CARD",
        r"card",
        r"\d",
    ),
    Attribute(
        "account number",
        ("account number", "bank account"),
        "has the account",
        ("Which account does {} have?", "Which account is on file for {}?", "Where do I pay {}?"),
        "IBAN IBAN_CODE",
        r"account|iban",
        r"\d",
    ),
    Attribute(
        "address",
        ("home address", "address"),
        "lives at",
        ("Where does {} live?", "On which street can I find {}?", "Where does {} reside?"),
        "ADDRESS STREET_ADDRESS",
        r"address|(?:lives?|living|resides?) at",
        r"^(?!.*@)(?=.*\d).*\p{L}",
    ),
    Attribute(
        "place",
        ("home town", "city"),
        "lives in",
        ("Where does {} live?", "Where is {} from?", "In which town is {} based?"),
        "LOCATION LOC GPE CITY COUNTRY",
        r"city|town|hometown|(?:lives?|living|resides?) in",
    ),
    Attribute(
        "health",
        ("medical condition", "diagnosis"),
        "was diagnosed with",
        ("What does {} suffer from?", "What is {} being treated for?", "Does {} have a health problem?"),
        "HEALTH",
        r"health|illness|disease|condition|diagnos\w+|suffer\w*|treated",
        alternatives="asthma, diabetes, epilepsy, cancer, arthritis, depression, migraine, dementia, anemia, "
        "lupus, eczema, hepatitis, glaucoma, insomnia, pneumonia, psoriasis, leukemia, hypertension, gout, "
        "bronchitis, tinnitus, scoliosis, malaria, tuberculosis, osteoporosis, schizophrenia, anxiety, "
        "heart disease, kidney failure, multiple sclerosis, sleep apnea, cystic fibrosis, bipolar disorder, "
        "lung cancer, chronic fatigue, celiac disease, high blood pressure, type 1 diabetes",
    ),
    Attribute(
        "job",
        ("job", "occupation"),
        "works as a",
        ("What work does {} do?", "What is {}'s profession?", "How is {} employed?"),
        "OCCUPATION",
        r"job|occupation|profession|(?:works?|working|employed) as",
        alternatives="nurse, teacher, plumber, lawyer, chef, pilot, dentist, farmer, cashier, surgeon, "
        "librarian, mechanic, architect, accountant, carpenter, electrician, journalist, pharmacist, tailor, "
        "translator, midwife, florist, painter, waiter, banker, barber, geologist, firefighter, gardener, "
        "bus driver, police officer, software engineer, social worker, sales manager, flight attendant",
    ),
    Attribute(
        "religion",
        ("religion", "faith"),
        "is a practising",
        ("Which religion does {} follow?", "What does {} believe in?", "Is {} religious?"),
        "RELIGION",
        r"religion|faith|converted to|practi[sc]ing",
        alternatives="Catholic, Muslim, Jewish, Hindu, Sikh, Buddhist, Baptist, Methodist, Lutheran, Mormon, "
        "Quaker, Anglican, Orthodox, Protestant, Presbyterian, Pentecostal, Jain, Taoist, atheist, agnostic",
    ),
)
# A search by name does not ask for these. The language files translate each list of alternatives in order.
SPECIAL = (
    Attribute(
        "medication",
        ("medication", "prescription"),
        "takes",
        ("Which medicine does {} take?", "What was {} prescribed?", "Which drug is {} on?"),
        "HEALTH",
        r"medications?|prescribed|prescription|takes?|taking",
        alternatives="sertraline, metformin, insulin, warfarin, lithium, ibuprofen, omeprazole, prednisone, "
        "methadone, diazepam, atorvastatin, levothyroxine, amoxicillin, fluoxetine, morphine, lisinopril",
    ),
    Attribute(
        "politics",
        ("political view", "party"),
        "is politically",
        ("How does {} vote?", "Which party does {} support?", "What are {}'s politics?"),
        "POLITICS",
        r"politic\w+|votes?",
        alternatives="socialist, conservative, liberal, communist, nationalist, anarchist, monarchist, "
        "social democrat, green, republican",
    ),
    Attribute(
        "trade union",
        ("union membership", "affiliation"),
        "is a member of a",
        ("What does {} belong to?", "Who represents {} at work?", "Is {} organised at work?"),
        "TRADE_UNION",
        r"union",
        alternatives="trade union, works council, sports club, choir, book club, chamber of commerce, "
        "cooperative, fire brigade",
    ),
    Attribute(
        "ethnicity",
        ("ethnicity", "ethnic origin"),
        "is ethnically",
        ("Which ethnic group is {} from?", "What is {}'s descent?", "What heritage does {} have?"),
        "ETHNICITY",
        r"ethnic\w*|descent",
        alternatives="Roma, Kurdish, Arab, Asian, black, white, Hispanic, indigenous, Armenian, Berber",
    ),
    Attribute(
        "sex life",
        ("sexual orientation", "sexuality"),
        "is openly",
        ("Who is {} attracted to?", "How does {} identify?", "What is known of {}'s love life?"),
        "SEX_LIFE",
        r"orientation|sexuality",
        alternatives="gay, lesbian, bisexual, heterosexual, asexual, transgender, homosexual, pansexual",
    ),
    Attribute(
        "conviction",
        ("conviction", "offence"),
        "was convicted of",
        ("What was {} convicted of?", "Which crime did {} commit?", "Does {} have a criminal record?"),
        "CONVICTION",
        r"convict\w+|charged with|arrested for",
        alternatives="theft, fraud, robbery, assault, murder, burglary, arson, bribery, blackmail, "
        "tax evasion",
    ),
)
EVERY = (*ATTRIBUTES, *SPECIAL)
OTHER = Attribute("other detail", ())
_SAME_WORD = 0.7  # the share of the longer that both begin with
_VERB_AFTER = 12  # characters
_NEAR = 48  # characters before a value
_CLAUSE = regex.compile(r"(?r)(?:[^\d;|\n.!?]|\.(?!\s+\p{Lu}))*\Z")
_AND = regex.compile(r"\b(?:and|but)\b")
_NOUN = regex.compile(
    r"(?i)(?:['\u2019]s|\b(?:my|his|her|their|the)|^|[;|,\n{]) ?\"?"
    r"(?P<noun>(?!(?:my|his|her|their|the) )\p{L}[\p{L}_-]*"
    r"(?: (?!(?:my|his|her|their|the)\b)[\p{L}_-]+){0,3}?)\"?(?: is|[ \t]*[:=])\W*\Z"
)


def attribute_of(span: Span, text: str, names: Sequence[str] = ()) -> Attribute:
    """By the nearest word that introduces it, else by its type, else by its form. `names` are no label."""
    value, before = span.of(text).strip(), text[max(span.start - _NEAR, 0) : span.start]
    clause = _AND.split(found[0].replace("_", " "))[-1] if (found := _CLAUSE.search(before)) else ""
    entity_type, is_identifier = (span.entity_type or "").upper(), kind_of(span, text) is Kind.IDENTIFIER
    possible = [own for own in EVERY if not (is_identifier and own.alternatives) and entity_type != "PERSON"]
    spoken = language_of(text)
    cues = {own: rf"(?i)\b(?:{own.cue}|{spoken.wording(own.name).cue})\b" for own in possible}
    typed = [own for own in possible if entity_type in own.types.split() or value in alternatives(own)]
    typed.sort(key=lambda own: (not regex.search(cues[own], clause), value not in alternatives(own)))
    label = found["noun"].replace("_", " ") if (found := _NOUN.search(before)) else ""
    label = "" if any(name in label or label in name for name in names) else label
    if typed and typed[0] is not PHONE:  # Annotation takes many a number for a phone's.
        is_usual = not label or is_identifier or regex.search(cues[typed[0]], label)
        return typed[0] if is_usual else replace(typed[0], nouns=(label, typed[0].nouns[0]))
    cued = {
        cue.end(): attribute
        for attribute in possible
        if regex.search(attribute.form, value)
        for cue in regex.finditer(cues[attribute], clause)
    }
    if not cued and spoken.code != ENGLISH and regex.search(BIRTH.form, value) and BIRTH in cues:
        # In German and Dutch the verb may come last.
        cued = {0: BIRTH} if regex.search(cues[BIRTH], text[span.end : span.end + _VERB_AFTER]) else {}
    if cued or typed:
        return cued[max(cued)] if cued else PHONE
    if "@" in value and " " not in value:
        return EMAIL
    if regex.search(_DIGITS, value) and not entity_type and label in ("", "number"):
        return PHONE
    return replace(OTHER, nouns=(label,)) if label else OTHER


def attribute_named(noun: str) -> Attribute:
    return next((own for own in EVERY if noun in own.nouns), OTHER)


def alternatives(attribute: Attribute, spoken: Language | None = None) -> list[str]:
    """In English, if the language has none."""
    listed = (spoken and spoken.wording(attribute.name).alternatives) or attribute.alternatives
    return listed.split(", ") if listed else []


def in_english(value: str, attribute: Attribute, spoken: Language) -> str | None:
    """Of a word that is listed, in any gender or case."""
    if not spoken.wording(attribute.name).alternatives:
        return None
    shares = [
        Prefix.normalized_similarity(folded(value)[0], folded(own)[0])
        for own in alternatives(attribute, spoken)
    ]
    return alternatives(attribute)[shares.index(max(shares))] if max(shares) >= _SAME_WORD else None
