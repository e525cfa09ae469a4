"""Starting the worker package. It is run as a process, never imported, so that the API needs no torch."""

import os
import sys
from importlib.util import find_spec
from typing import NoReturn

from forgetd.errors import SetupError


def worker_command(module: str, *arguments: str) -> list[str]:
    if missing := [name for name in ("torch", "transformers", "faker") if find_spec(name) is None]:
        raise SetupError(
            "worker_not_installed",
            f"A worker needs {', '.join(missing)}. Install forgetd with its `worker` extra. "
            "To serve the API alone, set FORGETD_BROKER_URL and run the workers elsewhere.",
        )
    return [sys.executable, "-P", "-m", module, *arguments]  # -P: import nothing from the working directory.


def become(module: str, *arguments: str) -> NoReturn:
    os.execv(sys.executable, worker_command(module, *arguments))
