"""The two routes that the API passes on. Calls take turns on the model, a token at a time."""

import hmac
from collections.abc import AsyncIterator
from contextlib import ExitStack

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


def create_app(service: Service, hosting: Hosting) -> FastAPI:
    app = FastAPI(openapi_url=None)
    problems.add_handlers(app)
    app.add_middleware(AccessLog)
    # One thread at a time: a tokenizer's options are shared, and torch already uses every core.
    turn, places = anyio.CapacityLimiter(1), anyio.Semaphore(service.settings.inference_calls)

    async def from_the_api(call: Request) -> None:
        sent = call.headers.get(servers.TOKEN_HEADER, "")
        if not hmac.compare_digest(sent.encode(), servers.token(service).encode()):
            raise ForbiddenError("not_the_api", "Call the API, which passes completions on to this process")

    async def pieces_of(run: Run) -> AsyncIterator[Piece]:
        while piece := await run_sync(next, run.pieces, None, limiter=turn):
            yield piece

    async def answer(call: Request, asked: Completion | ChatCompletion) -> Response:
        with ExitStack() as held:
            await places.acquire()  # The head is read after this wait, so a call that waited gets the latest.
            held.callback(places.release)
            hosted = await run_sync(hosting.current, asked.model)
            run = await run_sync(_start, hosted, asked, limiter=turn)
            shaped = Answer(asked, f"v{hosted.version}-{hosted.digest[:12]}", run.prompt_tokens)
            headers = {servers.VERSION_HEADER: str(hosted.version)}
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


def _start(hosted: Hosted, asked: Completion | ChatCompletion) -> Run:
    from forgetd_worker.inference.generation import start  # Only now is torch loaded.

    return start(hosted.model, asked, hosted.system_prompt)
