"""`forgetd worker --per-gpu`: one worker for each GPU, which sees that GPU alone."""

import os
import signal
import subprocess
import sys
import threading

import structlog

from forgetd.errors import SetupError

log = structlog.get_logger(__name__)
_RESTART_SECONDS = 5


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
    workers = {gpu: _start(gpu) for gpu in gpus}
    while not stop.wait(_RESTART_SECONDS):
        for gpu, worker in workers.items():
            if worker.poll() is not None:
                log.warning("a worker ended and will be restarted", gpu=gpu, exit_code=worker.returncode)
                workers[gpu] = _start(gpu)
    for worker in workers.values():
        worker.send_signal(signal.SIGTERM)
    for worker in workers.values():
        worker.wait()


def _start(gpu: str) -> subprocess.Popen[bytes]:
    # A session of its own, so that Ctrl-C reaches it once, from here.
    command, own = [sys.executable, "-P", "-m", "forgetd", "worker"], {"CUDA_VISIBLE_DEVICES": gpu}
    return subprocess.Popen(command, env=os.environ | own, start_new_session=True)
