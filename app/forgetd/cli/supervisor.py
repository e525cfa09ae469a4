"""Keeping a polling worker or an inference process alive beside the API, as Celery does for its pool."""

import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager

import structlog

from forgetd.cli.launch import worker_command
from forgetd.jobs import workers
from forgetd.service import Service
from forgetd.workflows import attempts

log = structlog.get_logger(__name__)
_LONGEST_PAUSE = 30.0
Ended = Callable[[bool], bool]  # Told whether the child was stopped on purpose; says if a job was lost.


def supervised_worker(service: Service) -> AbstractContextManager[None]:
    worker_id = workers.new_worker_id()

    def release_its_job(was_stopped: bool) -> bool:
        with service.database.write() as session:
            workers.check_out(session, worker_id)
            if was_stopped:
                attempts.hand_back(session, worker_id)
            return attempts.recover_crashed(session, service, worker_id)

    return _supervised(
        "worker", worker_command("forgetd_worker.runtime.polling_worker", worker_id), release_its_job
    )


def supervised_inference() -> AbstractContextManager[None]:
    return _supervised(
        "inference", worker_command("forgetd_worker.inference", "--supervised"), lambda _: False
    )


def exit_with_supervisor() -> None:
    """For a child. Its standard input closes when the supervisor ends, even by SIGKILL."""

    def watch() -> None:
        os.read(sys.stdin.fileno(), 1)  # Nothing is ever written.
        os._exit(0)

    threading.Thread(target=watch, daemon=True).start()


@contextmanager
def _supervised(name: str, command: list[str], ended: Ended) -> Iterator[None]:
    stop = threading.Event()
    thread = threading.Thread(target=_keep_alive, args=(name, command, ended, stop), name="supervisor")
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


def _keep_alive(name: str, command: list[str], ended: Ended, stop: threading.Event) -> None:
    pause = 0.5
    while not stop.is_set():
        started, had_a_job = time.monotonic(), False
        try:
            exit_code = _run_once(command, stop)
            if not stop.is_set():
                log.warning("a child died and will be restarted", child=name, exit_code=exit_code)
            had_a_job = ended(stop.is_set() or exit_code == -signal.SIGTERM)  # systemd signals them all.
        except Exception:
            log.exception("supervising failed", child=name)
        # A job that kills workers has its own limit, and must not keep the other jobs waiting.
        can_start = had_a_job or time.monotonic() - started > _LONGEST_PAUSE
        pause = 0.5 if can_start else min(2 * pause, _LONGEST_PAUSE)
        stop.wait(pause)


def _run_once(command: list[str], stop: threading.Event) -> int:
    # A session of its own keeps a terminal's Ctrl-C from looking like a crash.
    with subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True) as child:
        while child.poll() is None and not stop.wait(0.2):
            pass
        child.kill()  # Nothing that a child does needs finishing: publishing is atomic.
    return child.returncode
