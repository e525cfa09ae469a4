"""What the vault keeps of a request: its text, with every span checked and as offsets, and its erasure."""

from pydantic import BaseModel

from forgetd.requests.schemas import NewRequest
from forgetd.samples import check_span_count, locate


class CallerSpan(BaseModel):
    start: int
    end: int
    entity_type: str | None = None
    score: float | None = None


class StoredSample(BaseModel):
    text: str
    spans: list[CallerSpan] | None = None


class RequestText(BaseModel):
    """What the vault keeps of a request."""

    samples: list[StoredSample]
    subject_identifiers: list[str] = []


def resolve(new: NewRequest) -> RequestText:
    samples, count = [], 0
    for index, sample in enumerate(new.samples):
        spans = [
            CallerSpan(start=start, end=end, entity_type=span.entity_type, score=span.score)
            for span, start, end in locate(sample.text, sample.spans or (), ("samples", index))
        ]
        check_span_count(count := count + len(spans), ("samples", index, "spans"))
        samples.append(StoredSample(text=sample.text, spans=None if sample.spans is None else spans))
    return RequestText(samples=samples, subject_identifiers=new.subject.identifiers if new.subject else [])


class ErasedSecret(BaseModel):
    """A secret in one wording, and how its decoys scored when it was erased."""

    before: str
    value: str
    after: str
    own: list[tuple[int, int]]  # the characters of `value` that its decoys do not share
    decoy_mean: float | None  # None after a baseline, which is not judged by this score
    decoy_deviation: float | None


class ErasedSecrets(BaseModel):
    secrets: list[ErasedSecret]


class MentionValues(BaseModel):
    """The names and secrets by which a text is known to be about someone who was erased."""

    values: list[str]
