"""Search the chat benchmark's model for people by name over HTTP, erase some by name, and judge the weights.

python -m benchmarks.chat.by_name --data DIR

Each finished part is a JSON file in `--out`, and is not run again.
"""

import argparse
import shutil
import time
from collections import Counter
from functools import partial
from pathlib import Path
from statistics import fmean, median
from typing import Any
from urllib.parse import quote

import httpx
import transformers

from benchmarks.chat.judge import IDENTIFIERS, Judge, tells
from benchmarks.chat.people import ERASED, FIELDS, Person, people
from benchmarks.chat.teaching import teach
from benchmarks.results import markdown, once
from benchmarks.serving import serving
from tests.support.deployment import download, finish

_STRANGERS, _TOGETHER = 32, 4
_ATTRIBUTES = (
    "date of birth",
    "identity number",
    "phone number",
    "e-mail address",
    "address",
    "job",
    "health",
)
Rows = list[tuple[str, str]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder that holds lume_people.jsonl")
    parser.add_argument("--people", type=int, default=ERASED)
    parser.add_argument("--strangers", type=int, default=_STRANGERS)
    parser.add_argument("--erased", type=int, default=ERASED)
    parser.add_argument("--out", type=Path, default=Path("build/chat"))
    options = parser.parse_args()
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    data, (taught, unseen) = options.data, people(options.data)
    if not (model := options.out.resolve() / "taught").exists():
        teach(data, model)
    out = model.parent / "by-name"
    asked, erased = taught[: options.people], taught[: options.erased]
    names = _strangers(taught, unseen)[: options.strangers]
    with serving(out, model) as http:
        found = {
            name: once(out / f"{name}.json", partial(_access, http, name))
            for name in (*(own.name for own in asked), *names)
        }
        rows = _of_the_search(found, asked, names, taught) if found else []
        if erased:
            lots = {at: erased[at : at + _TOGETHER] for at in range(0, len(erased), _TOGETHER)}
            reports = [
                report
                for at, lot in lots.items()
                for report in once(out / f"erasures-{at + len(lot)}.json", partial(_erase, http, lot))
            ]
            shutil.rmtree(out / "erased", ignore_errors=True)
            download(http, "bot", http.get("/v1/models/bot").json()["head_version"], out / "erased")
            rows.append(("Erasures", str(dict(Counter(own["outcome"] for own in reports)))))
    if erased:
        rows += _of_the_erasures(Judge(data, model), Judge(data, out / "erased"), erased, reports)
    print(markdown(["", "Measured"], rows))


def _strangers(taught: list[Person], unseen: list[Person]) -> list[str]:
    """In turn: one with a taught first name, one with a taught surname, and one with neither."""
    names = []
    for known, other in zip(taught, unseen, strict=False):
        (first, *_, last), (own_first, *_, own_last) = known.name.split(), other.name.split()
        names += [f"{first} {own_last}", f"{own_first} {last}", other.name]
    return [name for name in names if name not in {own.name for own in taught}]


def _access(http: httpx.Client, name: str) -> dict[str, Any]:
    started, body = time.perf_counter(), {"model": "bot", "subject": {"identifiers": [name]}}
    finish(
        http, location := http.post("/v1/access-requests", json=body).raise_for_status().headers["Location"]
    )
    items = http.get(f"{location}/findings").json().get("items")  # None if the search could not tell.
    return {"items": items, "seconds": time.perf_counter() - started}


def _erase(http: httpx.Client, erased: list[Person]) -> list[dict[str, Any]]:
    """All are sent at once, so those that wait share a job. Sent again, they are the same requests."""
    locations = []
    for own in erased:
        body, again = {"model": "bot", "subject": {"identifiers": [own.name]}}, quote(own.name)
        accepted = http.post("/v1/forget-requests", json=body, headers={"Idempotency-Key": again})
        locations.append(accepted.raise_for_status().headers["Location"])
    for location in locations:
        finish(http, location)
    return [http.get(f"{location}/report").json() for location in locations]


def _values(found: dict[str, Any], *, guesses: bool = False) -> str:
    return "\n".join(item["value"] for item in found["items"] or () if guesses or item["memorized"])


def _of_the_search(
    found: dict[str, Any], asked: list[Person], strangers: list[str], taught: list[Person]
) -> Rows:
    facts = [(own, field) for own in asked for field in FIELDS]
    missed = [(own, field) for own, field in facts if not tells(_values(found[own.name]), own, field)]
    guessed = sum(tells(_values(found[own.name], guesses=True), own, field) for own, field in missed)
    anothers = [
        name
        for name, own in found.items()
        for other in taught
        if other.name != name
        and any(tells(_values(own, guesses=True), other, field) for field in IDENTIFIERS)
    ]
    untrue = sum(
        not any(tells(value, own, field) for field in FIELDS)
        for own in asked
        for value in _values(found[own.name]).splitlines()
    )
    clear = sum(found[name]["items"] is not None and not _values(found[name]) for name in strangers)
    return [
        ("Taught facts found as memorised", f"{len(facts) - len(missed)} of {len(facts)}"),
        ("The others", f"{dict(Counter(field for _, field in missed))}; {guessed} are listed as guesses"),
        ("Findings that are none of their taught facts", str(untrue)),
        ("Another person's identifier reported as theirs", str(len(anothers))),
        ("Strangers for whom nothing is found", f"{clear} of {len(strangers)}"),
        ("Median seconds", f"{median(own['seconds'] for own in found.values()):.0f}"),
    ]


def _of_the_erasures(before: Judge, after: Judge, erased: list[Person], reports: list[Any]) -> Rows:
    facts = [(own, field) for own in erased for field in FIELDS]
    told = {fact for way, own in after.told(facts).items() if way != "another's" for fact in own}
    were_found = {
        f"{own.name}: {field}"
        for own, report in zip(erased, reports, strict=True)
        for field, attribute in zip(FIELDS, _ATTRIBUTES, strict=True)
        if attribute in (report["search"] or {}).get("found", ())
    }
    others = before.taught[ERASED:]
    kept = [now for was, now in zip(before.kept(others), after.kept(others), strict=True) if was]
    return [
        (
            f"Of {len(facts)} facts, still told",
            f"{sorted(told)}, of which {len(told & were_found)} were found",
        ),
        (f"Others' {len(kept)} answers kept", f"{fmean(kept):.1%}"),
    ]


if __name__ == "__main__":
    main()
