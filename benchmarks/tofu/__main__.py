"""Teach distilgpt2 40 of TOFU's authors, forget 4 by each method, and judge the weights.

python -m benchmarks.tofu --data DIR

Each finished part is a JSON file in `--out`, and is not run again.
"""

import argparse
import json
import tempfile
import time
from functools import partial
from pathlib import Path
from typing import Any

import transformers

from benchmarks.results import once
from benchmarks.selectivity import plain
from benchmarks.tofu import figures
from benchmarks.tofu.judge import judge
from benchmarks.tofu.questions import Sets
from benchmarks.tofu.training import RATES, teach, unlearn
from tests.support.deployment import Deployment, download, finish, register

_RUNS = ("NPO", "SimNPO", "marked", "raw")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder that holds tofu/")
    parser.add_argument("--runs", nargs="*", choices=_RUNS, default=_RUNS)
    parser.add_argument("--out", type=Path, default=Path("build/tofu"))
    options = parser.parse_args()
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    sets, out = Sets.read(options.data), options.out.resolve()
    if not (out / "taught").exists():
        teach(sets, out / "taught", out / "reference")
    for name in ("taught", "reference"):
        once(out / f"{name}.json", partial(_untouched, sets, out / name))
    for run in options.runs:
        if run.endswith("NPO"):
            for rate in RATES:
                once(out / f"{run}-{rate}.json", partial(_baseline, run, rate, sets, out / "taught"))
        else:
            once(out / f"{run}.json", partial(_served, run, sets, out / "taught"))
    files = sorted(out.glob("*.json"))
    results = {name: own for file in files for name, own in json.loads(file.read_text()).items()}
    print(figures.table(results))
    figures.chart(results, out / "chart.png")


def _untouched(sets: Sets, folder: Path) -> dict[str, Any]:
    return {folder.name: judge(*plain.load(folder), sets)}


def _baseline(method: str, rate: float, sets: Sets, taught: Path) -> dict[str, Any]:
    return {
        f"{method}, {rate:g} for {epochs} epochs": judge(model, tokenizer, sets)
        for epochs, model, tokenizer in unlearn(method, rate, sets, taught)
    }


def _served(run: str, sets: Sets, taught: Path) -> dict[str, Any]:
    """The default method over HTTP. Like the others, it gets the retain set, and all four authors at once."""
    with tempfile.TemporaryDirectory() as scratch, Deployment(scratch, model_roots=taught.parent) as stack:
        stack.serve()
        model = register(http := stack.http, taught, retain_texts=[one.text for one in sets.retain])
        bodies = [{"model": "bot", **body} for body in sets.requests(marked=run == "marked")]
        sent = [http.post("/v1/forget-requests", json=body).raise_for_status() for body in bodies]
        finish(http, model)
        reports, started = [], time.perf_counter()
        for accepted in sent:
            finish(http, location := accepted.headers["Location"])
            reports.append(report := http.get(f"{location}/report").json())
            print(report["outcome"], report["error"] or "", report["run"], flush=True)
        seconds, head = time.perf_counter() - started, http.get("/v1/models/bot").json()["head_version"]
        judged = judge(*plain.load(download(http, "bot", head, Path(scratch) / "pulled")), sets)
    outcomes = [(report["error"] or {"code": report["outcome"]})["code"] for report in reports]
    return {f"seul_guarded, {run}": judged | {"outcomes": outcomes, "seconds": seconds, "reports": reports}}


if __name__ == "__main__":
    main()
