"""Strike the real stack with seeded faults, and check after each that nothing was lost."""

import argparse
import shutil
import sys
import tempfile
import time
import traceback
from collections import Counter
from functools import partial
from itertools import count, islice
from pathlib import Path
from random import Random
from typing import Any

from benchmarks.results import markdown, once
from forgetd_worker.weights.language_model import silence_libraries
from tests.faults.faults import catalogue, striking
from tests.faults.stack import MODES
from tests.support import crowd

Fault = tuple[str, str | None]
_PER_STACK = 25


def plan(mode: str, seed: int, wanted: int) -> list[Fault]:
    """Every fault comes once, in a random order, before any comes again."""
    every = catalogue(mode)
    rounds = (Random(f"{seed}-{turn}").sample(every, len(every)) for turn in count())
    return list(islice((fault for own in rounds for fault in own), wanted))


def strike(source: Path, mode: str, seed: str, faults: list[Fault], logs: Path) -> dict[str, Any]:
    """One stack takes them all, so that what one fault leaves behind meets the next."""
    struck, failure = [], None
    with tempfile.TemporaryDirectory() as folder, striking(Path(folder), source, mode, seed) as harness:
        try:
            for name, place in faults:
                started = time.monotonic()
                harness.strike(name, place)
                struck.append(name)
                print(mode, name, place or "", f"{time.monotonic() - started:.0f} s", flush=True)
            for model in harness.customer.accepted:
                harness.customer.check(model)
        except Exception:
            failure = traceback.format_exc()
            logs.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(harness.stack.deployment.log, logs)
        requests = sum(map(len, harness.customer.accepted.values()))
    return {"mode": mode, "struck": struck, "requests": requests, "failure": failure}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--faults", type=int, default=200, help="half of them in each mode")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--out", type=Path, default=Path("build/faults"))
    options, runs = parser.parse_args(), []
    silence_libraries()
    with tempfile.TemporaryDirectory() as folder:
        source = crowd.save_taught("gpt2", Path(folder, "crowd"))
        for start in range(0, options.faults // 2, _PER_STACK):
            for mode in MODES:
                faults = plan(mode, options.seed, options.faults // 2)[start : start + _PER_STACK]
                name = f"seed-{options.seed}-{mode}-{start}-{len(faults)}"
                work = partial(strike, source, mode, name, faults, options.out / f"{name}.log")
                runs.append(once(options.out / f"{name}.json", work))
    counts = Counter((name, run["mode"]) for run in runs for name in run["struck"])
    rows = [
        [name, *(str(counts[name, mode]) for mode in MODES)] for name in sorted({one for one, _ in counts})
    ]
    print(markdown(["Fault", *MODES], rows))
    print(f"{counts.total()} faults survived, by {sum(run['requests'] for run in runs)} requests")
    sys.exit("\n".join(run["failure"] for run in runs if run["failure"]) or None)


if __name__ == "__main__":
    main()
