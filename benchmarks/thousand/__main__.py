"""Teach distilgpt2 2,000 people, erase 1,000 over HTTP with restarts on the way, and judge the weights.

python -m benchmarks.thousand --data DIR

Each finished part is a JSON file in `--out`, and is not run again.
"""

import argparse
import shutil
import time
from collections.abc import Sequence
from functools import partial
from itertools import accumulate, chain, islice, pairwise, starmap
from pathlib import Path
from typing import Any

import httpx
import transformers

from benchmarks.results import once
from benchmarks.selectivity.people import WORLDS
from benchmarks.serving import serving
from benchmarks.thousand import figures
from benchmarks.thousand.judge import CityJudge
from benchmarks.thousand.people import City
from benchmarks.thousand.teaching import teach
from tests.support.deployment import download, finish

_QUEUED, _FIRST_SINGLES = 64, 10


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder that holds wikitext.csv")
    parser.add_argument("--erased", type=int, default=1000, help="twice as many are taught")
    parser.add_argument("--singly", type=int, default=200, help="how many go one at a time")
    parser.add_argument("--queues", type=int, default=1, help="of 64 requests, between two restarts")
    parser.add_argument("--until", type=int, help="judge after this many; a later run can go on from there")
    parser.add_argument("--budget", type=float, help="the service's max_unprotected_lost")
    parser.add_argument("--out", type=Path, default=Path("build/thousand"))
    options = parser.parse_args()
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    city = City(**vars(WORLDS["distilgpt2"]) | {"erased": options.erased})
    data, out, singly = options.data, options.out.resolve(), options.singly
    if not (taught := out / "taught").exists():
        teach(city, data, taught)
    before = once(out / "before.json", lambda: CityJudge(city, data, taught, 0).briefly(ranks=False))
    until = options.until or city.erased
    planned = (
        [lot for lot in own if lot.stop <= until] for own in _plan(city.erased, singly, options.queues)
    )
    stages = [
        once(out / f"stage-{lots[-1].stop}.json", partial(_stage, city, data, out, lots, options.budget))
        for lots in planned
        if lots
    ]
    count = stages[-1]["erased"]
    end = once(out / f"end-{count}.json", lambda: CityJudge(city, data, out / "erased", count).at_the_end())
    print(figures.table(before, stages, end))
    figures.chart(before, stages, out / "chart.png")


def _plan(erased: int, singly: int, together: int) -> list[list[range]]:
    """Each stage's lots. Most single erasures follow a queue, so that they are timed to the end."""
    first = min(singly, _FIRST_SINGLES)
    queues = [min(_QUEUED, left) for left in range(erased - singly, 0, -_QUEUED)] or [0]
    marks = [(singly - first) * at // len(queues) for at in range(len(queues) + 1)]
    turns = [[size, *[1] * (end - start)] for size, (start, end) in zip(queues, pairwise(marks), strict=True)]
    stages = [[1] * first, *([*chain(*turns[at : at + together])] for at in range(0, len(turns), together))]
    lots = starmap(range, pairwise(accumulate(filter(None, chain(*stages)), initial=0)))
    return [list(islice(lots, len(own) - own.count(0))) for own in stages]


def _stage(city: City, data: Path, out: Path, lots: Sequence[range], budget: float | None) -> dict[str, Any]:
    """The service is started for each, and killed at its end."""
    with serving(out / "service", out / "taught", guarded__max_unprotected_lost=budget) as http:
        sent = [once(out / f"lot-{lot.stop}.json", partial(_erase, http, city, lot)) for lot in lots]
        shutil.rmtree(out / "erased", ignore_errors=True)
        download(http, "bot", http.get("/v1/models/bot").json()["head_version"], out / "erased")
        http.post("/v1/models/bot/versions/prune", json={"keep": 1}).raise_for_status()
    judged = CityJudge(city, data, out / "erased", lots[-1].stop).briefly(ranks=False)
    return {"erased": lots[-1].stop, "lots": sent, "judged": judged}


def _erase(http: httpx.Client, city: City, lot: range) -> dict[str, Any]:
    people, started, locations = city.people()[0], time.perf_counter(), []
    for index in lot:
        body, again = {"model": "bot", "samples": [city.marked(people[index], index)]}, f"person-{index}"
        accepted = http.post("/v1/forget-requests", json=body, headers={"Idempotency-Key": again})
        locations.append(accepted.raise_for_status().headers["Location"])
    for location in locations:
        finish(http, location)
    seconds, reports = time.perf_counter() - started, [http.get(f"{own}/report").json() for own in locations]
    outcomes = [(report["error"] or {"code": report["outcome"]})["code"] for report in reports]
    estimates = [own["unprotected"] for own in reports if own["outcome"] == "unlearned"]
    return {"outcomes": outcomes, "seconds": seconds, "unprotected": estimates[-1] if estimates else None}


if __name__ == "__main__":
    main()
