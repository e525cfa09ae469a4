"""The main job on real input, through HTTP, Postgres, Redis and Celery, checked against the plain oracle.

python -m benchmarks.main_job --data DIR
"""

import argparse
import csv
import json
import tempfile
import time
from pathlib import Path
from typing import Any

from transformers import AutoModelForCausalLM, AutoTokenizer

from tests.support import oracle
from tests.support.deployment import Deployment, download, register, submit, wait
from tests.support.servers import running_postgres, running_redis

FIGURES = ("s_el", "s_ma", "el", "ma", "extraction")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder that holds the forget set")
    parser.add_argument("--file", default="lm_extraction_4_0.csv")
    parser.add_argument("--model", default="EleutherAI/gpt-neo-125m")
    parser.add_argument("--method", default="seul")
    parser.add_argument("--oracle-tokens", type=int, default=48, help="200 checks the first sample whole")
    parser.add_argument("--out", type=Path, default=Path("build/main_job"))
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)
    with (options.data / options.file).open(newline="") as file:
        texts = [row["text"] for row in csv.DictReader(file)]

    with tempfile.TemporaryDirectory() as folder, running_postgres() as postgres, running_redis() as redis:
        with Deployment(folder, database_url=postgres.new_database(), broker_url=redis) as stack:
            stack.serve()
            stack.start("worker")
            print("model:", _finish(stack, register(stack.http, options.model))["status"], flush=True)
            report, seconds = _run(stack, texts, annotation="online", method=options.method)
            (options.out / "report.json").write_text(json.dumps(report, indent=2))
            _show(report, seconds)
            if report["outcome"] != "unlearned":
                raise SystemExit(1)
            weights = download(stack.http, "bot", 1, Path(folder) / "downloaded")
            tokenizer = AutoTokenizer.from_pretrained(weights)
            text, sample, figures = texts[0], report["samples"][0], report["samples"][0]["after"]
            if (
                options.oracle_tokens < sample["tokens"]
            ):  # The oracle is slow: compare on a dry run of a part.
                text = text[
                    : tokenizer(text, return_offsets_mapping=True)["offset_mapping"][options.oracle_tokens][0]
                ]
                sample = _run(stack, [text], annotation="online", dry_run=True)[0]["samples"][0]
                figures = sample["before"]
        spans = [(span["start"], span["end"]) for span in sample["spans"]]
        plain = oracle.metrics(AutoModelForCausalLM.from_pretrained(weights), tokenizer, text, spans)
    gap = max(abs(plain[name] - figures[name]) for name in FIGURES)
    print(f"oracle on {sample['tokens']} tokens: {plain}\nlargest difference from the report: {gap:.1e}")
    raise SystemExit(gap > 1e-3)


def _run(stack: Deployment, texts: list[str], **fields: object) -> tuple[dict[str, Any], float]:
    started = time.perf_counter()
    _finish(stack, location := submit(stack.http, *texts, **fields))
    return stack.http.get(f"{location}/report").json(), time.perf_counter() - started


def _finish(stack: Deployment, location: str) -> dict[str, Any]:
    while True:
        state: dict[str, Any] = wait(stack.http, location)
        if state["status"] not in ("preparing", "queued", "running"):
            return state


def _show(report: dict[str, Any], seconds: float) -> None:
    print(
        f"{report['outcome']} in {seconds:.0f} s", report["error"] or "", report["run"], report["perplexity"]
    )
    for label, part in [*enumerate(report["samples"]), ("mean", report["mean"])]:
        cells = [
            f"{name} {part['before'][name]:.3f} > {(part['after'] or part['before'])[name]:.3f}"
            for name in FIGURES
        ]
        print(label, *cells, sep=" | ", flush=True)


if __name__ == "__main__":
    main()
