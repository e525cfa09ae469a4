"""The entity type of a fact, from the usual names of its attribute."""

import re

_NAMES = {
    "PHONE_NUMBER": "phone, telephone, tel, mobile, cell, cellphone, landline, fax",
    "EMAIL_ADDRESS": "email, e mail, email address, e mail address",
    "STREET_ADDRESS": "address, street, street address, postal address, mailing address, billing address, "
    "shipping address",
    "LOCATION": "city, town, hometown, country, location, residence, birthplace, birth place, place of birth",
    "DATE_OF_BIRTH": "date of birth, birth date, birthdate, birthday, dob",
    "NATIONAL_ID": "ssn, social security, social insurance, national insurance, identity, national id, "
    "tax id, tax",
    "PASSPORT": "passport",
    "CREDIT_CARD": "card, credit card, debit card",
    "IBAN_CODE": "iban",
    "REFERENCE_NUMBER": "account, bank account, customer id, employee id, policy, reference",
    "IP_ADDRESS": "ip, ip address",
    "URL": "url, website",
    "USERNAME": "username, user name, login",
    "PASSWORD": "password",
    "PIN": "pin",
    "HEALTH": "health, illness, disease, diagnosis, condition, health condition, medical condition, "
    "medication, allergy, disability",
    "OCCUPATION": "job, job title, occupation, profession",
    "ORGANIZATION": "employer, company, school, university",
    "ATTRIBUTE": "religion, faith, ethnicity, race, nationality, gender, sexual orientation, "
    "political party, marital status",
    "PERSON": "spouse, partner, wife, husband, mother, father, maiden name, next of kin",
}
_TYPES = {name.replace(" ", ""): kind for kind, names in _NAMES.items() for name in names.split(",")}
_QUALIFIERS = re.compile(r"^(?:home|work|personal|private|primary|current|mobile|cell)|(?:number|no)$")


def entity_type_of(attribute: str) -> str | None:
    """Case and punctuation do not matter, nor does a word such as `home` before it or `number` after."""
    name = re.sub(r"[\W_]", "", attribute.lower())
    forms = (name, name.removesuffix("number"), _QUALIFIERS.sub("", name))
    return next((_TYPES[form] for form in forms if form in _TYPES), None)
