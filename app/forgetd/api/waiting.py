"""`?wait=SECONDS`. A waiting call holds neither a thread nor a database connection."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Coroutine
from functools import partial
from typing import Annotated, Any, TypeVar

from fastapi import Query, Request
from starlette.concurrency import run_in_threadpool

from forgetd.errors import InvalidInputError

Thing = TypeVar("Thing")
Wait = Annotated[
    float, Query(ge=0, le=3600, description="Hold the call up to this many seconds, while work is going on.")
]
_QUICKEST, _SLOWEST = 0.02, 0.25  # seconds between looks
_LATENESS = 0.03  # as a share of the time waited so far
_LOOKS_A_SECOND = 200  # by all waiting calls together, so that they cannot crowd out the others


async def wait_until(
    call: Request, seconds: float, read: Callable[[], Awaitable[Thing]], has_ended: Callable[[Thing], bool]
) -> Thing:
    """The thing once it has ended, or as it stands when time runs out or the server stops."""
    started, state = time.monotonic(), call.app.state
    while True:
        thing = await read()
        left = seconds - (waited := time.monotonic() - started)
        if has_ended(thing) or left <= 0 or state.stopping or await call.is_disconnected():
            return thing
        state.waiting += 1
        try:
            pause = max(min(_LATENESS * waited, _SLOWEST), _QUICKEST, state.waiting / _LOOKS_A_SECOND)
            await asyncio.sleep(min(pause, left))
        finally:
            state.waiting -= 1


def on_a_thread(read: Callable[..., Thing], *arguments: object) -> Callable[[], Awaitable[Thing]]:
    return partial(run_in_threadpool, read, *arguments)


async def unless_disconnected(call: Request, work: Coroutine[Any, Any, Thing]) -> Thing:
    """Cancel the work if the caller hangs up. The call's body must have been read."""
    working, listening = asyncio.ensure_future(work), asyncio.ensure_future(call.receive())
    try:
        await asyncio.wait([working, listening], return_when=asyncio.FIRST_COMPLETED)
        if working.done():
            return working.result()
        raise InvalidInputError("disconnected", "The caller hung up")
    finally:
        working.cancel()
        listening.cancel()
