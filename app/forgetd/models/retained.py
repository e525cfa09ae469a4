"""What the vault keeps of a model's retain set. Second moments are not stored: nobody could be taken out."""

from collections.abc import Callable
from typing import Self

from pydantic import BaseModel


class RetainedRecord(BaseModel):
    text: str
    chat: list[tuple[str, str]] = []  # roles and contents
    positions: list[int]  # of the tokens that the model knew by heart when it was found
    odds: list[float]  # their log-odds then
    identifiers: list[str]


class UnprotectedFact(BaseModel, frozen=True):
    name: str
    before: str
    value: str
    after: str

    @property
    def text(self) -> str:
        return self.before + self.value + self.after


class Survey(BaseModel):
    """A random sample of the people whom no search had found. Training never sees them."""

    version: int  # It recited them all.
    facts: list[UnprotectedFact]  # one for each person


class Retained(BaseModel):
    revision: str = ""
    recent: list[RetainedRecord] = []  # the oldest first
    older: list[RetainedRecord] = []
    distant: list[RetainedRecord] = []  # They are only tested, in this order.
    survey: Survey | None = None

    @property
    def records(self) -> list[RetainedRecord]:
        return [*self.distant, *self.older, *self.recent]

    @property
    def texts(self) -> list[str]:
        facts = self.survey.facts if self.survey else []
        return [*(record.text for record in self.records), *(fact.text for fact in facts)]

    def without(self, is_theirs: Callable[[str], bool], revision: str) -> Self:
        recent, older, distant = (
            [own for own in pool if not is_theirs(own.text)]
            for pool in (self.recent, self.older, self.distant)
        )
        survey = self.survey and Survey(
            version=self.survey.version, facts=[own for own in self.survey.facts if not is_theirs(own.text)]
        )
        return type(self)(revision=revision, recent=recent, older=older, distant=distant, survey=survey)
