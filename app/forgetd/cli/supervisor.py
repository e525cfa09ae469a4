"""Keeping one polling worker alive beside the API, as Celery does for its pool."""

import subprocess
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

import structlog

from forgetd.cli.launch import worker_command
from forgetd.jobs import transitions, workers
from forgetd.service import Service

log = structlog.get_logger(__name__)
_LONGEST_PAUSE = 30.0


@contextmanager
def supervised_worker(service: Service) -> Iterator[None]:
    worker_id, stop = workers.new_worker_id(), threading.Event()
    command = worker_command("forgetd_worker.runtime.polling_worker", worker_id)
    thread = threading.Thread(target=_keep_alive, args=(service, worker_id, command, stop), name="supervisor")
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


def _keep_alive(service: Service, worker_id: str, command: list[str], stop: threading.Event) -> None:
    pause = 0.5
    while not stop.is_set():
        started = time.monotonic()
        try:
            _run_once(service, worker_id, command, stop)
        except Exception:
            log.exception("supervising the worker failed")
        pause = 0.5 if time.monotonic() - started > _LONGEST_PAUSE else min(2 * pause, _LONGEST_PAUSE)
        stop.wait(pause)


def _run_once(service: Service, worker_id: str, command: list[str], stop: threading.Event) -> None:
    # The worker exits when its standard input closes, so it ends with this process even after SIGKILL.
    # A session of its own keeps a terminal's Ctrl-C from looking like a crash.
    with subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True) as child:
        while child.poll() is None and not stop.wait(0.2):
            pass
        child.kill()  # Nothing that a worker does needs finishing: publishing is atomic.
    with service.database.write() as session:
        workers.check_out(session, worker_id)
        if stop.is_set():
            transitions.hand_back(session, worker_id)
        else:
            log.warning("the worker died and will be restarted", exit_code=child.returncode)
            transitions.recover_crashed(session, worker_id, service.settings)
