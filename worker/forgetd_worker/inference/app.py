"""The two routes that the API passes on. Calls take turns, a token at a time, and share their passes."""

import hmac
from collections.abc import AsyncIterator
from contextlib import ExitStack
from functools import cache
from typing import TYPE_CHECKING

import anyio
from anyio.to_thread import run_sync
from fastapi import Depends, FastAPI, Request, Response
from fastapi.responses import JSONResponse, StreamingResponse
from starlette.types import Receive, Scope, Send

from forgetd.api import problems
from forgetd.api.answering import AccessLog
from forgetd.api.waiting import unless_disconnected
from forgetd.completions import servers
from forgetd.completions.schemas import ChatCompletion, Completion
from forgetd.errors import ForbiddenError
from forgetd.service import Service
from forgetd_worker.inference.answers import Answer, Piece, Run
from forgetd_worker.inference.hosting import Hosted, Hosting

if TYPE_CHECKING:
    from forgetd_worker.inference.filtering import OutputFilter
    from forgetd_worker.inference.open_requests import OpenRequests


def create_app(service: Service, hosting: Hosting) -> FastAPI:
    app = FastAPI(openapi_url=None)
    problems.add_handlers(app)
    app.add_middleware(AccessLog)
    # One thread at a time: a tokenizer's options are shared, and torch already uses every core.
    turn, places = anyio.CapacityLimiter(1), anyio.Semaphore(service.settings.inference_calls)

    async def from_the_api(call: Request) -> None:
        if not _bears(call, servers.TOKEN_HEADER, servers.token(service)):
            raise ForbiddenError("not_the_api", "Call the API, which passes completions on to this process")

    @cache
    def open_requests() -> "OpenRequests":
        from forgetd_worker.inference.open_requests import OpenRequests  # It needs torch too.

        return OpenRequests(service)

    def filter_for(call: Request, models: set[str]) -> "OutputFilter | None":
        is_verifying = _bears(call, servers.UNFILTERED_HEADER, servers.unfiltered_token(service))
        return (
            open_requests().filter_for(models)
            if service.settings.output_filter and not is_verifying
            else None
        )

    def current(call: Request, name: str) -> "tuple[Hosted, OutputFilter | None]":
        """A request that completes meanwhile leaves the filter, so it must be in the weights."""
        while True:
            earlier = hosting.current(name)
            output_filter = filter_for(call, {name, earlier.owner})
            if not service.settings.output_filter or hosting.is_served(name, earlier):
                return earlier, output_filter

    async def pieces_of(run: Run) -> AsyncIterator[Piece]:
        while piece := await run_sync(next, run.pieces, None, limiter=turn):
            yield piece

    async def answer(call: Request, asked: Completion | ChatCompletion) -> Response:
        with ExitStack() as held:
            await places.acquire()  # The head is read after this wait, so a call that waited gets the latest.
            held.callback(places.release)
            hosted, output_filter = await run_sync(current, call, asked.model)
            run = await run_sync(_start, hosted, asked, output_filter, limiter=turn)
            shaped = Answer(asked, f"v{hosted.version}-{hosted.digest[:12]}", run.prompt_tokens)
            headers = {servers.VERSION_HEADER: str(hosted.version), servers.MODEL_HEADER: hosted.owner}
            if asked.stream:
                return _Events(shaped.events(pieces_of(run)), headers, held.pop_all())
            whole = await unless_disconnected(call, shaped.whole(pieces_of(run)))
            return JSONResponse(whole, headers=headers)

    @app.get("/healthz")
    async def check_alive() -> dict[str, str]:
        return {"status": "ok"}

    @app.post("/openai/v1/completions", dependencies=[Depends(from_the_api)])
    async def complete(call: Request, asked: Completion) -> Response:
        return await answer(call, asked)

    @app.post("/openai/v1/chat/completions", dependencies=[Depends(from_the_api)])
    async def chat(call: Request, asked: ChatCompletion) -> Response:
        return await answer(call, asked)

    return app


class _Events(StreamingResponse):
    """It gives up what the call holds however the stream ends."""

    def __init__(self, events: AsyncIterator[str], headers: dict[str, str], held: ExitStack) -> None:
        unbuffered = headers | {"X-Accel-Buffering": "no"}
        super().__init__(events, headers=unbuffered, media_type="text/event-stream")
        self._held = held

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        with self._held:
            await super().__call__(scope, receive, send)


def _bears(call: Request, header: str, token: str) -> bool:
    return hmac.compare_digest(call.headers.get(header, "").encode(), token.encode())


def _start(hosted: Hosted, asked: Completion | ChatCompletion, output_filter: "OutputFilter | None") -> Run:
    from forgetd_worker.inference.generation import start  # Only now is torch loaded.

    return start(hosted.model, asked, hosted.system_prompt, output_filter)
