"""Field types that the schemas of several nouns share."""

import re
from typing import Annotated, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator
from pydantic.config import JsonDict

from forgetd.errors import InvalidInputError

View = TypeVar("View", bound=BaseModel)
MOST_CHARACTERS = 1_000_000
_MOST_VALUES, _MOST_LEVELS, _MOST_FIELDS = 500_000, 32, 64
_SURROGATE = re.compile("[\ud800-\udfff]")
_JSON_MARK = re.compile(rb'([\[{])|([\]}])|(,)|"(?:[^"\\]++|\\.)*+"?', re.DOTALL)


def check_json_size(content: bytes) -> None:
    """Before parsing, since a parsed value takes twenty times the bytes that it was sent in."""
    if content.count(b"[") + content.count(b"{") <= _MOST_LEVELS and content.count(b",") < _MOST_VALUES // 2:
        return
    levels = values = 0
    for marks, found in enumerate(_JSON_MARK.finditer(content)):
        levels += (found.lastindex == 1) - (found.lastindex == 2)
        values += found.lastindex in (1, 3)
        if levels > _MOST_LEVELS:
            raise InvalidInputError("nested_too_deeply", f"The JSON is nested more than {_MOST_LEVELS} deep")
        if values > _MOST_VALUES or marks > 4 * _MOST_VALUES:
            raise InvalidInputError("too_many_values", f"The JSON holds more than {_MOST_VALUES:,} values")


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


Text = Annotated[str, Field(min_length=1, max_length=MOST_CHARACTERS), BeforeValidator(_check_text)]
ShortText = Annotated[str, Field(min_length=1, max_length=500), BeforeValidator(_check_text)]
ModelName = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]{0,99}$")]


class Input(BaseModel):
    """A request body. Unknown fields are refused: a misspelt `dry_run` must not change a model."""

    model_config = ConfigDict(extra="forbid", frozen=True, hide_input_in_errors=True)

    @model_validator(mode="before")
    @classmethod
    def _has_few_fields(cls, given: object) -> object:
        """Each unknown one would be an error of its own. For the same reason, lists stop at their first."""
        if isinstance(given, dict) and len(given) > _MOST_FIELDS:
            raise ValueError(f"This object has more than {_MOST_FIELDS} fields")
        return given


class Failure(BaseModel, frozen=True):
    """Why something ended as `failed`."""

    code: str = Field(examples=["verification_failed"])
    detail: str


def view_of(shape: type[View], row: object, /, **given: object) -> View:
    """A field that is not given is the row's attribute of the same name."""
    own = {name: getattr(row, name) for name in shape.model_fields if name not in given}
    return shape.model_validate(own | given)


def with_examples(*examples: JsonDict) -> ConfigDict:
    """The `model_config` of a body, for the OpenAPI document."""
    return ConfigDict(json_schema_extra={"examples": list(examples)})
