"""Field types that the schemas of several nouns share."""

import re
from typing import Annotated

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

_SURROGATE = re.compile("[\ud800-\udfff]")


def check_characters(value: object) -> object:
    if isinstance(value, str) and (found := _SURROGATE.search(value)):
        raise ValueError(f"The text holds a lone surrogate (half a character) at offset {found.start()}")
    return value


def _check_text(value: object) -> object:
    if isinstance(value, str):
        if not value.strip():
            raise ValueError("The text is empty")
        if (offset := value.find("\0")) >= 0:
            raise ValueError(f"The text holds a NUL character at offset {offset}")
    return check_characters(value)


Text = Annotated[str, Field(min_length=1, max_length=1_000_000), BeforeValidator(_check_text)]
ShortText = Annotated[str, Field(min_length=1, max_length=500), BeforeValidator(_check_text)]


class Input(BaseModel):
    """A request body. Unknown fields are refused: a misspelt `dry_run` must not change a model."""

    model_config = ConfigDict(extra="forbid", frozen=True, hide_input_in_errors=True)


class Failure(BaseModel):
    """Why something ended as `failed`."""

    model_config = ConfigDict(frozen=True)

    code: str = Field(examples=["verification_failed"])
    detail: str
