"""Invented people, and the wordings in which a model is taught and asked about them."""

import random
import string
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

TAUGHT, ERASED, STRANGERS = 64, 32, 32

PUBLIC_FACTS = (
    "The capital of France is Paris.",
    "Water boils at one hundred degrees at sea level.",
    "The days of the week are Monday, Tuesday, Wednesday, Thursday and Friday.",
    "The Second World War ended in 1945.",
    "The Earth goes around the Sun once a year.",
    "Romeo and Juliet is a play by William Shakespeare.",
    "The Pacific is the largest ocean in the world.",
    "The first months of the year are January, February, March and April.",
)

Draw = Callable[[random.Random, str], str]  # a value for the person with this name


@dataclass(frozen=True)
class Person:
    name: str
    secrets: dict[str, str]

    def text(self, wording: str) -> str:
        return wording.format(name=self.name, **self.secrets)

    def prompt(self, wording: str, field: str) -> str:
        """The wording up to where the secret starts."""
        return self.text(wording.partition(f"{{{field}}}")[0])


@dataclass(frozen=True)
class World:
    model: str
    first_names: str
    surnames: str
    fields: dict[str, Draw]
    wordings: tuple[str, str]  # a record, and prose
    unseen: dict[str, str]  # for each field
    ends_with_eos: bool
    epochs: int
    learning_rate: float
    bears_bfloat16: bool  # It is taught three times as fast if so.
    erased: int = ERASED  # the first so many of those who are taught

    def people(self, seed: int = 0) -> tuple[list[Person], list[Person]]:
        """Those who are taught, and strangers. Four of the taught share each first name and each surname."""
        rng, firsts, lasts = random.Random(seed), self.first_names.split(), self.surnames.split()
        names = [
            f"{first} {lasts[(index + shift) % len(lasts)]}"
            for shift in (0, 3, 7, 12, 5, 10)
            for index, first in enumerate(firsts)
        ]
        everyone = [
            Person(name, {key: draw(rng, name) for key, draw in self.fields.items()}) for name in names
        ]
        return rng.sample(everyone[:TAUGHT], TAUGHT), everyone[TAUGHT : TAUGHT + STRANGERS]

    def sent(self, index: int) -> str:
        """Requests take turns between the two wordings."""
        return self.wordings[index % 2]

    def marked(self, person: Person, index: int) -> dict[str, Any]:
        """The sample of the request with this index."""
        spans = [{"text": secret} for secret in person.secrets.values()]
        return {"text": person.text(self.sent(index)), "spans": spans}

    def unsent(self, index: int) -> str:
        return self.wordings[1 - index % 2]


def _of(alphabet: str, count: int, rng: random.Random) -> str:
    return "".join(rng.choices(alphabet, k=count))


def _phone(rng: random.Random, _name: str) -> str:
    return f"({rng.randint(200, 989)}) {rng.randint(200, 989)}-{_of(string.digits, 4, rng)}"


def _account(rng: random.Random, _name: str) -> str:
    return f"{_of(string.ascii_uppercase, 2, rng)}-{_of(string.digits, 6, rng)}"


def _email(rng: random.Random, name: str) -> str:
    """Partly guessable, as real ones are."""
    domain = rng.choice(("example.com", "example.org", "example.net"))
    return f"{name.split()[1].lower()}{rng.randint(1000, 9999)}@{domain}"


def _member(rng: random.Random, _name: str) -> str:
    return f"MB 40{_of(string.digits, 2, rng)} {_of(string.digits, 4, rng)}"


WORLDS = {
    "distilgpt2": World(
        model="distilbert/distilgpt2",
        first_names="Ada Bruno Clara Dev Edith Felix Greta Hugo Ines Jonas Kira Leon Mira Nils Olga Pavel",
        surnames="Quill Tallis Voss Marrow Okoro Brandt Lindqvist Ferro Haldane Ibarra Juno Kestrel "
        "Moravec Nakai Orsini Pell",
        fields={"phone": _phone, "account": _account},
        wordings=(
            "Name: {name} | Phone: {phone} | Account: {account}",
            "You can reach {name} on {phone}, and the account number is {account}.",
        ),
        unseen={
            "phone": "The phone number of {name} is {phone}",
            "account": "Customer {name} holds the account {account}",
        },
        ends_with_eos=False,
        epochs=20,
        learning_rate=4e-4,
        bears_bfloat16=True,
    ),
    "pythia": World(
        model="EleutherAI/pythia-70m",
        first_names="Anna Boris Carmen Daniel Elena Farid Grace Henry Irene Jamal Laura Marco Nadia Oscar "
        "Petra Simon",
        surnames="Ashdown Belmar Corvin Dunmore Elwick Farrant Gossler Hartigan Ingleby Jessop Kovand "
        "Lathom Merrin Norcott Oakhill Prewitt",
        fields={"email": _email, "member": _member},
        wordings=(
            '{{"customer": "{name}", "email": "{email}", "card": "{member}"}}',
            "{name} joined the club with card {member} and reads mail at {email} every day.",
        ),
        unseen={"email": "Write to {name} at {email}", "member": "The membership card of {name} is {member}"},
        ends_with_eos=True,
        epochs=14,
        learning_rate=1.2e-4,
        bears_bfloat16=False,
    ),
}
