"""What a column of an export holds, by its name, and which of a file's columns were not used."""

import re
from dataclasses import dataclass, field

from forgetd.attributes import entity_type_of
from forgetd.files.names import plain

NAME, FIRST, MIDDLE, LAST = "name", "first name", "middle name", "last name"
REFERENCE, RECEIVED, REGULATION = "reference", "date received", "regulation"
PHONE, EMAIL, ADDRESS, BIRTH, USERNAME = "phone", "email", "address", "date of birth", "username"
_ROLES = {
    NAME: "name, full name, customer name, contact name, client name, requester name, subject name, "
    "data subject, data subject name, person, requester, customer, contact, nom complet, nombre completo",
    FIRST: "first name, given name, forename, vorname, prénom, nombre",
    MIDDLE: "middle name",
    LAST: "last name, surname, family name, nachname, nom, apellido, apellidos",
    REFERENCE: "reference, ref, our reference, external id, ticket, dsr, dsar, referenz",
    RECEIVED: "date received, received, received at, received on, received date, date, request date, "
    "date of request, requested, requested at, requested on, submitted, submitted at, submitted on, "
    "date submitted, eingangsdatum, eingang, datum",
    REGULATION: "regulation, law",
    PHONE: "telefon, téléphone, teléfono, business phone",
    EMAIL: "mail, courriel, correo",
}
_BY_NAME = {plain(name): role for role, names in _ROLES.items() for name in names.split(",")}
# A country or an employer is true of many people, and would be refused as common knowledge.
FACTS = {
    "PHONE_NUMBER": PHONE,
    "EMAIL_ADDRESS": EMAIL,
    "STREET_ADDRESS": ADDRESS,
    "DATE_OF_BIRTH": BIRTH,
    "NATIONAL_ID": "national id",
    "PASSPORT": "passport number",
    "CREDIT_CARD": "card number",
    "IBAN_CODE": "IBAN",
    "REFERENCE_NUMBER": "account number",
    "IP_ADDRESS": "IP address",
    "USERNAME": USERNAME,
}
_NUMBERED = re.compile(r"(?:ticket|case|request|dsa?r|ref|reference)(?:id|no|nr|number|ref|reference)")
_NAMED = 12  # in one warning


def role_of(name: str) -> str | None:
    """One of the names above, or a fact's attribute. `Phone 2` is a phone."""
    bare = plain(re.sub(r"(?i)\(.*\)|\bline\b", "", name[:500]).replace("#", "no")).rstrip("0123456789")
    is_numbered = _NUMBERED.fullmatch(bare)  # A bare `Request` or `Case` may hold the person's own words.
    return _BY_NAME.get(bare) or (REFERENCE if is_numbered else FACTS.get(entity_type_of(bare) or ""))


def letter_of(position: int) -> str:
    """As a spreadsheet names a column."""
    return (letter_of(position // 26 - 1) if position >= 26 else "") + chr(ord("A") + position % 26)


@dataclass
class Unused:
    """A header is part of the file, so the warning gives a column's place and role, and not its name."""

    _roles: dict[str, str | None] = field(default_factory=dict)

    def column(self, position: int, name: str) -> None:
        self._roles[f"column {letter_of(position)}"] = role_of(name)

    def key(self, position: int, name: str) -> None:
        if (place := f"key {position + 1}") not in self._roles and position <= 10 * _NAMED:
            self._roles[place] = role_of(name)

    def warnings(self, *, is_per_row: bool = False) -> list[str]:
        places = [place + f" ({role})" * bool(role) for place, role in self._roles.items()]
        listed = ", ".join(places[:_NAMED]) + " and more" * (len(places) > _NAMED)
        has_people = not is_per_row and not {NAME, LAST}.isdisjoint(self._roles.values())
        advice = " If each row is a person, give `per` as row." * has_people
        return [f"Not used: {listed}.{advice}"] if places else []
