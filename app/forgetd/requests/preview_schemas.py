"""Previews as callers send and see them."""

from pydantic import BaseModel, ConfigDict, Field

from forgetd.fields import Failure, Input, ModelName, Text
from forgetd.jobs.schemas import JobStatus
from forgetd.requests.schemas import Annotation, Subject
from forgetd.spans import SpanView


class NewPreview(Input):
    model_config = ConfigDict(json_schema_extra={"examples": [{"text": "Call Ada Quill on 555-0142."}]})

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
