"""Webhook endpoints and deliveries as callers send and see them."""

from datetime import datetime
from typing import Literal, get_args

from pydantic import BaseModel, Field, HttpUrl, field_validator

from forgetd.fields import Input

WebhookType = Literal[
    "request.awaiting_review",
    "request.completed",
    "request.failed",
    "request.cancelled",
    "request.rejected",
    "request.extended",
    "request.undone",
]
ALL_TYPES: tuple[WebhookType, ...] = get_args(WebhookType)


class NewWebhook(Input):
    url: HttpUrl = Field(examples=["https://privacy.example.com/hooks/forgetd"])
    events: set[WebhookType] = Field(default=set(ALL_TYPES), min_length=1, fail_fast=True)

    @field_validator("url")
    @classmethod
    def _has_no_password(cls, url: HttpUrl) -> HttpUrl:
        if url.username or url.password:
            raise ValueError("The URL may not hold a user name or password; check the signature instead")
        return url


class WebhookView(BaseModel, from_attributes=True):
    id: str
    url: str
    events: list[str]
    created_at: datetime
    disabled_at: datetime | None = Field(description="Set when it answered 410.")


class CreatedWebhook(WebhookView):
    secret: str = Field(description="For checking signatures. Shown only now.")


class DeliveryView(BaseModel):
    id: str = Field(description="Its `webhook-id`.")
    type: str
    request_id: str
    status: Literal["pending", "delivered", "failed"]
    attempts: int
    last_result: str | None = Field(examples=["HTTP 503"])
    next_attempt_at: datetime | None
