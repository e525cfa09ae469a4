"""forgetd's own processes: tokens a second for several callers, and what a worker takes."""

import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median

import httpx
import psutil

from forgetd_worker.demo.teaching import PEOPLE

_TOKENS, _ROUNDS, _IDLE_SECONDS = 64, 3, 30


def tokens_a_second(http: httpx.Client, callers: int) -> list[float]:
    """For one caller, and for that many. They are medians of alternating rounds."""

    def call(at: int) -> int:
        prompt = " ".join(PEOPLE[at % len(PEOPLE)].prompt.split()[: 3 + at])
        body = {
            "model": "bot",
            "prompt": prompt,
            "max_tokens": _TOKENS,
            "logit_bias": {"2": -100},
            "temperature": 0,
        }
        return int(
            http.post("/openai/v1/completions", json=body)
            .raise_for_status()
            .json()["usage"]["completion_tokens"]
        )

    def rate(count: int) -> float:
        started = time.perf_counter()
        with ThreadPoolExecutor(count) as pool:
            return sum(pool.map(call, range(count))) / (time.perf_counter() - started)

    call(0)  # It loads the model.
    return [median(own) for own in zip(*([rate(1), rate(callers)] for _ in range(_ROUNDS)), strict=True)]


def peak_bytes(worker: psutil.Process) -> int:
    lines = Path(f"/proc/{worker.pid}/status").read_text().splitlines()
    return next(1024 * int(line.split()[1]) for line in lines if line.startswith("VmHWM"))


def idle_share(worker: psutil.Process) -> float:
    """Of one core."""
    return worker.cpu_percent(_IDLE_SECONDS) / 100
