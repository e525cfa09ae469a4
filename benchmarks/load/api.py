"""The API on Postgres, with 64 clients and up to 100,000 stored requests. No worker takes any."""

import json
import random
import socket
import subprocess
import sys
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import httpx
import psutil
from sqlalchemy import text

from benchmarks.load.clients import Tally, message, swarm
from benchmarks.speed.stack import timed
from forgetd.database.connection import Database
from forgetd.settings import Settings
from forgetd.workflows import attempts
from tests.support import crowd
from tests.support.deployment import Deployment, finish, kill_tree, register
from tests.support.servers import eventually, free_port, running_postgres, running_redis

REQUESTS = "/v1/forget-requests"
LISTS = ("", "?model=bot", "?status=queued", "?status=failed", "?external_id=DSR-7", "?overdue=true")
_ROUNDS, _CALLS, _WAITING = 5, 3000, 900


def measure(folder: Path, source: Path) -> dict[str, Any]:
    with ExitStack() as opened:
        url = opened.enter_context(running_postgres("--fsync=on")).new_database()
        settings = {"database_url": url, "broker_url": opened.enter_context(running_redis())}
        stack = opened.enter_context(Deployment(folder, model_roots=source.parent, **settings))
        api, worker = psutil.Process(stack.serve().pid), stack.start("worker")
        assert finish(stack.http, register(stack.http, source))["status"] == "ready"
        kill_tree(worker)
        own = Settings.model_validate({"database_url": url})
        database = opened.enter_context(closing(Database(own)))
        statuses, locations, megabytes = Counter[int](), list[str](), dict[str, float]()

        def call(
            make: Callable[[int], bytes], calls: int, port: int = stack.port, clients: int = 64
        ) -> Tally:
            tally = swarm(port, make, calls, clients)
            statuses.update(tally.statuses)
            locations.extend(tally.locations)
            return tally

        def poll(_number: int) -> bytes:
            return message(random.choice(locations))

        seconds = {}
        for stored in (10_000, 100_000):
            call(partial(_submission, len(locations)), stored - len(locations))
            call(poll, _CALLS)
            with database.write() as session:
                session.execute(text("ANALYZE"))  # Autovacuum would, within a minute.
            seconds[stored] = _lists(stack.http) | {
                "claim": median(_claim(database, own) for _ in range(300))
            }
            megabytes[f"{stored:,} stored"] = api.memory_info().rss / 1e6

        bare = subprocess.Popen([sys.executable, "-m", "benchmarks.load.bare", url, str(port := free_port())])
        opened.callback(kill_tree, bare)
        eventually(lambda: httpx.get(f"http://127.0.0.1:{port}/"), ignoring=httpx.TransportError)
        rates: dict[str, list[list[float]]] = {"submit": [], "poll": []}
        for _ in range(_ROUNDS):  # In turns, so that both meet the same state of the machine.
            for name, make in (("submit", partial(_submission, len(locations))), ("poll", poll)):
                rates[name].append([_CALLS / call(make, _CALLS, at).seconds for at in (stack.port, port)])

        alone = median(call(poll, 500, clients=1).latencies), _CALLS / call(poll, _CALLS).seconds
        for location in locations[:_WAITING]:
            waiting = opened.enter_context(socket.create_connection(("127.0.0.1", stack.port)))
            waiting.sendall(message(f"{location}?wait=3600"))
        call(poll, _CALLS)
        beside = median(call(poll, 500, clients=1).latencies), _CALLS / call(poll, _CALLS).seconds
        megabytes[f"with {_WAITING} waiting calls"] = api.memory_info().rss / 1e6
        return {
            "answers by status": statuses,
            "calls a second: forgetd, bare, their ratio": {
                name: [*map(median, zip(*own, strict=True)), median(ours / theirs for ours, theirs in own)]
                for name, own in rates.items()
            },
            "milliseconds at 10,000 and at 100,000": {
                name: [1000 * own[name] for own in seconds.values()] for name in seconds[10_000]
            },
            f"beside {_WAITING} waiting calls, as a multiple of without": {
                "a lone poll's latency": beside[0] / alone[0],
                "polls a second": beside[1] / alone[1],
            },
            "API megabytes": megabytes,
        }


def _submission(first: int, number: int) -> bytes:
    """Every other pair is of `seul`, which takes a job each, so the job table grows too."""
    body = {"model": "bot", "samples": [crowd.sample()], "external_id": f"DSR-{first + number}"}
    return message(REQUESTS, json.dumps(body | ({"method": "seul"} if number % 4 < 2 else {})).encode())


def _lists(http: httpx.Client) -> dict[str, float]:
    def seconds(path: str, times: int) -> float:
        return median(timed(lambda: http.get(path).raise_for_status())[0] for _ in range(times))

    paths = [*(REQUESTS + query for query in LISTS), "/v1/jobs", "/v1/jobs?status=running"]
    return {path: seconds(path, 200) for path in paths} | {"/metrics": seconds("/metrics", 10)}


def _claim(database: Database, settings: Settings) -> float:
    with database.write() as session:
        seconds, held = timed(lambda: attempts.claim(session, "benchmark", settings))
        assert held
        attempts.hand_back(session, "benchmark")
    return seconds
