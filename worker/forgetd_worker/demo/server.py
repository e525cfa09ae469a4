"""A throwaway `forgetd serve`, and the few calls that the demo makes to it."""

import hashlib
import os
import secrets
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import httpx

from forgetd.errors import JobError


@contextmanager
def running_service(folder: Path, model_root: Path) -> Iterator[httpx.Client]:
    """It ignores the user's own FORGETD_* settings, so that it cannot touch a real deployment."""
    key, log = secrets.token_urlsafe(32), folder / "service.log"
    environment = {
        name: value for name, value in os.environ.items() if not name.upper().startswith("FORGETD_")
    }
    environment |= {
        "FORGETD_DATA_DIR": str(folder / "data"),
        "FORGETD_MODEL_ROOTS": str(model_root),
        "FORGETD_ADMIN_KEY": key,
    }
    command = [sys.executable, "-P", "-m", "forgetd", "serve", "--port", "0"]
    with (
        log.open("w") as errors,
        subprocess.Popen(
            command, env=environment, stdout=subprocess.PIPE, stderr=errors, text=True
        ) as server,
    ):
        try:
            url = next(
                (line.split("=")[1].strip() for line in server.stdout or () if "FORGETD_URL=" in line), None
            )
            if url is None:
                raise JobError("demo_failed", f"The service did not start:\n{log.read_text()}")
            headers = {"Authorization": f"Bearer {key}"}
            with httpx.Client(base_url=url, headers=headers, timeout=120, trust_env=False) as client:
                yield client
        finally:
            server.terminate()


def call(client: httpx.Client, method: str, path: str, body: object = None) -> dict[str, Any]:
    response = client.request(method, path, json=body)
    answer: dict[str, Any] = response.json()
    if response.is_error:
        raise JobError("demo_failed", f"{method} {path} answered {response.status_code}: {answer['detail']}")
    return answer


def download_version(client: httpx.Client, model: str, number: int, folder: Path) -> Path:
    version = f"/v1/models/{model}/versions/{number}"
    folder.mkdir()
    for file in call(client, "GET", version)["files"]:
        digest = hashlib.sha256()
        with (
            client.stream("GET", f"{version}/files/{file['path']}") as response,
            (folder / file["path"]).open("wb") as out,
        ):
            for chunk in response.raise_for_status().iter_bytes():
                digest.update(chunk)
                out.write(chunk)
        if digest.hexdigest() != file["sha256"]:
            raise JobError("demo_failed", f"{file['path']} does not match its digest.")
    return folder
