"""A request to several models as callers send and see it."""

from datetime import date
from typing import Annotated, Literal

from pydantic import BaseModel, Field

from forgetd.fields import ModelName, with_examples
from forgetd.requests.schemas import Contents, NewRequest, RequestStatus, RequestView, Treatment

MOST_MODELS = 100


class NewGroup(Contents, Treatment):
    model_config = with_examples({"models": "all", "subject": {"identifiers": ["Ada Quill"]}})

    models: (
        Annotated[list[ModelName], Field(min_length=1, max_length=MOST_MODELS, fail_fast=True)]
        | Literal["all"]
    ) = Field(description="`all`: every model that is ready or preparing.")

    def to(self, model: str) -> NewRequest:
        given = {name: getattr(self, name) for name in self.model_fields_set - {"models"}}
        return NewRequest.model_construct(model=model, **given)


class GroupView(BaseModel):
    id: str = Field(examples=["grp_18d4c0a1b2c3d4e5a1b2c3d4e5f6"])
    status: RequestStatus = Field(description="`completed` only when every request is.")
    outcome: Literal["unlearned", "not_memorized", "measured"] | None = Field(
        description="Set once it is `completed`: `unlearned` if any model was changed."
    )
    progress: float
    external_id: str | None
    due_on: date = Field(description="The earliest.")
    overdue: bool
    requests: list[RequestView]

    @property
    def is_at_rest(self) -> bool:
        return all(request.is_at_rest for request in self.requests)
