"""Run the speed benchmarks on an idle machine, and print each ratio beside its target.

python -m benchmarks.speed --data DIR

Each finished part is a JSON file in `--out`, and is not run again. It exits 1 if any token differs.
"""

import argparse
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.results import markdown, once
from benchmarks.speed import dry_run, queue, scaling, step, storage
from forgetd.logs import configure_logging
from forgetd_worker.weights.language_model import silence_libraries

Result = dict[str, Any]
Rows = Iterator[list[str]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder that holds the public data")
    parser.add_argument("--parts", nargs="*", choices=_ROWS, default=list(_ROWS))
    parser.add_argument("--model", default="EleutherAI/gpt-neo-125m")
    parser.add_argument("--taught", type=Path, default=Path("build/selectivity/distilgpt2/taught"))
    parser.add_argument("--out", type=Path, default=Path("build/speed"))
    options = parser.parse_args()
    silence_libraries()
    configure_logging()
    work: dict[str, Callable[[], Result]] = {
        "dry_run": partial(dry_run.run, options.data, options.model),
        "step": partial(step.run, options.data, options.model),
        "queue": partial(queue.run, options.data, options.taught),
        "scaling": scaling.run,
        "storage": partial(storage.run, options.model),
    }
    results = {part: once(options.out / f"{part}.json", work[part]) for part in options.parts}
    rows = [row for part, result in results.items() for row in _ROWS[part](result)]
    print(markdown(["Work", "Measured", "Ratio", "Target"], rows))
    if own := results.get("dry_run"):
        raise SystemExit(
            not own["same_figures"] or any(own[one]["differing"] for one in ("each_prefix", "padded"))
        )


def _faster(work: str, ours: float, theirs: float, target: str) -> list[str]:
    return [work, f"{ours:,.1f} s beside {theirs:,.1f} s", f"{theirs / ours:.1f}x", target]


def _overhead(work: str, seconds: float, ratio: float) -> list[str]:
    return [f"Service overhead: {work}", f"{seconds:,.1f} s", f"{ratio - 1:+.1%}", "under 10%"]


def _dry_run(result: Result) -> Rows:
    for key, name, target in (
        ("each_prefix", "one `generate` a prefix", "60x"),
        ("padded", "padded batches", "5x"),
    ):
        work = f"Dry run beside {name}; {result[key]['differing']} of {result[key]['compared']} differ"
        yield _faster(work, result["seconds"], result[key]["seconds"], target)
    yield _overhead("that dry run", result["seconds"], result["seconds"] / result["direct_seconds"])
    yield _overhead("a short dry run", **result["short"])


def _step(result: Result) -> Rows:
    yield _faster(
        f"`seul` step, bfloat16 {'on' if result['in_bfloat16'] else 'off'}",
        result["ours"],
        result["plain"],
        "2x",
    )
    yield _faster("`seul` step in float32", result["ours_in_float32"], result["plain"], "")


def _queue(result: Result) -> Rows:
    for name, own in result.items():
        alone, together = own["alone"], own["together"]
        done = sum(one in ("unlearned", "measured") for one in (*alone["outcomes"], *together["outcomes"]))
        work = f"{queue.REQUESTS} waiting {name.replace('_', ' ')}; {done} of {2 * queue.REQUESTS} done"
        yield _faster(work, together["seconds"], alone["seconds"], "4x")
    alone = result["erasures"]["alone"]
    yield _overhead(
        "an erasure", alone["seconds"] / queue.REQUESTS, alone["seconds"] / alone["in_the_pipeline"]
    )


def _scaling(result: Result) -> Rows:
    for name, (small, large) in result.items():
        for key, what, unit, size in (("seconds", "time", "s", 1), ("peak_bytes", "peak memory", "MB", 1e6)):
            measured = f"{large[key] / size:,.1f} {unit} beside {small[key] / size:,.1f} {unit}"
            yield [
                f"Ten times the {name}: {what}",
                measured,
                f"{large[key] / small[key]:.1f}x",
                "at most 10x",
            ]


def _storage(result: Result) -> Rows:
    copies = result["versions"] * result["model_bytes"]
    for key, work, target in (("stored_bytes", "stored", "under 15%"), ("pruned_bytes", "after pruning", "")):
        measured = f"{result[key] / 1e6:,.0f} MB beside {copies / 1e6:,.0f} MB"
        yield [
            f"{result['versions']} guarded versions, {work}",
            measured,
            f"{result[key] / copies:.1%}",
            target,
        ]


_ROWS = {"dry_run": _dry_run, "step": _step, "queue": _queue, "scaling": _scaling, "storage": _storage}

if __name__ == "__main__":
    main()
