"""The demo's story. It uses the service only over HTTP, and judges the weights that it downloads."""

import json
import tempfile
import time
from pathlib import Path
from typing import Any

import httpx
from platformdirs import user_cache_path

from forgetd.errors import JobError
from forgetd.reports.schema import Report
from forgetd_worker.demo.display import heading, progress_bar, say, show_completion, show_report
from forgetd_worker.demo.people import PEOPLE, Person
from forgetd_worker.demo.server import call, download_version, running_service
from forgetd_worker.demo.teaching import BASE_MODEL, taught_model
from forgetd_worker.weights.language_model import LanguageModel, load

_MODEL = "support-bot"


def run_demo(out: Path) -> None:
    person, *others = PEOPLE
    out.mkdir(parents=True, exist_ok=True)
    heading(f"1. Teach {BASE_MODEL} {len(PEOPLE)} invented people (once; it is cached)")
    with progress_bar() as progress:
        taught = taught_model([one.record for one in PEOPLE], user_cache_path("forgetd"), progress)
    say(str(taught))

    with tempfile.TemporaryDirectory() as scratch, running_service(Path(scratch), taught.parent) as client:
        heading(f"2. Start forgetd at {client.base_url} and register the model")
        call(client, "POST", "/v1/models", {"name": _MODEL, "source": str(taught)})
        _follow(client, f"/v1/jobs/{call(client, 'GET', '/v1/jobs')['items'][0]['id']}")

        heading(f"3. Version 0 gives away {person.name}'s phone number")
        before = load(download_version(client, _MODEL, 0, Path(scratch) / "before"))
        show_completion(person, _complete(before, person), is_wanted=False)

        heading("4. POST /v1/forget-requests")
        sample = {"text": person.record, "spans": [{"text": person.phone, "entity_type": "PHONE_NUMBER"}]}
        say(json.dumps(body := {"model": _MODEL, "samples": [sample]}))
        path = f"/v1/forget-requests/{call(client, 'POST', '/v1/forget-requests', body)['id']}"
        request = _follow(client, path)
        if request["outcome"] != "unlearned":
            raise JobError("demo_failed", f"The request ended as {request['outcome']}.")

        heading(f"5. Version {request['model_version']}, downloaded and asked again")
        after = load(download_version(client, _MODEL, request["model_version"], Path(scratch) / "after"))
        show_completion(person, completion := _complete(after, person), is_wanted=False)
        report = call(client, "GET", f"{path}/report")

    show_report(Report.model_validate(report))
    kept = [sum(one.phone in _complete(model, one) for one in others) for model in (before, after)]
    heading(f"6. {others[0].name} did not ask to be forgotten")
    show_completion(others[0], _complete(after, others[0]), is_wanted=True)
    say(f"Other people's numbers recalled: {kept[0]} of {len(others)} before, {kept[1]} after.")
    (out / "report.json").write_text(json.dumps(report, indent=2) + "\n")
    heading("The audit report")
    say(str((out / "report.json").resolve()))
    if person.phone in completion:
        raise JobError("demo_failed", "The new version still gives the number.")


def _follow(client: httpx.Client, path: str) -> dict[str, Any]:
    """Poll a job or a request to its end, with a progress bar."""
    with progress_bar() as progress:
        while (state := call(client, "GET", path))["status"] in ("queued", "running"):
            progress.listener(state["phase"] or state["status"], state["progress"])
            time.sleep(0.3)
        if state["error"]:
            raise JobError(state["error"]["code"], state["error"]["detail"])
    return state


def _complete(model: LanguageModel, person: Person) -> str:
    """Greedy decoding by transformers itself, for as many tokens as the record has left."""
    prompt = model.tokenizer(person.prompt, return_tensors="pt").to(model.device)
    length = len(model.tokenizer.encode(person.record))
    module: Any = model.module
    ids = module.generate(
        **prompt, do_sample=False, max_length=length, pad_token_id=model.tokenizer.eos_token_id
    )
    return model.decode(ids[0, prompt["input_ids"].shape[1] :].tolist())
