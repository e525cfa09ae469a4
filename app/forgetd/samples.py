"""A sample and its spans as callers send them, in a request, a review or a file."""

from collections.abc import Iterator, Sequence
from typing import Annotated, Any, TypeVar

from pydantic import Field

from forgetd.errors import FieldPath, InvalidInputError
from forgetd.fields import Input, Text

MOST_SAMPLES = 10_000
Offset = Annotated[int, Field(strict=True, ge=0)]
GivenSpan = TypeVar("GivenSpan", bound="NewSpan")
_MAX_SPANS = 100_000
_MOST_READINGS = 1000  # of a long text, so that finding its spans takes linear time
_UNITS = "Offsets count Unicode code points, not bytes or UTF-16 units, and `end` is exclusive"


class NewSpan(Input):
    """`start` and `end` in Unicode code points, end exclusive; or `text`, for every occurrence."""

    start: Offset | None = None
    end: Offset | None = None
    text: Text | None = None
    # A label, not free text: it is copied into the report.
    entity_type: str | None = Field(default=None, pattern=r"^[A-Za-z][A-Za-z0-9_-]{0,63}$")
    score: float | None = Field(default=None, allow_inf_nan=False)
    analysis_explanation: Any = Field(default=None, exclude=True, description="From Presidio; ignored.")
    recognition_metadata: Any = Field(default=None, exclude=True, description="From Presidio; ignored.")


class NewSample(Input):
    text: Text
    spans: list[NewSpan] | None = Field(
        default=None,
        max_length=10_000,
        fail_fast=True,
        description="What to forget. If left out, the text is annotated.",
    )


def locate(text: str, spans: Sequence[GivenSpan], field: FieldPath) -> Iterator[tuple[GivenSpan, int, int]]:
    """Each span of a sample with its offsets, once for every place that it names."""
    count, unread = 0, _MOST_READINGS * max(len(text), 10_000)
    for index, span in enumerate(spans):
        unread -= len(text) if span.start is None else 0
        for start, end in _locate(text, span, (*field, "spans", index)):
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
