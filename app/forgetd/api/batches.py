"""Calls that wait for the database together share one trip to it.

A lone call is served at once. Those that arrive meanwhile form the next batch, so none is answered from
a query that began before it came: a revoked key stops at once, and no state is stale.
"""

import asyncio
import contextvars
from collections.abc import Callable, Sequence
from functools import partial
from typing import Generic, TypeVar

from starlette.concurrency import run_in_threadpool

from forgetd.keys.rules import authenticate
from forgetd.requests import queries
from forgetd.service import Service
from forgetd.workflows import submit

Asked = TypeVar("Asked")
Answer = TypeVar("Answer")
_LARGEST = 256


class Batched(Generic[Asked, Answer]):
    """`answer_all` runs on a thread. An exception among its answers is raised for that call alone."""

    def __init__(self, answer_all: Callable[[Sequence[Asked]], Sequence[Answer | Exception]]) -> None:
        self._answer_all = answer_all
        self._waiting: list[tuple[Asked, asyncio.Future[Answer]]] = []
        self._serving: asyncio.Task[None] | None = None

    async def ask(self, asked: Asked) -> Answer:
        answer: asyncio.Future[Answer] = asyncio.get_running_loop().create_future()
        self._waiting.append((asked, answer))
        if self._serving is None or self._serving.done():  # It works for many, so it logs as none of them.
            self._serving = asyncio.create_task(self._serve(), context=contextvars.Context())
        return await answer

    async def _serve(self) -> None:
        while batch := self._waiting[:_LARGEST]:
            del self._waiting[:_LARGEST]
            try:
                answers = await run_in_threadpool(self._answer_all, [asked for asked, _ in batch])
            except Exception as error:
                answers = [error] * len(batch)
            for (_, waiting), answer in zip(batch, answers, strict=True):
                if waiting.cancelled():
                    continue
                if isinstance(answer, Exception):
                    waiting.set_exception(answer)
                else:
                    waiting.set_result(answer)


class Batches:
    """What a busy service does most."""

    def __init__(self, service: Service) -> None:
        self.callers = Batched(partial(authenticate, service))
        self.requests = Batched(partial(queries.get_requests, service))
        self.submissions = Batched(partial(submit.accept, service))
        self.wake_ups = Batched(partial(_wake, service))


def _wake(service: Service, models: Sequence[str]) -> list[None]:
    for model in set(models):
        service.wake_a_worker(model)
    return [None] * len(models)
