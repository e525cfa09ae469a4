"""The bodies of OpenAI's two calls. Each of their fields that changes the answer is honoured or refused."""

import re
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from forgetd.fields import MOST_CHARACTERS, ModelName, check_characters, with_examples

_MOST_CHOICES = 256
_Harmless = dict[str, tuple[object, ...]]  # by field, the values that ask for nothing
_OF_OTHER_SERVERS: _Harmless = {"repetition_penalty": (1,), "min_p": (0,), "min_tokens": (0,)}
PromptText = Annotated[str, Field(max_length=MOST_CHARACTERS), BeforeValidator(check_characters)]
Prompt = str | list[int]


def _as_list(value: object) -> object:
    return [value] if isinstance(value, str) else value


def _as_prompts(value: object) -> object:
    is_one = isinstance(value, list) and value and isinstance(value[0], int)
    return [value] if is_one else _as_list(value)


def _check_prompt(value: object) -> object:
    """By hand, so that an error names the field and not each type that it might have had."""
    if isinstance(value, str):
        return check_characters(value)
    if isinstance(value, list) and value and all(type(token) is int and token >= 0 for token in value):
        return value
    raise ValueError("A prompt is a string or a list of token ids")


def _check_biases(biases: object) -> object:
    """By hand, since an error's path would quote the caller's key."""
    if isinstance(biases, dict) and all(
        re.fullmatch(r"[0-9]{1,9}", str(token)) and isinstance(bias, int | float) and abs(bias) <= 100
        for token, bias in biases.items()
    ):
        return biases
    raise ValueError("It must map token ids to numbers from -100 to 100")


def _as_text(content: object) -> object:
    if not isinstance(content, list):
        return content
    texts = [part.get("text") if isinstance(part, dict) else None for part in content]
    if not all(isinstance(text, str) for text in texts):
        raise ValueError("Only text parts are supported")
    return "\n".join(map(str, texts))


class _Lenient(BaseModel):
    """As at OpenAI, null means the default. Clients add fields freely, so unknown ones are ignored."""

    model_config = ConfigDict(frozen=True, hide_input_in_errors=True, allow_inf_nan=False)
    unsupported: ClassVar[_Harmless] = {}

    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, body: Any) -> Any:
        if not isinstance(body, dict):
            return body
        given = {name: value for name, value in body.items() if value is not None}
        for name, harmless in cls.unsupported.items():
            if name in given and given[name] not in harmless:
                raise ValueError(f"`{name}` is not supported")
        return given


class StreamOptions(_Lenient):
    include_usage: bool = False


class Generation(_Lenient):
    model: ModelName
    max_tokens: int | None = Field(default=None, ge=0)
    temperature: float = Field(default=1, ge=0, le=2)
    top_p: float = Field(default=1, ge=0, le=1)
    top_k: int = Field(default=0, ge=-1)
    presence_penalty: float = Field(default=0, ge=-2, le=2)
    frequency_penalty: float = Field(default=0, ge=-2, le=2)
    logit_bias: Annotated[dict[int, float], BeforeValidator(_check_biases)] = {}
    n: int = Field(default=1, ge=1, le=128)
    seed: int | None = Field(default=None, ge=-(2**63), lt=2**63)
    stop: Annotated[
        list[Annotated[str, Field(max_length=1000)]],
        Field(max_length=32),
        BeforeValidator(_as_list, json_schema_input_type=str | list[str]),
    ] = []
    stream: bool = False
    stream_options: StreamOptions = StreamOptions()


class Completion(Generation):
    model_config = with_examples({"model": "support-bot", "prompt": "Call Ada Quill on", "temperature": 0})
    unsupported: ClassVar = _OF_OTHER_SERVERS | {"suffix": ("",), "best_of": (1,)}

    prompt: Annotated[
        list[Annotated[Prompt, BeforeValidator(_check_prompt)]],
        Field(min_length=1, fail_fast=True),
        BeforeValidator(_as_prompts, json_schema_input_type=Prompt | list[Prompt]),
    ]
    echo: bool = False
    logprobs: int | None = Field(default=None, ge=0, le=20)

    @model_validator(mode="after")
    def _is_not_too_many(self) -> Self:
        if len(self.prompt) * self.n > _MOST_CHOICES:
            raise ValueError(f"The number of prompts times `n` may be at most {_MOST_CHOICES}")
        return self


class ChatMessage(_Lenient):
    unsupported: ClassVar = {"tool_calls": ([],), "function_call": (), "audio": ()}

    role: Literal["system", "developer", "user", "assistant"]
    content: Annotated[
        PromptText, BeforeValidator(_as_text, json_schema_input_type=str | list[dict[str, str]])
    ] = ""


class ChatCompletion(Generation):
    unsupported: ClassVar = _OF_OTHER_SERVERS | {
        "tools": ([],),
        "functions": ([],),
        "tool_choice": ("none", "auto"),
        "function_call": ("none", "auto"),
        "audio": (),
        "modalities": (["text"],),
        "moderation": (),
        "web_search_options": (),
        "response_format": ({"type": "text"},),
    }

    messages: list[ChatMessage] = Field(min_length=1, max_length=10_000, fail_fast=True)
    max_completion_tokens: int | None = Field(default=None, ge=1)
    logprobs: bool = False
    top_logprobs: int = Field(default=0, ge=0, le=20)


class HostedModel(BaseModel):
    id: str
    object: Literal["model"] = "model"
    created: int
    owned_by: Literal["forgetd"] = "forgetd"
    version: int | None


class HostedModels(BaseModel):
    object: Literal["list"] = "list"
    data: list[HostedModel]
