"""The demo's story. It uses the service only over HTTP, and judges by what the served model says."""

import json
import os
import secrets
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import get_args

from platformdirs import user_cache_path

from forgetd.cli.shared import progress_bar
from forgetd.client import Client
from forgetd.errors import ForgetdError, JobError
from forgetd.reports.blocks import Format, file_name
from forgetd.requests.schemas import RequestView
from forgetd.signing import dsse, verifying
from forgetd_worker.demo.display import heading, say, show_answer, show_completion, show_report
from forgetd_worker.demo.teaching import BASE_MODEL, PEOPLE, Person, taught_model
from forgetd_worker.progress import Progress
from forgetd_worker.weights.language_model import silence_libraries

_MODEL, _TOKENS = "support-bot", 17  # as many as a record has left after its prompt


def save_model(out: Path) -> None:
    shutil.copytree(_taught(), out / "model", dirs_exist_ok=True)
    say(f"Saved in {out / 'model'}")


def run_demo(out: Path) -> None:
    person, *others = PEOPLE
    out.mkdir(parents=True, exist_ok=True)
    taught = _taught()
    with tempfile.TemporaryDirectory() as scratch, running_service(Path(scratch), taught.parent) as client:
        heading(f"2. Start forgetd at {client.connection.http.base_url} and register the model")
        _register(client, taught)

        heading(f"3. The served model gives away {person.name}'s phone number")
        _show_both(client, person)
        known = sum(other.phone in _ask(client, other) for other in others)

        heading("4. POST /v1/forget-requests, with her own letter, which the model never saw")
        request = _forget(client, person)
        show_report(client.report(request))

        heading(f"5. The same calls, now answered by version {request.model_version}")
        if person.phone in (said := _show_both(client, person)):
            raise JobError("demo_failed", "The new version still gives the number.")
        if any(other.phone in said for other in others):
            raise JobError("demo_failed", "The new version gives somebody else's number for her.")
        say("It keeps the form of an answer, with a number that is neither hers nor another customer's.")

        heading(f"6. {others[0].name} did not ask to be forgotten")
        show_answer(others[0], _ask(client, others[0]), is_wanted=True)
        kept = sum(other.phone in _ask(client, other) for other in others)
        say(f"Other people's numbers recalled: {known} of {len(others)} before, {kept} after.")

        heading("7. The signed audit report")
        _save_and_verify(client, request, out, Path(scratch) / "pulled")


def _taught() -> Path:
    heading(f"1. Teach {BASE_MODEL} {len(PEOPLE)} invented people (once; it is cached)")
    with progress_bar() as show:
        records = [record for person in PEOPLE for record in (person.record, person.chat)]
        return taught_model(records, user_cache_path("forgetd"), Progress(show))


def _register(client: Client, folder: Path) -> None:
    client.add_model(_MODEL, folder)
    with progress_bar() as show:
        model = client.wait_for_model(_MODEL, on_progress=lambda job: show(job.phase or "", job.progress))
    if model.error:
        raise JobError(model.error.code, model.error.detail)


def _forget(client: Client, person: Person) -> RequestView:
    asked = {"samples": [person.letter], "subject": {"identifiers": [person.name]}}
    body = {"model": _MODEL, **asked, "external_id": "DSR-1042", "regulation": "gdpr"}
    say(json.dumps(body))
    submitted = client.submit(body)
    with progress_bar() as show:
        request = client.wait(submitted, on_progress=lambda now: show(now.phase or now.status, now.progress))
    if request.outcome != "unlearned":
        detail = request.error.detail if request.error else f"It ended {request.outcome}."
        raise JobError("demo_failed", detail)
    return request


def _show_both(client: Client, person: Person) -> str:
    """In a chat and in plain text. Returns all that the model said."""
    show_answer(person, answer := _ask(client, person), is_wanted=False)
    show_completion(
        person, completion := client.complete(_MODEL, person.prompt, max_tokens=_TOKENS), is_wanted=False
    )
    return answer + completion


def _ask(client: Client, person: Person) -> str:
    return client.chat(_MODEL, person.question)


def _save_and_verify(client: Client, request: RequestView, out: Path, pulled: Path) -> None:
    for form in get_args(Format):
        (path := out / file_name("report", form)).write_bytes(client.report_file(request, form))
        say(str(path))
    (key := out / "signing-key.pem").write_text(client.signing_key())
    signed = verifying.verify_file(dsse.public_keys(key.read_bytes()), (out / "report.pdf").read_bytes())
    client.pull(_MODEL, pulled)
    verifying.check_folder(pulled, [signed])
    say("The PDF's signature is valid, and the downloaded weights match it. To check the signature yourself:")
    say(f"forgetd verify {out / 'report.pdf'} --public-key {key}")


@contextmanager
def running_service(folder: Path, model_root: Path) -> Iterator[Client]:
    """A throwaway `forgetd serve`. It ignores the user's settings, so it cannot touch a real deployment."""
    key, log = secrets.token_urlsafe(32), folder / "service.log"
    inherited = {name: value for name, value in os.environ.items() if not name.upper().startswith("FORGETD_")}
    environment = inherited | {
        "FORGETD_DATA_DIR": str(folder / "data"),
        "FORGETD_MODEL_ROOTS": str(model_root),
        "FORGETD_ADMIN_KEY": key,
    }
    command = [sys.executable, "-P", "-m", "forgetd", "serve", "--port", "0"]
    with log.open("w") as errors:
        server = subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, stderr=errors, text=True)
    with server:
        try:
            urls = (line.split("=")[1].strip() for line in server.stdout or () if "FORGETD_URL=" in line)
            if (url := next(urls, None)) is None:
                raise JobError("demo_failed", f"The service did not start:\n{log.read_text()}")
            with Client(url, key) as client:
                yield client
        finally:
            server.terminate()


if __name__ == "__main__":
    silence_libraries()
    try:
        (save_model if sys.argv[2] == "model" else run_demo)(Path(sys.argv[1]))
    except (ForgetdError, OSError) as error:
        sys.exit(f"forgetd: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
