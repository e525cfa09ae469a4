"""What is refused before any route sees it."""

import asyncio
import ctypes
import gc
from contextlib import AsyncExitStack

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from forgetd.api.problems import RefusedBody, problem
from forgetd.errors import InvalidInputError
from forgetd.fields import check_json_size

SMALL_BYTES = 16_384  # Work on more than this leaves the event loop.
LARGE_BYTES = 2**21  # A body takes about ten times its size to handle, so larger ones go one at a time.
STALL_SECONDS = 30.0


class Limits:
    """Starlette has a body limit too, but it answers in plain text."""

    def __init__(self, app: ASGIApp, max_body_bytes: int) -> None:
        self._app, self._limit, self._turn = app, max_body_bytes, asyncio.Lock()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        if "\0" in scope["path"] or b"%00" in scope["query_string"]:  # Postgres cannot even compare one.
            return await problem(400, "invalid_input", "The URL holds a NUL character")(scope, receive, send)
        is_read = False

        async def receive_whole() -> Message:
            nonlocal is_read
            if is_read:  # Whoever asks again is waiting for the caller to hang up.
                return await receive()
            is_read = True
            return await self._read(Headers(scope=scope), receive, afterwards)

        async with AsyncExitStack() as afterwards:
            return await self._app(scope, receive_whole, send)

    async def _read(self, headers: Headers, receive: Receive, afterwards: AsyncExitStack) -> Message:
        body = bytearray()
        while max(int(headers.get("content-length", 0)), len(body)) <= self._limit:
            if (message := await _next_part(receive))["type"] != "http.request":
                return message
            before = len(body)
            body += message.get("body", b"")
            if before <= LARGE_BYTES < len(body):
                await afterwards.enter_async_context(self._turn)
                afterwards.push_async_callback(run_in_threadpool, _give_memory_back)
            if not message.get("more_body") and len(body) <= self._limit:
                return {"type": "http.request", "body": await _checked(bytes(body), headers)}
        detail = f"The body is larger than FORGETD_MAX_BODY_BYTES ({self._limit:,})"
        raise RefusedBody(413, "body_too_large", detail)


async def _next_part(receive: Receive) -> Message:
    try:
        async with asyncio.timeout(STALL_SECONDS):
            return await receive()
    except TimeoutError:
        raise RefusedBody(408, "body_stalled", f"No more of the body came for {STALL_SECONDS:g} s") from None


def _give_memory_back() -> None:
    gc.collect()  # A refusal's traceback holds the body in a cycle.
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):  # glibc keeps what is freed.
        trim(0)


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
