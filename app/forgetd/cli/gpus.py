"""`forgetd worker --per-gpu`: one worker for each GPU, which sees that GPU alone."""

import os
import subprocess
import sys
import threading
from signal import SIGTERM

from forgetd.cli.supervisor import Child, supervised
from forgetd.errors import SetupError


def visible_gpus() -> list[str]:
    """Without torch, which this process must not load."""
    if (listed := os.environ.get("CUDA_VISIBLE_DEVICES")) is None:
        query = ["nvidia-smi", "--query-gpu=uuid", "--format=csv,noheader"]
        try:
            listed = subprocess.run(query, capture_output=True, text=True, check=True, timeout=60).stdout
        except (OSError, subprocess.SubprocessError):
            listed = ""
    if gpus := [name for name in listed.replace(",", " ").split() if name != "-1"]:
        return gpus
    raise SetupError("no_gpu", "--per-gpu found no GPU in CUDA_VISIBLE_DEVICES or through nvidia-smi.")


def run_one_for_each(gpus: list[str], stop: threading.Event) -> None:
    command = [sys.executable, "-P", "-m", "forgetd", "worker"]
    workers = [  # SIGTERM lets each hand its job back.
        Child(f"worker on {gpu}", command, environment={"CUDA_VISIBLE_DEVICES": gpu}, stop_with=SIGTERM)
        for gpu in gpus
    ]
    with supervised(*workers):
        stop.wait()
