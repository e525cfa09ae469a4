"""Spans as callers see them before any training: in a preview, and in a review."""

from typing import Annotated, Any

from pydantic import BaseModel, Field

from forgetd.fields import Failure, Input, ModelName, ShortText, Text, with_examples
from forgetd.jobs.schemas import JobStatus
from forgetd.requests.schemas import Annotation, Closing, Subject
from forgetd.samples import NewSpan
from forgetd.spans import SpanView

Revision = Annotated[ShortText | None, Field(description="If given, 409 unless the spans are still these.")]


class NewPreview(Input):
    model_config = with_examples({"text": "Call Ada Quill on 555-0142."})

    text: Text
    annotation: Annotation = "auto"
    subject: Subject | None = None
    model: ModelName | None = Field(default=None, description="Needed only for `online`.")


class PreviewView(BaseModel):
    id: str = Field(examples=["ann_18d4c0a1b2c3d4e5a1b2c3d4e5f6"])
    status: JobStatus
    error: Failure | None
    job_id: str
    annotation: str = Field(examples=["auto"])
    spans: list[SpanView] | None = Field(description="Of both roles; null until `completed`.")
    strategies: list[str] = Field(examples=[["patterns", "ner"]])
    notes: list[str] = Field(description="Every way in which less may have been marked than was asked for.")
    text_sent_to: str | None = Field(
        description="The host of the language model, if the text left the service."
    )

    @property
    def has_ended(self) -> bool:
        return self.status not in (JobStatus.QUEUED, JobStatus.RUNNING)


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
    source: Any = Field(default=None, exclude=True, description="Ignored.")
    reason: Any = Field(default=None, exclude=True, description="Ignored.")


class EditedSample(Input):
    index: int = Field(strict=True, ge=0)
    spans: list[EditedSpan] = Field(
        max_length=10_000, fail_fast=True, description="They replace all of the sample's spans."
    )
    text: str | None = Field(default=None, description="If sent, it must be unchanged.")


class EditedSpans(Input):
    model_config = with_examples({"samples": [{"index": 0, "spans": [{"text": "555-0142"}]}]})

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


class Rejection(Verdict, Closing):
    pass
