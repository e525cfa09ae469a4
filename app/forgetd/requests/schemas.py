"""Forget requests and their events as callers send and see them."""

import re
from datetime import date, datetime
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated, Literal, Self

from pydantic import (
    AwareDatetime,
    BaseModel,
    BeforeValidator,
    Field,
    ValidationError,
    ValidationInfo,
    computed_field,
    field_validator,
    model_validator,
)
from pydantic.config import JsonDict
from pydantic_core import InitErrorDetails

from forgetd.fields import Failure, Input, ModelName, ShortText, with_examples
from forgetd.methods import METHODS
from forgetd.requests import deadlines
from forgetd.samples import MOST_SAMPLES, NewSample

Annotation = Literal["auto", "online", "offline", "ner", "patterns"]
Regulation = Literal["gdpr", "ccpa", "pipeda", "other"]
Scope = Literal["samples", "person"]
Kind = Literal["erasure", "access"]
_A_NAME = "a name: an identifier with letters and no digit or @"
_TEXT = "Call Ada Quill on 555-0142."
_SAMPLE: JsonDict = {"text": _TEXT, "spans": [{"start": 18, "end": 26, "entity_type": "PHONE_NUMBER"}]}
if TYPE_CHECKING:
    Method = str
else:
    Method = Literal[*METHODS]
Detail = str | int | bool | None


class RequestStatus(StrEnum):
    QUEUED = "queued"
    RUNNING = "running"
    AWAITING_REVIEW = "awaiting_review"
    COMPLETED = "completed"
    FAILED = "failed"
    CANCELLED = "cancelled"
    REJECTED = "rejected"


# The person is still owed an answer. A failure is not one.
OPEN = (RequestStatus.QUEUED, RequestStatus.RUNNING, RequestStatus.AWAITING_REVIEW, RequestStatus.FAILED)


class Subject(Input):
    identifiers: list[ShortText] = Field(default=[], max_length=1000, fail_fast=True)

    @property
    def name(self) -> str | None:
        """Of the identifiers with letters and no digit or @: the first of several words, else the first."""
        lettered = (given.strip() for given in self.identifiers if any(map(str.isalpha, given)))
        names = (given for given in lettered if not re.search(r"[\d@]", given))
        return min(names, key=lambda name: " " not in name, default=None)


class NewFact(Input):
    """Something that is known of the subject, with no text around it."""

    attribute: ShortText = Field(description="Such as `phone`. Stored encrypted, and in no report.")
    value: ShortText

    @field_validator("attribute")
    @classmethod
    def _has_a_word(cls, attribute: str) -> str:
        if not any(map(str.isalnum, attribute)):
            raise ValueError("The attribute has no letter or digit")
        return attribute

    @field_validator("value", mode="before", json_schema_input_type=ShortText | int)
    @classmethod
    def _from_an_integer(cls, given: object) -> object:
        return str(given) if type(given) is int else given


def _from_bare_string(sample: object) -> object:
    return {"text": sample} if isinstance(sample, str) else sample


class Receipt(Input):
    """The reference, and what the deadline is counted from."""

    external_id: ShortText | None = Field(default=None, description="Your reference; shown in the report.")
    regulation: Regulation = "other"
    received_at: AwareDatetime | None = Field(
        default=None,
        description="RFC 3339, or a date in UTC. Days are counted at its offset. By default, now.",
    )

    @field_validator("received_at", mode="before", json_schema_input_type=AwareDatetime | date | None)
    @classmethod
    def _from_a_date(cls, given: object) -> object:
        """pydantic would take 20260131 as seconds since 1970, and so make the request overdue."""
        if given is None or isinstance(given, datetime):
            return given
        if not (found := re.match(r"\d{4}-\d\d-\d\d(.?)", text := str(given).strip())):
            raise ValueError("It must be a valid datetime or date: 2026-01-31T09:00:00Z or 2026-01-31")
        return text if found[1] else f"{text}T00:00:00Z"

    @field_validator("received_at")
    @classmethod
    def _is_plausible(cls, moment: datetime | None) -> datetime | None:
        if moment and not 1970 <= moment.year < 3000:
            raise ValueError("The year must lie between 1970 and 2999")
        return moment


class _Choices(Input):
    annotation: Annotation = Field(default="auto", description="For samples without `spans`.")
    method: Method = "seul_guarded"
    dry_run: bool = Field(default=False, description="Measure, and change nothing.")
    review: bool = Field(default=False, description="Hold the request until a person approves its spans.")
    check_scope: bool = Field(
        default=False,
        description="Refuse marked spans that are common knowledge. `seul_guarded` always does.",
    )
    allow_public: bool = Field(default=False, description="Skip that check; shown in the report.")


class _ToAModel(Input):
    model: ModelName


# The last base's fields come first. Stored fingerprints of bodies depend on that order.
class Treatment(Receipt, _Choices):
    """All of a request but its model and its text."""


class RequestOptions(Treatment, _ToAModel):
    """All of a request but its text."""


class Contents(Input):
    scope: Scope | None = Field(
        default=None,
        description="`person`: also all that the model is found to hold on the subject. "
        "By default `samples` if there are samples or facts, else `person`.",
    )
    facts: list[NewFact] = Field(
        default=[], max_length=1000, fail_fast=True, description="Each becomes a sample, after `samples`."
    )
    samples: list[
        Annotated[NewSample, BeforeValidator(_from_bare_string, json_schema_input_type=NewSample | str)]
    ] = Field(default=[], max_length=MOST_SAMPLES, fail_fast=True, validate_default=True)
    subject: Subject | None = Field(default=None, validate_default=True)

    @property
    def scope_in_force(self) -> Scope:
        return self.scope or ("samples" if self.samples or self.facts else "person")

    @model_validator(mode="after")
    def _has_something_to_erase(self) -> Self:
        if not (
            self.samples or self.facts or (self.subject and self.scope != "samples") or self.scope == "person"
        ):
            raise _fault(
                "samples", "A request needs at least 1 sample, or `facts`, or a `subject` to look for"
            )
        if self.scope_in_force == "person" and not (self.subject and self.subject.name):
            raise _fault("subject", f"To look for a person, the subject needs {_A_NAME}")
        return self

    @field_validator("subject")
    @classmethod
    def _is_named_for_facts(cls, subject: Subject | None, info: ValidationInfo) -> Subject | None:
        if info.data.get("facts") and not (subject and subject.name):
            raise ValueError("`facts` need the subject's name: an identifier with letters and no digit or @")
        return subject


def _fault(field: str, detail: str) -> ValidationError:
    """Of one field, though it takes several to see it."""
    fault = InitErrorDetails(type="value_error", loc=(field,), input=None, ctx={"error": detail})
    return ValidationError.from_exception_data("request", [fault], hide_input=True)


class NewRequest(Contents, RequestOptions):
    model_config = with_examples(
        {"model": "support-bot", "subject": {"identifiers": ["Ada Quill"]}, "regulation": "gdpr"},
        {"model": "support-bot", "samples": [_SAMPLE], "external_id": "DSR-1042", "regulation": "gdpr"},
        {"model": "support-bot", "samples": [_TEXT], "dry_run": True},
        {
            "model": "support-bot",
            "subject": {"identifiers": ["Ada Quill"]},
            "facts": [{"attribute": "phone", "value": "555-0142"}],
        },
    )


class NewAccessRequest(Receipt, _ToAModel):
    model_config = with_examples({"model": "support-bot", "subject": {"identifiers": ["Ada Quill"]}})

    subject: Subject

    @field_validator("subject")
    @classmethod
    def _is_named(cls, subject: Subject) -> Subject:
        if not subject.name:
            raise ValueError(f"To look for a person, the subject needs {_A_NAME}")
        return subject


class FollowUp(Receipt):
    """The erasure of what an access request found. The reference and the regulation default to its own."""

    review: bool = Field(default=False, description="Hold it until a person confirms the findings.")


class Extension(Input):
    reason: ShortText = Field(description="Stored encrypted; shown in the event trail and the register.")


class Closing(Input):
    reason: ShortText | None = Field(
        default=None, description="Stored encrypted; shown in the event trail and the register."
    )


class Mending(Input):
    """What to do otherwise this time."""

    review: bool = Field(default=False, description="Hold it, so that a person can change its spans.")
    subject: Subject | None = Field(default=None, description="Added to the identifiers that it has.")


class RequestCounts(BaseModel):
    all: int
    overdue: int
    by_status: dict[RequestStatus, int]


class RequestView(BaseModel):
    """A request, without its text."""

    id: str = Field(examples=["req_18d4c0a1b2c3d4e5a1b2c3d4e5f6"])
    model: str = Field(examples=["support-bot"])
    status: RequestStatus
    outcome: Literal["unlearned", "not_memorized", "measured"] | None = Field(
        description="Set once the status is `completed`."
    )
    error: Failure | None = Field(description="Set once the status is `failed`.")
    job_id: str = Field(examples=["job_18d4c0a1b2c3d4e5a1b2c3d4e5f6"])
    phase: str | None = Field(description="Set while running.", examples=["unlearning"])
    progress: float = Field(description="From 0 to 1.", examples=[0.42])
    model_version: int | None = Field(description="The version that the outcome was measured on.")
    sample_count: int = Field(description="With the facts that were found, once a job has found them.")
    skipped_samples: int | None = Field(description="How many could not be measured; the report says why.")
    annotation: str = Field(examples=["auto"])
    method: str = Field(examples=["seul_guarded"])
    dry_run: bool
    review: bool
    check_scope: bool
    allow_public: bool
    external_id: str | None = Field(examples=["DSR-1042"])
    regulation: str = Field(examples=["gdpr"])
    received_at: datetime
    due_at: datetime
    utc_offset_minutes: int = Field(default=0, description="Of `received_at` as it was sent.")
    overdue: bool = Field(description="`due_on` is over, and it is open or only failed. A dry run never is.")
    extended_at: datetime | None
    extended_late: bool = Field(default=False, description="The first due date was over by then.")
    reapplies: str | None = Field(description="The request to the model's predecessor that it is a copy of.")
    awaited: bool = Field(default=False, description="Its model's head is not served until it completes.")
    kind: Kind = "erasure"
    scope: Scope = "samples"
    group_id: str | None = Field(default=None, description="If it was sent to several models at once.")
    samples_deleted_at: datetime | None
    created_at: datetime
    finished_at: datetime | None

    @computed_field  # type: ignore[prop-decorator]
    @property
    def received_on(self) -> date:
        return deadlines.local(self.received_at, self.utc_offset_minutes).date()

    @computed_field  # type: ignore[prop-decorator]
    @property
    def due_on(self) -> date:
        """The last day for an answer."""
        return deadlines.local(self.due_at, self.utc_offset_minutes).date()

    @property
    def is_at_rest(self) -> bool:
        """It has ended, or needs a person."""
        return self.status not in (RequestStatus.QUEUED, RequestStatus.RUNNING)


class ImportedRequest(RequestView):
    warnings: list[str] = Field(default=[], description="What of the file was not used.")


class RefusedRow(BaseModel):
    place: str = Field(examples=["Row 7"])
    code: str = Field(examples=["invalid_file"])
    detail: str = Field(examples=["Row 7 has no name"])


class ImportedRows(BaseModel):
    """What became of a file with a row for each person."""

    items: list[RequestView] = Field(description="In the order of their rows.")
    refused: list[RefusedRow] = Field(description="No request was made of these.")
    warnings: list[str] = Field(description="What of the file was not used.")


class EventType(StrEnum):
    RECEIVED = "received"
    STARTED = "started"
    INTERRUPTED = "interrupted"
    AWAITING_REVIEW = "awaiting_review"
    SPANS_READ = "spans_read"
    FINDINGS_READ = "findings_read"
    SPANS_EDITED = "spans_edited"
    APPROVED = "approved"
    REJECTED = "rejected"
    COMPLETED = "completed"
    FAILED = "failed"
    CANCELLED = "cancelled"
    RETRIED = "retried"
    EXTENDED = "extended"
    UNDONE = "undone"
    EXPOSED = "exposed"
    SAMPLES_DELETED = "samples_deleted"


class EventView(BaseModel):
    id: int
    type: EventType
    at: datetime
    actor: str | None = Field(description="The name of the API key; null if the service did it.")
    details: dict[str, Detail]
