"""Spans as previews, reviews and reports show them."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

Role = Literal["secret", "context"]


class SpanView(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    start: int = Field(examples=[18])
    end: int = Field(examples=[26])
    entity_type: str | None = Field(examples=["PHONE_NUMBER"])
    source: str = Field(
        description="`caller`, `reviewer`, `subject`, `discovery` or a strategy.", examples=["patterns"]
    )
    score: float | None = Field(description="How sure its source was, from 0 to 1.")
    role: Role = Field(description="A `secret` is trained on and gated; `context` is only reported.")
    reason: str | None = Field(description="Why it is context, or why it looks like common knowledge.")


class Marks(BaseModel):
    """What annotation made of some texts."""

    spans: list[list[SpanView]]
    strategies: list[str]
    notes: list[str] = Field(description="Every way in which less may have been marked than was asked for.")
