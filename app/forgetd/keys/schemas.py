"""API keys as callers send and see them."""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

from pydantic import BaseModel, Field

from forgetd.errors import ForbiddenError
from forgetd.fields import Input, ModelName


class Scope(StrEnum):
    SUBMIT = "submit"
    READ = "read"
    REVIEW = "review"
    INFER = "infer"
    ADMIN = "admin"


@dataclass(frozen=True)
class Caller:
    id: str
    name: str
    scopes: frozenset[Scope]
    models: frozenset[str] | None = None  # None is every model.
    rate_limit: int | None = None

    def sees(self, model: str | None) -> bool:
        return self.models is None or model in self.models

    def require(self, scope: Scope, to: str = "This call") -> None:
        if self.scopes.isdisjoint({scope, Scope.ADMIN}):
            raise ForbiddenError("missing_scope", f"{to} needs a key with the `{scope}` scope")


class NewKey(Input):
    name: ModelName = Field(description="Shown in reports and event trails.", examples=["privacy-tool"])
    scopes: set[Scope] = Field(min_length=1, fail_fast=True, description="`admin` includes the others.")
    models: set[ModelName] | None = Field(
        default=None, min_length=1, max_length=1000, description="To this key, no other model exists."
    )
    rate_limit: int | None = Field(
        default=None, ge=0, lt=2**31, description="Calls a minute; 0 is no limit. By default, the service's."
    )


class KeyView(BaseModel, from_attributes=True):
    id: str
    name: str
    scopes: list[Scope]
    models: list[str] | None
    rate_limit: int | None
    created_at: datetime
    revoked_at: datetime | None


class CreatedKey(KeyView):
    key: str = Field(description="Shown only now.")


class SessionView(BaseModel):
    key_name: str
    scopes: list[Scope]
    models: list[str] | None = Field(default=None, description="Null is every model.")
    csrf_token: str | None = Field(description="With the cookie, every change needs it as `X-CSRF-Token`.")
