"""What is refused before any route sees it."""

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from forgetd.api.problems import RefusedBody, problem
from forgetd.errors import InvalidInputError
from forgetd.fields import check_json_size

SMALL_BYTES = 16_384  # Work on more than this leaves the event loop.


class Limits:
    """Starlette has a body limit too, but it answers in plain text."""

    def __init__(self, app: ASGIApp, max_body_bytes: int) -> None:
        self._app, self._limit = app, max_body_bytes

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        if "\0" in scope["path"] or b"%00" in scope["query_string"]:  # Postgres cannot even compare one.
            return await problem(400, "invalid_input", "The URL holds a NUL character")(scope, receive, send)

        async def receive_whole() -> Message:
            headers, body = Headers(scope=scope), bytearray()
            while max(int(headers.get("content-length", 0)), len(body)) <= self._limit:
                if (message := await receive())["type"] != "http.request":
                    return message
                body += message.get("body", b"")
                if not message.get("more_body") and len(body) <= self._limit:
                    return {"type": "http.request", "body": await _checked(bytes(body), headers)}
            detail = f"The body is larger than FORGETD_MAX_BODY_BYTES ({self._limit:,})"
            raise RefusedBody(413, "body_too_large", detail)

        return await self._app(scope, receive_whole, send)


async def _checked(body: bytes, headers: Headers) -> bytes:
    if headers.get("content-type", "").partition(";")[0].strip().lower().endswith("json"):
        try:
            if len(body) <= SMALL_BYTES:
                check_json_size(body)
            else:
                await run_in_threadpool(check_json_size, body)
        except InvalidInputError as error:
            status = 413 if error.code == "too_many_values" else 400
            raise RefusedBody(status, error.code, error.detail) from None
    return body
