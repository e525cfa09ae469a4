"""A worker's memory over 200 jobs of every kind, with the default annotation models."""

from collections import Counter
from functools import partial
from pathlib import Path
from typing import Any

import httpx
import psutil

from benchmarks.speed.stack import serving
from tests.support import crowd, tiny
from tests.support.deployment import finish, register, submit


def measure(_folder: Path, source: Path) -> dict[str, Any]:
    with serving(source) as stack:
        http, names, megabytes, endings = stack.http, list(crowd.PEOPLE), {}, list[str]()
        for turn in range(20):  # Ten jobs each: a registration, and three of each of the rest.
            model = f"bot-{turn}"
            endings.append(finish(http, register(http, source, model))["status"])
            for index in range(3):
                name, prose = (
                    names[(turn + index) % 8],
                    " ".join(tiny.general_texts(1 + turn % 4, turn + index)),
                )
                raw = f"{prose} Please ring {name} on {crowd.PEOPLE[name]}."
                for send in (
                    partial(submit, http, crowd.sample(name), model=model, method=None),
                    partial(submit, http, raw, model=model, dry_run=True),
                    partial(_preview, http, raw),
                ):
                    ended = finish(http, send())
                    endings.append(ended.get("outcome") or ended["status"])
            megabytes[len(endings)] = _pool_process().memory_info().rss / 1e6
        return {"jobs by their ending": Counter(endings), "worker megabytes after so many jobs": megabytes}


def _preview(http: httpx.Client, text: str) -> str:
    return http.post("/v1/annotations", json={"text": text}).headers["Location"]


def _pool_process() -> psutil.Process:
    return max(psutil.Process().children(recursive=True), key=lambda one: one.memory_info().rss)
