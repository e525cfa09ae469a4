"""API keys as callers send and see them."""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

from pydantic import BaseModel, ConfigDict, Field

from forgetd.errors import ForbiddenError
from forgetd.fields import Input
from forgetd.models.schemas import ModelName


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

    def require(self, scope: Scope, to: str = "This call") -> None:
        if self.scopes.isdisjoint({scope, Scope.ADMIN}):
            raise ForbiddenError("missing_scope", f"{to} needs a key with the `{scope}` scope")


class NewKey(Input):
    name: ModelName = Field(description="Shown in reports and event trails.", examples=["privacy-tool"])
    scopes: set[Scope] = Field(min_length=1, description="`admin` includes the others.")


class KeyView(BaseModel):
    model_config = ConfigDict(from_attributes=True)

    id: str
    name: str
    scopes: list[Scope]
    created_at: datetime
    revoked_at: datetime | None


class CreatedKey(KeyView):
    key: str = Field(description="Shown only now.")


class SessionView(BaseModel):
    key_name: str
    scopes: list[Scope]
    csrf_token: str | None = Field(description="With the cookie, every change needs it as `X-CSRF-Token`.")
