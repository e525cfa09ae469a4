"""The time of the same requests on this checkout and on an earlier commit, in one run.

python -m benchmarks.release COMMIT --data DIR

It uses the models that `benchmarks.selectivity` and `benchmarks.chat` have taught. Each finished part is
a JSON file in `--out`, and is not run again.
"""

import argparse
import io
import os
import subprocess
import tarfile
import tempfile
import time
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.chat.people import people
from benchmarks.results import markdown, once
from benchmarks.selectivity.people import WORLDS
from tests.support.deployment import Deployment, finish, register

_CHECKOUT = Path(__file__).parents[1]
_KINDS = ("record", "biography")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("commit")
    parser.add_argument("--data", type=Path, required=True, help="the folder that holds lume_people.jsonl")
    parser.add_argument("--plain", type=Path, default=Path("build/selectivity/distilgpt2/taught"))
    parser.add_argument("--chat", type=Path, default=Path("build/chat/taught"))
    parser.add_argument("--kinds", nargs="*", choices=_KINDS, default=_KINDS)
    parser.add_argument("--out", type=Path, default=Path("build/release"))
    options, world = parser.parse_args(), WORLDS["distilgpt2"]
    records = [{"samples": [world.marked(person, 0)]} for person in world.people()[0][:3]]
    biographies = [person.request(0) for person in people(options.data)[0][:2]]
    with tempfile.TemporaryDirectory() as earlier:
        archive = subprocess.run(["git", "archive", options.commit], capture_output=True, check=True).stdout
        with tarfile.open(fileobj=io.BytesIO(archive)) as files:
            files.extractall(earlier, filter="data")
        rows = [
            (kind, name, *once(options.out / f"{kind}-{name}.json", partial(_timed, code, model, bodies)))
            for kind, model, bodies in (
                ("record", options.plain, records),
                ("biography", options.chat, biographies),
            )
            if kind in options.kinds
            for name, code in (("this", _CHECKOUT), (options.commit, Path(earlier)))
        ]
    print(
        markdown(
            ["Request", "Code", "The worker's first", "Later ones"],
            [(*own[:3], "; ".join(own[3:])) for own in rows],
        )
    )


def _timed(code: Path, model: Path, bodies: list[dict[str, Any]]) -> list[str]:
    """From POST to the end, one at a time."""
    with tempfile.TemporaryDirectory() as scratch, Deployment(scratch, model_roots=model.resolve()) as stack:
        stack.environment["PYTHONPATH"] = os.pathsep.join(
            str(code / own) for own in ("app", "worker", "migrations")
        )
        stack.serve()
        finish(http := stack.http, register(http, model.resolve()))
        found = []
        for body in bodies:
            started, accepted = (
                time.perf_counter(),
                http.post("/v1/forget-requests", json={"model": "bot", **body}),
            )
            outcome = finish(http, accepted.raise_for_status().headers["Location"])["outcome"]
            found.append(f"{time.perf_counter() - started:.0f} s, {outcome}")
            print(found[-1], flush=True)
        return found


if __name__ == "__main__":
    main()
