"""`forgetd worker`. With `--per-gpu`, one worker for each GPU, which sees that GPU alone."""

import os
import signal
import socket
import subprocess
import sys
import threading
from contextlib import closing
from signal import SIGTERM

from sqlalchemy.exc import SQLAlchemyError

from forgetd.cli.launch import become
from forgetd.cli.supervisor import Child, supervised, supervised_worker
from forgetd.database.connection import Database
from forgetd.errors import SetupError
from forgetd.jobs.workers import count_alive
from forgetd.settings import Settings
from forgetd.workflows.startup import open_service


def run_worker(settings: Settings, *, per_gpu: bool = False) -> None:
    if per_gpu and settings.device not in ("auto", "cuda"):
        raise SetupError("invalid_setting", "--per-gpu chooses the devices itself: unset FORGETD_DEVICE.")
    with open_service(settings) as service:  # A bad setting is reported here, not by a crashing child.
        if per_gpu:
            gpus = visible_gpus()
            check_torch_can_use_them()
            run_one_for_each(gpus, _stop_on_signals())
            return
        if not service.broker:
            stop = _stop_on_signals()
            with supervised_worker(service):
                stop.wait()
            return
    become("forgetd_worker.runtime.celery_worker")


def _stop_on_signals() -> threading.Event:
    stop = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stop.set())
    return stop


def one_is_alive_here(settings: Settings) -> bool:
    try:
        with closing(Database(settings)) as database, database.read() as session:
            return count_alive(session, socket.gethostname()) > 0
    except SQLAlchemyError:
        return False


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


def check_torch_can_use_them() -> None:
    """Otherwise the workers would start, and fail every job that they took."""
    command = [sys.executable, "-P", "-c", "import torch; torch.cuda.init()"]
    if (tried := subprocess.run(command, capture_output=True, text=True, check=False)).returncode:
        reason = tried.stderr.strip().rpartition("\n")[2]
        raise SetupError("no_gpu", f"--per-gpu found a GPU, but torch cannot use it. {reason}")


def run_one_for_each(gpus: list[str], stop: threading.Event) -> None:
    command = [sys.executable, "-P", "-m", "forgetd", "worker"]
    on_it = {"FORGETD_DEVICE": "cuda"}  # `auto` would take the CPU if torch cannot use the driver.
    workers = [  # SIGTERM lets each hand its job back.
        Child(
            f"worker on {gpu}", command, environment={"CUDA_VISIBLE_DEVICES": gpu, **on_it}, stop_with=SIGTERM
        )
        for gpu in gpus
    ]
    with supervised(*workers):
        stop.wait()
