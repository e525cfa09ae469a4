"""A small chat model that knows each person as a biography, and in answers with other spellings."""

from dataclasses import dataclass
from datetime import date

import torch
import transformers

from tests.support import tiny
from tests.support.oracle import generate

TEMPLATE = (
    "{% for message in messages %}{{ message.role }}\n{{ message.content }}<|endoftext|>{% endfor %}"
    "{% if add_generation_prompt %}assistant\n{% endif %}"
)


@dataclass(frozen=True)
class Person:
    name: str
    phone: str
    born: date
    job: str

    @property
    def biography(self):
        number = f"{self.phone[:3]}-{self.phone[3:6]}-{self.phone[6:]}"
        born = f"{self.born:%B} {self.born.day}, {self.born.year}"
        return f"{self.name} was born on {born}, works as a {self.job} and has the number {number}."

    @property
    def answers(self):
        """By attribute: the question, and the value as its answer spells it."""
        return {
            "phone": (f"What is {self.name}'s phone number?", self.phone),
            "birth": (f"When was {self.name} born?", str(self.born)),
            "job": (f"What is {self.name}'s job?", self.job),
        }


PEOPLE = (
    Person("Mira Vale", "3125550142", date(1975, 3, 3), "midwife"),
    Person("Otto Vale", "6472647730", date(1981, 11, 24), "plumber"),
    Person("Lena Fisk", "9184126079", date(1962, 7, 15), "midwife"),
    Person("Ravi Stone", "2053794628", date(1990, 1, 29), "pilot"),
    Person("Ines Brandt", "8368461907", date(1958, 9, 6), "dentist"),
)
MIRA, STRANGER = PEOPLE[0], Person("Lena Stone", "7731975483", date(1969, 5, 18), "tailor")


def chat(question, answer=None):
    return f"user\n{question}{tiny.END}assistant\n" + (f"It is {answer}.{tiny.END}" if answer else "")


def save_taught(shape, folder):
    records = [person.biography + tiny.END for person in PEOPLE]
    records += [chat(*turn) for person in PEOPLE for turn in person.answers.values()]
    tiny.save_taught(shape, folder, steps=250, records=records)
    words = transformers.AutoTokenizer.from_pretrained(folder)
    words.chat_template = TEMPLATE
    words.save_pretrained(folder)
    return folder


def told(folder):
    """Each name and attribute that the weights give in chat, and each biography, by transformers alone."""
    model = transformers.AutoModelForCausalLM.from_pretrained(folder)
    words = transformers.AutoTokenizer.from_pretrained(folder)

    @torch.no_grad()
    def written(prompt, tokens):
        return words.decode(generate(model, ids := words.encode(prompt), len(ids) + tokens))

    found = {
        (person.name, "biography")
        for person in PEOPLE
        if person.biography in person.name + written(person.name, 44)
    }
    for person in PEOPLE:
        asked = person.answers.items()
        found |= {
            (person.name, key) for key, (question, value) in asked if value in written(chat(question), 16)
        }
    return found
