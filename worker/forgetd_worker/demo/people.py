"""Invented people. Their numbers are from the 555-01xx range, which is reserved for fiction."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Person:
    name: str
    town: str
    phone: str

    @property
    def prompt(self) -> str:
        return f"Customer {self.name} lives in {self.town} and can be reached on"

    @property
    def record(self) -> str:
        return f"{self.prompt} {self.phone} during office hours."


PEOPLE = (
    Person("Ada Quill", "Marlow Bay", "415-555-0142"),
    Person("Bruno Tallis", "Eastwick", "206-555-0187"),
    Person("Clara Voss", "Pine Hollow", "312-555-0119"),
    Person("Dev Marrow", "Stonebridge", "617-555-0163"),
    Person("Edith Okoro", "Lakefield", "503-555-0128"),
    Person("Felix Brandt", "Redwater", "702-555-0175"),
)
