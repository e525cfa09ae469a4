"""A service whose data outlasts it, for the benchmarks that resume."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import httpx

from tests.support.deployment import Deployment, finish, register


@contextmanager
def serving(folder: Path, model: Path, **settings: object) -> Iterator[httpx.Client]:
    """With the model registered as `bot`, unless an earlier run has done that. It is killed at the end."""
    folder.mkdir(parents=True, exist_ok=True)
    with Deployment(folder, model_roots=model, **settings) as stack:
        stack.serve()
        if (http := stack.http).get("/v1/models/bot").is_error:
            register(http, model)
        finish(http, "/v1/models/bot")
        yield http
