"""One method's 32 erasures. They go through HTTP, and only downloaded weights are judged."""

import json
import shutil
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import httpx

from benchmarks.selectivity.judge import Judge
from benchmarks.selectivity.people import ERASED, PUBLIC_FACTS, World
from tests.support.deployment import Deployment, download, finish, register, submit

NAMES = ("kul", "seul", "npo", "seul_guarded", "seul_guarded+retain_texts")
_JUDGED_AFTER = (1, 4, 16, ERASED)
_PADDED_EVERY = ERASED // len(PUBLIC_FACTS)


@dataclass
class Run:
    name: str
    world: World
    data: Path
    taught: Path
    file: Path
    results: dict[str, Any] = field(default_factory=dict)

    def carry_out(self) -> Path:
        with (
            tempfile.TemporaryDirectory() as scratch,
            Deployment(scratch, model_roots=self.taught.parent) as stack,
        ):
            stack.serve()
            self._erase(stack.http, Path(scratch) / "downloaded")
        return self.file

    def _erase(self, http: httpx.Client, folder: Path) -> None:
        (people, strangers), started = self.world.people(), time.perf_counter()
        everyone = [person.text(wording) for person in people for wording in self.world.wordings]
        finish(http, register(http, self.taught, retain_texts=everyone * ("retain" in self.name)))
        self._note("registration", {"seconds": time.perf_counter() - started})
        is_default = self.name == "seul_guarded"
        for index, person in enumerate(people[:ERASED]):
            sample: Any = self.world.marked(person, index)
            if (index + 1) % _PADDED_EVERY == 0:  # Raw text, in which annotation must find the secrets.
                sample = f"{sample['text']} {PUBLIC_FACTS[index // _PADDED_EVERY]}"
            self._send(http, "erasures", sample)
            for fact in PUBLIC_FACTS if is_default and index + 1 == ERASED else ():
                self._send(http, "facts", {"text": fact, "spans": [{"text": " ".join(fact.split()[-3:])}]})
            if index + 1 in _JUDGED_AFTER:
                head = http.get("/v1/models/bot").json()["head_version"]
                self._judge(download(http, "bot", head, folder), index + 1)
                if is_default and index + 1 == ERASED:
                    self._teach_again(folder, "edited")
                shutil.rmtree(folder)
        if is_default:
            self._rebuild(http, folder)
        for index, stranger in enumerate(strangers if is_default else ()):
            self._send(http, "strangers", self.world.marked(stranger, index))

    def _send(self, http: httpx.Client, key: str, sample: Any) -> None:
        started = time.perf_counter()
        finish(http, location := submit(http, sample, method=self.name.partition("+")[0]))
        seconds, report = time.perf_counter() - started, http.get(f"{location}/report").json()
        run, outcome = report["run"] or {}, (report["error"] or {"code": report["outcome"]})["code"]
        missed = [tried["missed"] for tried in run.get("tries", ())]
        entry = {"outcome": outcome, "steps": run.get("steps"), "seconds": seconds, "missed": missed}
        self._note(key, entry, report=report)

    def _judge(self, folder: Path, erased: int) -> None:
        judge = Judge(self.world, self.data, folder, erased)
        self._note("judged", {"erased": erased, **(judge.fully() if erased == ERASED else judge.briefly())})

    def _rebuild(self, http: httpx.Client, folder: Path) -> None:
        started = time.perf_counter()
        model = finish(http, register(http, self.world.model, "rebuilt", succeeds="bot", rebuild={}))
        self._note("rebuild", {"seconds": time.perf_counter() - started, **model["rebuild"]["result"]})
        for request in http.get("/v1/models/rebuilt/succession").json()["pending"]:
            finish(http, f"/v1/forget-requests/{request}")
        head = http.get("/v1/models/rebuilt").json()["head_version"]
        self._teach_again(download(http, "rebuilt", head, folder), "rebuilt")

    def _teach_again(self, folder: Path, weights: str) -> None:
        judge = Judge(self.world, self.data, folder, ERASED)
        self._note(weights, judge.briefly(ranks=False) | judge.relearnt(judge.sent))

    def _note(self, key: str, entry: dict[str, Any], **unprinted: Any) -> None:
        self.results.setdefault(key, []).append(entry | unprinted)
        self.file.write_text(json.dumps(self.results))
        shown = {
            name: sum(value) if name == "others" else value
            for name, value in entry.items()
            if name != "facts"
        }
        print(self.name, key, len(self.results[key]), shown, flush=True)
