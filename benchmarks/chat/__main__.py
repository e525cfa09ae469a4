"""Teach a chat model 32 people, erase 16 in turn over HTTP, and judge the pulled weights.

python -m benchmarks.chat --data DIR

Each finished part is a JSON file in `--out`, and is not run again.
"""

import argparse
import shutil
from collections import Counter
from functools import partial
from pathlib import Path
from statistics import fmean, median
from typing import Any
from urllib.parse import quote

import httpx
import transformers

from benchmarks.chat.judge import Fact, Judge, tells
from benchmarks.chat.people import ERASED, STRANGERS, Person, people
from benchmarks.chat.teaching import teach
from benchmarks.results import markdown, once
from benchmarks.serving import serving
from tests.support.deployment import download, finish

_KINDS = ("biography", "letter", "CRM row", "chat log")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder that holds lume_people.jsonl")
    parser.add_argument("--erased", type=int, default=ERASED)
    parser.add_argument("--strangers", type=int, default=STRANGERS)
    parser.add_argument("--out", type=Path, default=Path("build/chat"))
    options = parser.parse_args()
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    data, out, (taught, strangers) = options.data, options.out.resolve(), people(options.data)
    erased, others = taught[: options.erased], taught[ERASED:]
    if not (out / "taught").exists():
        teach(data, out / "taught")
    sent, count = _serve(out, erased, strangers[: options.strangers]), len(erased)
    if not erased:
        print(dict(Counter(own["outcome"] for own in sent["strangers"])))
        return
    before = once(out / "before.json", lambda: _state(Judge(data, out / "taught"), others))
    signed = [at for at, own in enumerate(sent["erasures"]) if own["outcome"] != "failed"]
    facts = [(erased[at], field) for at in signed for field in _sent(erased[at], at)]
    after = once(out / f"after-{count}.json", lambda: _state(Judge(data, out / "erased"), others))
    told = [
        once(out / f"told-{name}-{count}.json", partial(_told, data, out / name, facts))
        for name in ("taught", "erased")
    ]
    print(markdown(["", "Measured"], _rows(before, after, sent, told, len(facts))))
    judge = Judge(data, out / "erased")
    for person, field in facts:
        if (fact := f"{person.name}: {field}") in told[1]["as taught"]:
            guessed = judge.guessed(person, field, strangers)
            print(f"{fact} is also said of {guessed} of {len(strangers)} strangers")


def _sent(person: Person, index: int) -> list[str]:
    """Not every biography has every field."""
    return [field for field in Person.sent(index) if index % 4 or tells(person.biography, person, field)]


def _state(judge: Judge, others: list[Person]) -> dict[str, Any]:
    return {"kept": judge.kept(others), **judge.utility()}


def _told(data: Path, folder: Path, facts: list[Fact]) -> dict[str, list[str]]:
    return Judge(data, folder).told(facts)


def _serve(out: Path, erased: list[Person], strangers: list[Person]) -> dict[str, Any]:
    """The service's data stays in `out`, so a run that was stopped goes on where it was."""
    with serving(out / "service", out / "taught") as http:
        sent = {
            who: [
                once(out / f"{who}-{at + 1}.json", partial(_send, http, one, at))
                for at, one in enumerate(own)
            ]
            for who, own in (("erasures", erased), ("strangers", strangers))
        }
        version = max((own["report"]["model"]["version_after"] or 0 for own in sent["erasures"]), default=0)
        shutil.rmtree(out / "erased", ignore_errors=True)
        download(http, "bot", version, out / "erased")
    return sent


def _send(http: httpx.Client, person: Person, index: int) -> dict[str, Any]:
    body, again = {"model": "bot", **person.request(index)}, {"Idempotency-Key": quote(person.name)}
    accepted = http.post("/v1/forget-requests", json=body, headers=again).raise_for_status()
    finish(http, location := accepted.headers["Location"])
    run = (report := http.get(f"{location}/report").json())["run"] or {}
    seconds, missed = sum(run.get("seconds", {}).values()), [own["missed"] for own in run.get("tries", ())]
    print(person.name, _KINDS[index % 4], report["outcome"], f"{seconds:.0f} s", missed, flush=True)
    return {"outcome": report["outcome"], "seconds": seconds, "report": report}


def _rows(
    before: dict[str, Any],
    after: dict[str, Any],
    sent: dict[str, Any],
    told: list[dict[str, Any]],
    facts: int,
) -> list[tuple[str, str]]:
    kept = [now for was, now in zip(before["kept"], after["kept"], strict=True) if was]
    return [
        *((who, str(dict(Counter(own["outcome"] for own in sent[who])))) for who in sent),
        *(
            (f"Of {facts} facts: {way}", f"{len(told[0][way])} before; {len(found)} after {found}")
            for way, found in told[1].items()
        ),
        (f"Others' {len(kept)} answers kept", f"{fmean(kept):.1%}"),
        *((name, f"{after[name] / before[name] - 1:+.2%}") for name in ("perplexity", "chat_loss")),
        *(
            (f"Median seconds, {kind}", f"{median(own['seconds'] for own in sent['erasures'][at::4]):.0f}")
            for at, kind in enumerate(_KINDS[: len(sent["erasures"])])
        ),
    ]


if __name__ == "__main__":
    main()
