"""Errors as RFC 9457 problem documents. They name the field and the cause, and never quote the input."""

from collections.abc import Mapping, Sequence
from difflib import get_close_matches
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException
from starlette.types import Receive, Scope, Send

from forgetd import errors
from forgetd.fields import Input

MEDIA_TYPE = "application/problem+json"
_STATUSES = {
    errors.InvalidInputError: 422,
    errors.VerificationError: 422,
    errors.ForbiddenError: 403,
    errors.NotFoundError: 404,
    errors.ConflictError: 409,
    errors.GoneError: 410,
    errors.JobError: 409,  # Stored text that is damaged.
    errors.BusyError: 429,
    errors.UnavailableError: 503,
}
_MAX_FAULTS = 20


class Fault(BaseModel):
    field: str = Field(examples=["samples[0].spans[1].end"])
    pointer: str | None = Field(
        description="The field as a JSON pointer, if it is in the body.", examples=["/samples/0/spans/1/end"]
    )
    detail: str = Field(examples=["The span is out of range: the text has 27 characters."])


class Problem(BaseModel):
    type: str = "about:blank"
    title: str = Field(examples=["Unprocessable Entity"])
    status: int = Field(examples=[422])
    code: str = Field(description="Stable; branch on this.", examples=["invalid_span"])
    detail: str
    errors: list[Fault] = []


class RefusedBody(HTTPException):
    """FastAPI lets no other exception out while it reads a body."""

    def __init__(self, status: int, code: str, detail: str) -> None:
        super().__init__(status, detail)
        self.code = code


class _ProblemResponse(JSONResponse):
    """OpenAI's clients expect 400 for bad input, and look for the cause under `error`."""

    def __init__(self, body: Problem, headers: Mapping[str, str] | None) -> None:
        super().__init__(body.model_dump(), body.status, headers, MEDIA_TYPE)
        self._problem, self._given_headers = body, headers

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if not scope["path"].removeprefix(scope["root_path"]).startswith("/openai/"):
            return await super().__call__(scope, receive, send)
        own, status = self._problem, HTTPStatus(400 if self.status_code == 422 else self.status_code)
        error = {
            "message": own.detail,
            "type": "server_error" if status >= 500 else "invalid_request_error",
            "param": own.errors[0].field if own.errors else None,
            "code": own.code,
        }
        body = own.model_dump() | {"status": status.value, "title": status.phrase, "error": error}
        return await JSONResponse(body, status.value, self._given_headers, MEDIA_TYPE)(scope, receive, send)


def problem(
    status: int,
    code: str,
    detail: str,
    faults: Sequence[Fault] = (),
    headers: Mapping[str, str] | None = None,
) -> JSONResponse:
    title = HTTPStatus(status).phrase
    body = Problem(title=title, status=status, code=code, detail=detail, errors=list(faults))
    return _ProblemResponse(body, headers)


def documented(*statuses: int) -> dict[int | str, dict[str, Any]]:
    """The `responses` of a route, for the OpenAPI document."""
    content = {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}}
    statuses += (408,) if 413 in statuses else ()  # Either can befall any body.
    return {status: {"description": HTTPStatus(status).phrase, "content": content} for status in statuses}


def problem_of(error: errors.ForgetdError) -> JSONResponse:
    faults = [_fault(error.field, error.detail)] if error.field else []
    headers = {"Retry-After": str(error.retry_after)} if isinstance(error, errors.BusyError) else None
    return problem(_STATUSES[type(error)], error.code, _summary(faults) or error.detail, faults, headers)


def add_handlers(app: FastAPI) -> None:
    async def on_rule(_request: Request, error: errors.ForgetdError) -> JSONResponse:
        return problem_of(error)

    for kind in _STATUSES:
        app.exception_handler(kind)(on_rule)

    @app.exception_handler(RequestValidationError)
    async def on_invalid(request: Request, error: RequestValidationError) -> JSONResponse:
        if isinstance(error.body, bytes) and error.body:
            return problem(415, "not_json", "Send the body with `Content-Type: application/json`")
        first = error.errors()[0]
        if first["type"] == "json_invalid":
            return problem(400, "invalid_json", f"The body is not valid JSON at character {first['loc'][-1]}")
        faults = [_from_pydantic(fault) for fault in error.errors()[:_MAX_FAULTS]]
        return problem(422, "invalid_input", _summary(faults), faults)

    @app.exception_handler(HTTPException)
    async def on_http(_request: Request, error: HTTPException) -> JSONResponse:
        code = error.code if isinstance(error, RefusedBody) else HTTPStatus(error.status_code).name.lower()
        return problem(error.status_code, code, error.detail, headers=error.headers)


def _from_pydantic(fault: Mapping[str, Any]) -> Fault:
    place, *path = fault["loc"]
    detail = fault["msg"].removeprefix("Value error, ")
    if fault["type"] == "extra_forbidden":  # The key is the caller's own text, so it is not repeated.
        shapes = Input.__subclasses__()
        for shape in shapes:
            shapes += shape.__subclasses__()
        known = {name for shape in shapes for name in shape.model_fields}
        key = str(path.pop())
        detail = "This object has an unknown field" if place == "body" else "It has an unknown option"
        for guess in get_close_matches(key[:100], known, n=1, cutoff=0.75):
            detail += f"; `{guess}` belongs elsewhere" if guess == key else f"; did you mean `{guess}`?"
    return _fault(path, detail, place)


def _fault(path: errors.FieldPath, detail: str, place: str = "body") -> Fault:
    field = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in path).lstrip(".")
    pointer = "".join(f"/{part}" for part in path) if place == "body" else None
    return Fault(field=field or place, pointer=pointer, detail=detail)


def _summary(faults: Sequence[Fault]) -> str:
    return "; ".join(f"{fault.field}: {fault.detail}" for fault in faults)
