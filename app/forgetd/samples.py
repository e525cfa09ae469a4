"""A sample and its spans as callers send them, in a request, a review or a file."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Annotated, Any, Literal, TypeVar

from pydantic import Field, ValidationInfo, field_validator

from forgetd.chats import Transcript
from forgetd.errors import FieldPath, InvalidInputError
from forgetd.fields import MOST_CHARACTERS, Input, Text
from forgetd.spans import Role

MOST_SAMPLES = 10_000
Offset = Annotated[int, Field(strict=True, ge=0)]
GivenSpan = TypeVar("GivenSpan", bound="NewSpan")
_MAX_SPANS = 100_000
_MOST_READINGS = 1000  # of a long text, so that finding its spans takes linear time
_UNITS = "Offsets count Unicode code points, not bytes or UTF-16 units, and `end` is exclusive"


class NewSpan(Input):
    """`start` and `end` in Unicode code points, end exclusive; or `text`, for every occurrence."""

    message: Offset | None = Field(default=None, description="In a chat: the index of the message it is in.")
    start: Offset | None = None
    end: Offset | None = None
    text: Text | None = None
    # A label, not free text: it is copied into the report.
    entity_type: str | None = Field(default=None, pattern=r"^[A-Za-z][A-Za-z0-9_-]{0,63}$")
    score: float | None = Field(default=None, allow_inf_nan=False)
    role: Role = Field(default="secret", description="`context` is to stay, and is only reported.")
    analysis_explanation: Any = Field(default=None, exclude=True, description="From Presidio; ignored.")
    recognition_metadata: Any = Field(default=None, exclude=True, description="From Presidio; ignored.")


class NewMessage(Input):
    role: Literal["system", "developer", "user", "assistant"]
    content: Text


class NewSample(Input):
    """`text`, or a chat as `messages`."""

    messages: list[NewMessage] | None = Field(default=None, min_length=1, max_length=10_000, fail_fast=True)
    text: Text | None = Field(default=None, validate_default=True)
    spans: list[NewSpan] | None = Field(
        default=None,
        max_length=10_000,
        fail_fast=True,
        description="What to forget. If left out, the text is annotated.",
    )

    @field_validator("messages")
    @classmethod
    def _is_not_too_long(cls, messages: list[NewMessage] | None) -> list[NewMessage] | None:
        if sum(len(message.content) for message in messages or ()) > MOST_CHARACTERS:
            raise ValueError(f"The messages hold more than {MOST_CHARACTERS:,} characters. Divide the chat")
        return messages

    @field_validator("text")
    @classmethod
    def _is_text_or_a_chat(cls, text: str | None, info: ValidationInfo) -> str | None:
        if "messages" in info.data and (text is None) == (info.data["messages"] is None):
            raise ValueError("A sample needs `text` or `messages`" + ", not both" * (text is not None))
        return text

    @property
    def whole_text(self) -> str:
        """Of a chat, its transcript."""
        return self.text or Transcript.of(self.messages or ()).text


def locate(
    text: str,
    spans: Sequence[GivenSpan],
    field: FieldPath,
    messages: Sequence[NewMessage] | None = None,
    *,
    in_review: bool = False,
) -> Iterator[tuple[GivenSpan, int, int]]:
    """Each span of a sample with its offsets in `text`, once for every place that it names.

    With `messages`, `text` is their transcript. Only a reviewer sees that, and may give offsets in it.
    """
    count, unread = 0, _MOST_READINGS * max(len(text), 10_000)
    find = _Chat(messages, in_review).locate if messages else partial(_locate_in_text, text)
    for index, span in enumerate(spans):
        unread -= len(text) if span.start is None else 0
        for start, end in find(span, (*field, "spans", index)):
            check_span_count(count := count + 1, (*field, "spans"))
            if (unread := unread - (end - start)) < 0:
                detail = (
                    f"The spans search or cover the text more than {_MOST_READINGS:,} times. Give offsets"
                )
                raise _invalid(detail, (*field, "spans"))
            yield span, start, end


def check_span_count(count: int, field: FieldPath) -> None:
    if count > _MAX_SPANS:
        raise _invalid(f"The request's spans name more than {_MAX_SPANS:,} places", field)


class _Chat:
    def __init__(self, messages: Sequence[NewMessage], in_review: bool) -> None:
        self._messages, self._transcript, self._in_review = messages, Transcript.of(messages), in_review
        # No span's text holds a NUL, so none is found in a speaker's label or across two messages.
        lines, done = [], 0
        for message, own in zip(messages, self._transcript.contents, strict=True):
            lines.append(message.content.rjust(own.stop - done, "\0"))
            done = own.stop
        self._searched = "".join(lines)

    def locate(self, span: NewSpan, field: FieldPath) -> Iterator[tuple[int, int]]:
        if span.message is not None:
            if span.message >= len(self._messages):
                detail = f"The message is out of range: the last is number {len(self._messages) - 1}"
                raise _invalid(detail, (*field, "message"))
            shift = self._transcript.contents[span.message].start
            for start, end in _locate(self._messages[span.message].content, span, field):
                yield start + shift, end + shift
        elif span.start is None or span.end is None:
            yield from _locate(self._searched, span, field)
        elif self._in_review:
            _check_offsets(self._transcript.text, span.start, span.end, span.text, field)
            if not (parts := list(self._transcript.clip(span.start, span.end))):
                raise _invalid("The span holds only a speaker's label, and nothing of a message", field)
            yield from parts
        else:
            raise _invalid("In a chat, `start` and `end` need `message`, an index", (*field, "message"))


def _locate_in_text(text: str, span: NewSpan, field: FieldPath) -> Iterator[tuple[int, int]]:
    if span.message is not None:
        raise _invalid("`message` is only for a sample that has `messages`", (*field, "message"))
    return _locate(text, span, field)


def _locate(text: str, span: NewSpan, field: FieldPath) -> Iterator[tuple[int, int]]:
    if span.start is not None and span.end is not None:
        _check_offsets(text, span.start, span.end, span.text, field)
        yield span.start, span.end
    elif span.start is not None or span.end is not None or span.text is None:
        raise _invalid("A span needs both `start` and `end`, or `text` alone", field)
    elif (start := text.find(span.text)) < 0:
        raise _invalid("The span's text does not occur in the sample; the match is exact", (*field, "text"))
    else:
        while start >= 0:
            yield start, start + len(span.text)
            start = text.find(span.text, start + 1)


def _check_offsets(text: str, start: int, end: int, expected: str | None, field: FieldPath) -> None:
    if start >= end:
        raise _invalid("The span is empty: `end` must be greater than `start`", (*field, "end"))
    if end > len(text):
        detail = f"The span is out of range: the text has {len(text)} characters. {_UNITS}"
        raise _invalid(detail, (*field, "end"))
    if expected is not None and text[start:end] != expected:
        raise _invalid(f"The span's `text` is not what lies between `start` and `end`. {_UNITS}", field)
    if text[start:end].isspace():
        raise _invalid("The span holds only white space", field)


def _invalid(detail: str, field: FieldPath) -> InvalidInputError:
    return InvalidInputError("invalid_span", detail, field)
