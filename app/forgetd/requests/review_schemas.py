"""What a reviewer reads and sends."""

from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field

from forgetd.fields import Input, ShortText
from forgetd.samples import NewSpan
from forgetd.spans import Role, SpanView

Revision = Annotated[ShortText | None, Field(description="If given, 409 unless the spans are still these.")]


class SpanUnderReview(SpanView):
    text: str = Field(examples=["555-0142"])


class SampleUnderReview(BaseModel):
    index: int
    text: str = Field(examples=["Call Ada Quill on 555-0142."])
    spans: list[SpanUnderReview]


class SpansView(BaseModel):
    """The one answer that holds a request's text. It can be edited and sent back as it is."""

    samples: list[SampleUnderReview]
    notes: list[str]
    revision: str = Field(description="Changes whenever the spans do.")


class EditedSpan(NewSpan):
    role: Role = "secret"
    source: Any = Field(default=None, exclude=True, description="Ignored.")
    reason: Any = Field(default=None, exclude=True, description="Ignored.")


class EditedSample(Input):
    index: int = Field(strict=True, ge=0)
    spans: list[EditedSpan] = Field(
        max_length=10_000, fail_fast=True, description="They replace all of the sample's spans."
    )
    text: str | None = Field(default=None, description="If sent, it must be unchanged.")


class EditedSpans(Input):
    model_config = ConfigDict(
        json_schema_extra={"examples": [{"samples": [{"index": 0, "spans": [{"text": "555-0142"}]}]}]}
    )

    samples: list[EditedSample] = Field(
        min_length=1, fail_fast=True, description="Samples that are left out keep their spans."
    )
    revision: Revision = None
    notes: Any = Field(default=None, exclude=True, description="Ignored.")


class Verdict(Input):
    revision: Revision = None
    reviewer: ShortText | None = Field(
        default=None,
        description="Who decides; shown in the report beside the key's name.",
        examples=["J. Okafor"],
    )
