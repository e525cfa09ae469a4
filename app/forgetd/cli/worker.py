"""`forgetd worker`."""

import signal
import socket
import threading
from contextlib import closing

from sqlalchemy.exc import SQLAlchemyError

from forgetd.cli.gpus import run_one_for_each, visible_gpus
from forgetd.cli.launch import become
from forgetd.cli.supervisor import supervised_worker
from forgetd.database.connection import Database
from forgetd.errors import SetupError
from forgetd.jobs.workers import count_alive
from forgetd.settings import Settings
from forgetd.workflows.startup import open_service


def run_worker(settings: Settings, *, per_gpu: bool = False) -> None:
    if per_gpu and ":" in settings.device:
        raise SetupError("invalid_setting", "--per-gpu chooses the devices itself: unset FORGETD_DEVICE.")
    with open_service(settings) as service:  # A bad setting is reported here, not by a crashing child.
        if per_gpu:
            run_one_for_each(visible_gpus(), _stop_on_signals())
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
