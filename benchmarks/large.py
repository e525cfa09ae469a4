"""The largest ordinary requests, from POST to the PDF report, on real processes and a tiny model.

python -m benchmarks.large

Each finished request is a JSON file in `--out`, and is not sent again.
"""

import argparse
import random
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from faker import Faker

from benchmarks.results import markdown, once
from forgetd_worker.weights.language_model import silence_libraries
from tests.support import crowd, tiny
from tests.support.deployment import child_running, finish, register, submit, tiny_deployment

SUBJECT, _PAGE = "Mira Vale", 3000  # characters


def _records(count: int) -> list[tuple[str, str]]:
    """Each with its number: the subject's, which the model knows, then those of strangers."""
    faker, draws = Faker("en_US"), random.Random(0)
    faker.seed_instance(0)
    numbers = [f"{draws.randrange(200, 1000)}-{draws.randrange(10_000):04}" for _ in range(count - 1)]
    strangers = [(f"Please ring {faker.name()} on {one} before noon today.", one) for one in numbers]
    return [(tiny.record(SUBJECT), tiny.PEOPLE[SUBJECT]), *strangers]


def _messages(count: int) -> list[tuple[str, str]]:
    """The subject's record, after a sentence of other things."""
    openings = (text.partition(".")[0] for text in tiny.general_texts(count, seed=3))
    return [(f"{one}. {tiny.record(SUBJECT)}", tiny.PEOPLE[SUBJECT]) for one in openings]


def _marked(pairs: list[tuple[str, str]]) -> list[object]:
    return [{"text": text, "spans": [{"text": number}]} for text, number in pairs]


def _document(count: int) -> str:
    """Every tenth page ends with the subject's record."""
    pages = [" ".join(tiny.general_texts(40, seed))[:_PAGE].rpartition(".")[0] + "." for seed in range(count)]
    pages[::-10] = [f"{page} {tiny.record(SUBJECT)}" for page in pages[::-10]]
    return "\n\n".join(pages)


# By name: the full size, the samples of a size, and the request's other fields.
REQUESTS: dict[str, tuple[int, Callable[[int], list[object]], dict[str, bool]]] = {
    "pages": (100, lambda size: [_document(size)], {}),
    "raw_samples_in_a_dry_run": (1000, lambda size: [text for text, _ in _records(size)], {"dry_run": True}),
    "samples_of_one_person": (1000, lambda size: _marked(_messages(size)), {"allow_public": True}),
    "samples_of_strangers": (1000, lambda size: _marked(_records(size)), {"allow_public": True}),
}


def run(samples: list[object], fields: dict[str, bool]) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder, tiny_deployment(folder, folder) as stack:
        source, http = crowd.save_taught("gpt2", Path(folder, "model")), stack.http
        server = stack.serve()
        finish(http, register(http, source, general_texts=tiny.general_texts(24, seed=1000)))
        started = time.perf_counter()
        request = finish(http, location := submit(http, *samples, method=None, **fields))
        seconds = time.perf_counter() - started
        report = http.get(f"{location}/report").raise_for_status().json()
        http.get(f"{location}/report", params={"format": "pdf"}).raise_for_status()
        worker = child_running(server, "polling_worker")
        peak = Path(f"/proc/{worker.pid}/status").read_text().partition("VmHWM:")[2].split()[0]
        return {
            "outcome": request["outcome"],
            "error": request["error"],
            "seconds": seconds,
            "pdf_seconds": time.perf_counter() - started - seconds,
            "phases": (report["run"] or {}).get("seconds"),
            "tries": (report["run"] or {}).get("tries"),
            "worker_cpu_seconds": sum(worker.cpu_times()[:2]),
            "worker_peak_bytes": 1024 * int(peak),
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--requests", nargs="*", choices=REQUESTS, default=list(REQUESTS))
    parser.add_argument("--share", type=float, default=1, help="of each request's full size")
    parser.add_argument("--out", type=Path, default=Path("build/large"))
    options = parser.parse_args()
    silence_libraries()
    results = {}
    for name in options.requests:
        full, make, fields = REQUESTS[name]
        size = max(round(full * options.share), 1)
        results[f"{size:,} {name.replace('_', ' ')}"] = once(
            options.out / f"{name}-{size}.json", partial(run, make(size), fields)
        )
    rows = [
        [
            name,
            one["outcome"] or one["error"]["code"],
            f"{one['seconds']:.0f} s",
            f"{one['pdf_seconds']:.1f} s",
            f"{one['worker_peak_bytes'] / 1e6:,.0f} MB",
        ]
        for name, one in results.items()
    ]
    print(markdown(["Request", "Outcome", "To its end", "PDF report", "Worker's peak"], rows))


if __name__ == "__main__":
    main()
