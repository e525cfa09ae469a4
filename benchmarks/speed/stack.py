"""The whole service on Postgres, Redis and Celery, and timing calls to it."""

import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import httpx

from tests.support.deployment import Deployment, finish, register, submit
from tests.support.servers import running_postgres, running_redis

Value = TypeVar("Value")


def timed(work: Callable[[], Value]) -> tuple[float, Value]:
    started, value = time.perf_counter(), work()
    return time.perf_counter() - started, value


@contextmanager
def serving(source: str | Path) -> Iterator[Deployment]:
    """With one worker, and `source` ready as the model `bot`."""
    roots = source.parent if isinstance(source, Path) else None
    with tempfile.TemporaryDirectory() as folder, running_postgres() as postgres, running_redis() as redis:
        settings = {"database_url": postgres.new_database(), "broker_url": redis, "model_roots": roots}
        with Deployment(folder, **settings) as stack:
            stack.serve()
            stack.start("worker")
            if error := finish(stack.http, register(stack.http, source))["error"]:
                raise SystemExit(error["detail"])
            yield stack


def report_on(http: httpx.Client, *samples: object, **fields: object) -> dict[str, Any]:
    finish(http, location := submit(http, *samples, method=None, **fields))
    report: dict[str, Any] = http.get(f"{location}/report").json()
    return report
