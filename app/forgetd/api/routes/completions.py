"""OpenAI's calls. A completion is passed to an inference process, and its answer back as it comes."""

import asyncio
import random
import ssl
import time
from collections.abc import AsyncIterator
from functools import cache

import anyio
import httpx
from fastapi import APIRouter, Request, Response
from fastapi.responses import StreamingResponse
from starlette.concurrency import run_in_threadpool

from forgetd.api.dependencies import INFER, Prompter, TheService, check_model
from forgetd.api.problems import documented
from forgetd.api.waiting import on_a_thread, unless_disconnected, wait_until
from forgetd.completions import servers
from forgetd.completions.schemas import ChatCompletion, Completion, Generation, HostedModel, HostedModels
from forgetd.errors import UnavailableError
from forgetd.models.rules import get_model
from forgetd.models.schemas import ModelStatus
from forgetd.service import Service

router = APIRouter(
    prefix="/openai/v1", tags=["OpenAI-compatible"], dependencies=[INFER], responses=documented(404)
)
_ANSWERS = {200: {"content": {"text/event-stream": {}}}, **documented(409, 413, 415)}
_PREPARING_SECONDS = 600
_STARTING_SECONDS = {"embedded": 60, "apart": 10}
_PASSED_ON = (
    "Content-Type",
    "Cache-Control",
    "X-Accel-Buffering",
    servers.VERSION_HEADER,
    servers.MODEL_HEADER,
)


@router.get("/models")
def list_hosted_models(service: TheService, caller: Prompter) -> HostedModels:
    return servers.list_hosted(service, caller.models)


@router.get("/models/{name}")
def get_hosted_model(service: TheService, name: str) -> HostedModel:
    return servers.get_hosted(service, name)


@router.post("/completions", responses=_ANSWERS)
async def complete(service: TheService, caller: Prompter, call: Request, asked: Completion) -> Response:
    """From the version that is served when the call arrives, or a later one. It waits while that loads."""
    check_model(caller, asked.model)
    return await forward(service, call, f"{router.prefix}/completions", asked)


@router.post("/chat/completions", responses=_ANSWERS)
async def chat(service: TheService, caller: Prompter, call: Request, asked: ChatCompletion) -> Response:
    """A model without a chat template is given the messages as a plain transcript."""
    check_model(caller, asked.model)
    return await forward(service, call, f"{router.prefix}/chat/completions", asked)


def new_client() -> httpx.AsyncClient:
    # Loading a model can take minutes, so only connecting has a time limit.
    limits = httpx.Limits(max_connections=None, max_keepalive_connections=0)
    timeout = httpx.Timeout(None, connect=3)
    return httpx.AsyncClient(timeout=timeout, limits=limits, verify=_authorities(), trust_env=False)


@cache
def _authorities() -> ssl.SSLContext:
    """Reading the certificates takes as long as the rest of making an app."""
    return httpx.create_ssl_context(trust_env=False)


async def forward(service: Service, call: Request, path: str, asked: Generation) -> Response:
    read = on_a_thread(get_model, service, asked.model)
    model = await wait_until(call, _PREPARING_SECONDS, read, lambda own: own.status != ModelStatus.PREPARING)
    if model.succeeds:
        await run_in_threadpool(servers.check_may_prompt, service, model.name, call.state.caller)
    answer = await unless_disconnected(call, _send(service, call, path, await call.body()))

    async def body() -> AsyncIterator[bytes]:
        try:
            async for chunk in answer.aiter_bytes():
                yield chunk
        finally:
            with anyio.CancelScope(shield=True):  # Hanging up is what stops the generation.
                await answer.aclose()

    headers = {name: answer.headers[name] for name in _PASSED_ON if name in answer.headers}
    return StreamingResponse(body(), answer.status_code, headers)


async def _send(service: Service, call: Request, path: str, content: bytes) -> httpx.Response:
    headers = {"Content-Type": "application/json", servers.TOKEN_HEADER: servers.token(service)}
    headers["X-Request-ID"] = call.state.call_id
    if (unfiltered := call.headers.get(servers.UNFILTERED_HEADER, "")).isalnum() and unfiltered.isascii():
        headers[servers.UNFILTERED_HEADER] = unfiltered
    http: httpx.AsyncClient = call.app.state.inference
    deadline = time.monotonic() + _STARTING_SECONDS["apart" if service.broker else "embedded"]
    was_cut_off = False
    while time.monotonic() < deadline:
        urls = await run_in_threadpool(servers.alive, service)
        for url in random.sample(urls, len(urls)):
            try:
                passed_on = http.build_request("POST", url + path, headers=headers, content=content)
                return await http.send(passed_on, stream=True)
            except (httpx.ConnectError, httpx.ConnectTimeout):
                continue
            except httpx.TransportError:
                if was_cut_off:  # The call itself may be what kills them.
                    raise UnavailableError("inference_failed", "The inference process died twice") from None
                was_cut_off = True
        await asyncio.sleep(0.2)
    raise UnavailableError("inference_unavailable", "No inference process answers. Start `forgetd inference`")
