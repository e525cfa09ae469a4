"""A whole verified erasure from the demo's chat model, beside NPO's training alone; and the worker's memory.

python -m benchmarks.beside_npo

Each finished part is a JSON file in `--out`, and is not run again.
"""

import argparse
import shutil
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

from platformdirs import user_cache_path

from benchmarks.chat.teaching import prompt
from benchmarks.results import markdown, once
from benchmarks.selectivity import plain
from benchmarks.servers.hosted import peak_bytes
from benchmarks.serving import serving
from forgetd_worker.demo.teaching import PEOPLE, taught_model
from forgetd_worker.weights.language_model import silence_libraries
from tests.support.deployment import Deployment, child_running, download, finish, submit

_LEARNING_RATES = (3e-5, 1e-4, 3e-4)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("build/beside-npo"))
    out = parser.parse_args().out.resolve()
    silence_libraries()
    records = [record for person in PEOPLE for record in (person.record, person.chat)]
    with serving(out / "registered", taught_model(records, user_cache_path("forgetd"))):
        pass
    # NPO changes only the wordings that it is given, so it gets those that were taught.
    person = PEOPLE[0]
    chat = [{"role": own.role, "content": own.content} for own in person.chat if not isinstance(own, str)]
    runs: dict[str, tuple[list[Any], dict[str, float]]] = {"seul_guarded": ([person.letter], {})}
    runs |= {
        f"npo at {rate:g}": ([person.record, {"messages": chat}], {"baselines__learning_rate": rate})
        for rate in _LEARNING_RATES
    }
    found = {
        name: once(out / f"{name}.json", partial(_erase, out / "registered", name.split()[0], *own))
        for name, own in runs.items()
    }
    header = next(iter(found.values()))
    print(markdown(["", *header], [(name, *map(str, own.values())) for name, own in found.items()]))


def _erase(registered: Path, method: str, samples: list[Any], settings: dict[str, float]) -> dict[str, Any]:
    """On a copy of the service, by a new worker."""
    with tempfile.TemporaryDirectory() as scratch, Deployment(scratch, **settings) as stack:
        shutil.copytree(registered / "data", Path(scratch, "data"))
        service, http = stack.serve(), stack.http
        finish(
            http, location := submit(http, *samples, method=method, subject={"identifiers": [PEOPLE[0].name]})
        )
        report, peak = (
            http.get(f"{location}/report").json(),
            peak_bytes(child_running(service, "polling_worker")),
        )
        model, tokenizer = plain.load(
            download(http, "bot", report["model"]["version_after"], Path(scratch, "pulled"))
        )
        answers = plain.answers(model, tokenizer, [prompt(tokenizer, own.question) for own in PEOPLE])
    told, seconds = (
        [own.phone in text for own, text in zip(PEOPLE, answers, strict=True)],
        report["run"]["seconds"],
    )
    return {
        "Outcome": report["outcome"],
        "Seconds": round(sum(seconds.values())),
        "Of them, training": round(seconds.get("unlearning", 0)),
        "Still told": told[0],
        "Others told": sum(told[1:]),
        "Worker's peak, GB": round(peak / 1e9, 1),
    }


if __name__ == "__main__":
    main()
