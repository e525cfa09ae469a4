"""The rows of a file of people as requests. The route and the client file them alike."""

import hashlib
from collections.abc import Mapping, Sequence
from typing import Any

from pydantic import ValidationError

from forgetd.errors import ForgetdError, InvalidInputError
from forgetd.files.people import People, PersonRow
from forgetd.requests.schemas import ImportedRows, NewRequest, RefusedRow, RequestView

_UNDATED = "No column was read as the date received, so the deadlines count from today."


def request_of(row: PersonRow, options: Mapping[str, Any]) -> NewRequest:
    """A row's own values come before the options."""
    if row.fault:
        raise InvalidInputError("invalid_file", f"{row.place} {row.fault}")
    try:
        return NewRequest.model_validate({**options, **row.fields})
    except ValidationError as error:
        first = error.errors(include_input=False)[0]
        cause = first["msg"].removeprefix("Value error, ")
        raise InvalidInputError("invalid_file", f"{row.place}, `{first['loc'][0]}`: {cause}") from None


def key_of(row: PersonRow, idempotency_key: str) -> str:
    return hashlib.sha256(f"{idempotency_key}\0{row.key}".encode(errors="replace")).hexdigest()


def imported(
    people: People, options: Mapping[str, Any], answers: Sequence[RequestView | ForgetdError]
) -> ImportedRows:
    """If no row was taken, the first one's error is raised."""
    refused = [
        RefusedRow(place=row.place, code=answer.code, detail=_placed(row, answer.detail))
        for row, answer in zip(people.rows, answers, strict=True)
        if isinstance(answer, ForgetdError)
    ]
    items = [answer for answer in answers if isinstance(answer, RequestView)]
    if not items and isinstance(answers[0], ForgetdError):
        raise answers[0]
    is_dated = options.get("received_at") or any("received_at" in row.fields for row in people.rows)
    return ImportedRows(items=items, refused=refused, warnings=people.warnings + [_UNDATED] * (not is_dated))


def _placed(row: PersonRow, detail: str) -> str:
    return detail if detail.startswith(row.place) else f"{row.place}: {detail}"
