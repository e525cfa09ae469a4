"""What the vault keeps of a request: its text, with every span checked and as offsets, and its erasure."""

from collections.abc import Iterable
from functools import cached_property

from pydantic import BaseModel

from forgetd.attributes import entity_type_of
from forgetd.chats import Transcript
from forgetd.requests.findings import StoredFinding
from forgetd.requests.schemas import Contents, Subject
from forgetd.samples import NewMessage, check_span_count, locate
from forgetd.spans import Role


class CallerSpan(BaseModel):
    start: int
    end: int
    entity_type: str | None = None
    score: float | None = None
    role: Role = "secret"


class StoredSample(BaseModel):
    """A chat's `text` is its transcript, and a fact's is a sentence. Spans are offsets in that text."""

    text: str
    spans: list[CallerSpan] | None = None
    messages: list[NewMessage] | None = None
    attribute: str | None = None  # of a fact, as it was sent
    is_found: bool = False  # Nobody sent it: the model was found to hold it.

    @cached_property
    def transcript(self) -> Transcript | None:
        return Transcript.of(self.messages) if self.messages else None

    def as_sent(self, start: int, end: int) -> tuple[int | None, int, int]:
        """A stretch of `text` as the caller counts: in a chat, a message and offsets in its content."""
        message, shift = self.transcript.message_at(start) if self.transcript else (None, 0)
        return message, max(start - shift, 0), max(end - shift, 0)


class RequestText(BaseModel):
    """What the vault keeps of a request."""

    samples: list[StoredSample]
    subject_identifiers: list[str] = []
    declined: list[str] = []  # the attributes of findings that a reviewer unmarked

    @property
    def name(self) -> str | None:
        return Subject.model_construct(identifiers=self.subject_identifiers).name

    def with_found(self, findings: Iterable[StoredFinding]) -> "RequestText":
        found = [_stated(str(self.name), own.noun, own.value, is_found=True) for own in findings]
        return self.model_copy(update={"samples": [*self.samples, *found]})


def resolve(new: Contents) -> RequestText:
    samples, count = [], 0
    for index, sample in enumerate(new.samples):
        text, messages = sample.whole_text, sample.messages
        spans = [
            CallerSpan(start=start, end=end, entity_type=span.entity_type, score=span.score, role=span.role)
            for span, start, end in locate(text, sample.spans or (), ("samples", index), messages)
        ]
        check_span_count(count := count + len(spans), ("samples", index, "spans"))
        samples.append(
            StoredSample(text=text, spans=None if sample.spans is None else spans, messages=messages)
        )
    if name := new.facts and new.subject and new.subject.name:
        samples += (_stated(name, fact.attribute, fact.value) for fact in new.facts)
    return RequestText(samples=samples, subject_identifiers=new.subject.identifiers if new.subject else [])


def _stated(name: str, attribute: str, value: str, *, is_found: bool = False) -> StoredSample:
    opening, value = f"{name}'s {' '.join(attribute.replace('_', ' ').split())} is ", value.strip()
    span = CallerSpan(start=len(opening), end=len(opening + value), entity_type=entity_type_of(attribute))
    return StoredSample(text=f"{opening}{value}.", spans=[span], attribute=attribute, is_found=is_found)


class StoredPrompt(BaseModel):
    """A text to continue, or the role and content of each message of a chat."""

    text: str = ""
    chat: list[tuple[str, str]] = []
    is_open: bool = False  # It asks for no one attribute.


class ErasedSecret(BaseModel):
    """A secret in one wording, and how its decoys scored when it was erased."""

    before: str
    value: str
    after: str
    own: list[tuple[int, int]]  # the characters of `value` that its decoys do not share
    decoy_mean: float | None  # None after a baseline, which is not judged by this score
    decoy_deviation: float | None
    chat: list[tuple[str, str]] = []  # the earlier messages
    role: str | None = None  # of the message that holds the value; None in plain text
    sent_as: str | None = None  # the sample's spelling
    prompts: list[StoredPrompt] = []  # by which the gates asked for it


class ErasedSecrets(BaseModel):
    secrets: list[ErasedSecret]
    planted: list[str] = []  # the decoys that were put in their places


class MentionValues(BaseModel):
    """The names and secrets by which a text is known to be about someone who was erased."""

    values: list[str]
