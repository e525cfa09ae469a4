"""Requests that wait together, beside as many sent one at a time; and what their versions take to store."""

from collections.abc import Sequence
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any

import httpx

from benchmarks.selectivity.people import WORLDS
from benchmarks.selectivity.teaching import teach
from benchmarks.speed.stack import report_on, serving, timed
from tests.support.deployment import finish, submit

REQUESTS, _WARM_UP = 16, 2  # A worker's first requests search for neighbours, once for each wording.


def run(data: Path, taught: Path) -> dict[str, Any]:
    world = WORLDS["distilgpt2"]
    if not taught.exists():
        teach(world, data, taught)
    samples = [world.marked(person, index) for index, person in enumerate(world.people()[0])]
    first, second = (samples[_WARM_UP + at :][:REQUESTS] for at in (0, REQUESTS))
    with serving(taught.resolve()) as stack:
        http = stack.http
        for sample in samples[:_WARM_UP]:
            report_on(http, sample)
        return {
            "dry_runs": {
                "alone": _alone(http, first, dry_run=True),
                "together": _together(http, first, dry_run=True),
            },
            # Nobody can be erased twice, so these are other people in the same wordings.
            "erasures": {"alone": _alone(http, first), "together": _together(http, second)},
        }


def _alone(http: httpx.Client, samples: Sequence[object], **fields: object) -> dict[str, Any]:
    seconds, reports = zip(
        *(timed(partial(report_on, http, sample, **fields)) for sample in samples), strict=True
    )
    return {
        "seconds": sum(seconds),
        "in_the_pipeline": sum(sum(report["run"]["seconds"].values()) for report in reports),
        "outcomes": [report["outcome"] for report in reports],
    }


def _together(http: httpx.Client, samples: Sequence[object], **fields: object) -> dict[str, Any]:
    """They queue behind a preview, and the clock starts when that ends."""
    preview = http.post(
        "/v1/annotations", json={"text": "Tom sold a boat to Ada Quill in Leeds. " * 100}
    ).json()
    locations = [submit(http, sample, method=None, **fields) for sample in samples]
    requests = [finish(http, location) for location in locations]
    ends = [http.get(f"/v1/jobs/{one['job_id']}").json()["finished_at"] for one in (preview, *requests)]
    start, *others = map(datetime.fromisoformat, ends)
    return {
        "seconds": (max(others) - start).total_seconds(),
        "jobs": len({one["job_id"] for one in requests}),
        "outcomes": [one["outcome"] for one in requests],
    }
