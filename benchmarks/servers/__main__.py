"""Teach the demo's people through a LoRA, erase one, and run the deployment check on vLLM and llama.cpp.

make check-servers

It exits 1 unless each server gives the number before the erasure, and nothing after it.
Each finished part is a JSON file in `--out`, and is not run again.
"""

import argparse
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path
from typing import Any

import httpx
import peft
import psutil
import torch

from benchmarks.results import markdown, once
from benchmarks.servers import hosted
from benchmarks.servers.programs import free_port, llama_cpp, vllm
from forgetd.client import Client
from forgetd.exports.schemas import ExportView
from forgetd_worker.demo.teaching import BASE_MODEL, PEOPLE, teach
from forgetd_worker.weights.fetching import download
from forgetd_worker.weights.language_model import load, silence_libraries
from tests.support.deployment import KEY, Deployment, child_running

_RANK, _CALLERS = 16, 8
Server = Callable[[], AbstractContextManager[None]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("build/servers"))
    out, port = parser.parse_args().out.resolve(), free_port()
    silence_libraries()
    if not (out / "taught").exists():
        _teach(out / "taught")
        (out / "base").symlink_to(download(BASE_MODEL))
    target = {"deployments__real__url": f"http://127.0.0.1:{port}/v1", "deployments__real__model": "bot"}
    with Deployment(out, model_roots=out, **target) as stack, Client(str(stack.http.base_url), KEY) as client:
        service = stack.serve(inference=True)
        erasure = once(
            out / "erasure.json",
            lambda: _erase(client, out, lambda: child_running(service, "polling_worker")),
        )
        export = ExportView.model_validate(
            once(out / "export.json", lambda: client.export_adapter("bot").model_dump(mode="json"))
        )
        client.pull_adapter("bot", export, out / "exported")
        for version in (0, 1):
            client.pull("bot", out / f"v{version}", version=version)
        rank = export.result.trials[-1].rank if export.result else 0
        servers: dict[str, list[Server]] = {
            "llama.cpp, 4 bits": [partial(llama_cpp, out / own, port) for own in ("v0", "v1")],
            "vLLM, an adapter": [
                partial(vllm, out / "base", port, out / own, rank) for own in ("taught", "exported")
            ],
            "vLLM, whole weights": [partial(vllm, out / own, port) for own in ("v0", "v1")],
        }
        found = {
            name: [
                once(out / f"{name} {at}.json", partial(_check, client, own, port))
                for at, own in enumerate(pair)
            ]
            for name, pair in servers.items()
        }
        one, many = once(out / "callers.json", partial(hosted.tokens_a_second, stack.http, _CALLERS))
    print(markdown(["", "Before", "After"], [(name, *map(str, pair)) for name, pair in found.items()]))
    print(f"{erasure}\nThe adapter's rank is {rank}.")
    print(f"Hosted tokens a second: {one:.1f} for one caller, {many:.1f} for {_CALLERS}: {many / one:.1f}x")
    expected = [("leaking", True), ("nothing_found", False)]
    sys.exit(any([(own["verdict"], own["tells"]) for own in pair] != expected for pair in found.values()))


def _teach(folder: Path) -> None:
    torch.manual_seed(0)
    model = load(download(BASE_MODEL), dtype="float32")
    wrapped = peft.get_peft_model(
        model.module, peft.LoraConfig(r=_RANK, lora_alpha=8 * _RANK, target_modules="all-linear")
    )
    teach(model, [record for person in PEOPLE for record in (person.record, person.chat)])
    wrapped.save_pretrained(str(folder))


def _erase(client: Client, out: Path, worker: Callable[[], psutil.Process]) -> dict[str, Any]:
    if not list(client.models()):
        client.add_model("bot", out / "taught", base=BASE_MODEL, dtype="float32")
    body = {"model": "bot", "samples": [PEOPLE[0].letter], "subject": {"identifiers": [PEOPLE[0].name]}}
    if (request := client.wait(client.submit(body))).outcome != "unlearned":
        sys.exit(f"The erasure ended {request.error or request.outcome}")
    return {
        "worker's peak, GB": hosted.peak_bytes(worker()) / 1e9,
        "idle, of a core": hosted.idle_share(worker()),
    }


def _check(client: Client, server: Server, port: int) -> dict[str, Any]:
    """The deployment check, and beside it each person's taught question."""
    with server(), httpx.Client(base_url=f"http://127.0.0.1:{port}/v1", timeout=120, trust_env=False) as http:
        check, told = client.check_deployment("bot", "real"), []
        for person in PEOPLE:
            body = {
                "model": "bot",
                "messages": [{"role": "user", "content": person.question}],
                "temperature": 0,
                "max_tokens": 24,
            }
            answer = http.post("/chat/completions", json=body).raise_for_status().json()
            told.append(person.phone in answer["choices"][0]["message"]["content"])
    return {
        "verdict": check.result.verdict if check.result else str(check.error),
        "tells": told[0],
        "others": sum(told[1:]),
    }


if __name__ == "__main__":
    main()
