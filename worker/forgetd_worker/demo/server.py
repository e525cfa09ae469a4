"""A throwaway `forgetd serve`."""

import os
import secrets
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from forgetd.client import Client
from forgetd.errors import JobError


@contextmanager
def running_service(folder: Path, model_root: Path) -> Iterator[Client]:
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
            with Client(url, key) as client:
                yield client
        finally:
            server.terminate()
