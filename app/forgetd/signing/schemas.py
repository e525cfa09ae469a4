"""Signing keys as callers see them."""

from datetime import datetime

from pydantic import BaseModel


class SigningKeyView(BaseModel, from_attributes=True):
    keyid: str
    pem: str
    created_at: datetime
    retired_at: datetime | None
