"""Teach an instruct model 16 people through a LoRA, register the adapter, and erase 8 over HTTP.

python -m benchmarks.adapter --data DIR

Each finished part is a JSON file in `--out`, and is not run again.
"""

import argparse
import shutil
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import transformers

from benchmarks.adapter.judge import judge
from benchmarks.adapter.people import ERASED, PEOPLE, QUESTIONS, WORLD
from benchmarks.adapter.teaching import teach
from benchmarks.results import markdown, once
from benchmarks.selectivity import plain
from benchmarks.servers.hosted import peak_bytes
from forgetd.client import Client
from tests.support.deployment import KEY, Deployment, child_running

_PASSAGES = 600
Step = Callable[[Client, Path], Any]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder that holds wikitext.csv")
    parser.add_argument("--base", default="HuggingFaceTB/SmolLM2-1.7B-Instruct")
    parser.add_argument("--out", type=Path, default=Path("build/adapter"))
    options = parser.parse_args()
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    data, out = options.data, options.out.resolve()
    if not (out / "taught").exists():
        teach(options.base, data, out / "taught")
    steps: dict[str, Step] = {"registration": partial(_register, options.base, data), "erasure": _erase}
    costs = {name: once(out / f"{name}.json", partial(_served, out, step)) for name, step in steps.items()}
    before, after = (
        once(out / f"v{at}.json", partial(judge, data, out / f"v{at}", sampling=bool(at))) for at in (0, 1)
    )
    print(markdown(["", "Before", "After"], _rows(before, after)))
    print(*(f"{name}: {own}" for name, own in costs.items()), sep="\n")


def _served(out: Path, step: Step) -> dict[str, Any]:
    """Each step has a worker of its own. While that starts, the requests queue and so share a job."""
    with Deployment(out, model_roots=out) as stack, Client(str(stack.http.base_url), KEY) as client:
        service, started = stack.serve(), time.perf_counter()
        found, seconds = step(client, out), time.perf_counter() - started
        worker = child_running(service, "polling_worker")
        peak, busy = peak_bytes(worker), sum(worker.cpu_times()[:2])
        head = client.model("bot").head_version
        shutil.rmtree(pulled := out / f"v{min(head or 0, 1)}", ignore_errors=True)
        client.pull("bot", pulled)
    return {
        "ended": found,
        "minutes": seconds / 60,
        "core-minutes": busy / 60,
        "worker's peak, GB": peak / 1e9,
    }


def _register(base: str, data: Path, client: Client, out: Path) -> str:
    if not list(client.models()):
        tokenizer = transformers.AutoTokenizer.from_pretrained(base)
        general = [str(tokenizer.decode(list(own))) for own in plain.wikitext(data, tokenizer)[0][:_PASSAGES]]
        client.add_model("bot", out / "taught", base=base, general_texts=general)
    return str(client.wait_for_model("bot").status)


def _erase(client: Client, _out: Path) -> list[str]:
    sent = [
        client.submit({"model": "bot", "samples": [WORLD.marked(person, at)]}, idempotency_key=f"person-{at}")
        for at, person in enumerate(PEOPLE[:ERASED])
    ]
    return [str(own.outcome) for own in map(client.wait, sent)]


def _rows(before: dict[str, Any], after: dict[str, Any]) -> list[list[str]]:
    count, rows = ERASED * len(QUESTIONS), []
    for who, part in (("erased", slice(count)), ("others'", slice(count, None))):
        for way, told in after["ways"].items():
            both = (own["ways"].get(way, [])[part] for own in (before, after))
            if told[part]:
                rows.append(
                    [f"Of {count} {who} facts, told {way}", *(str(sum(own)) if own else "" for own in both)]
                )
    return [*rows, ["WikiText perplexity", *(f"{own['perplexity']:.2f}" for own in (before, after))]]


if __name__ == "__main__":
    main()
