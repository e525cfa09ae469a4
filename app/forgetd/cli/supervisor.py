"""Keeping workers and inference processes alive, as Celery does for its pool."""

import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from subprocess import PIPE, Popen

import structlog

from forgetd.cli.launch import worker_command
from forgetd.cli.relief import relief_for
from forgetd.jobs import workers
from forgetd.service import Service
from forgetd.workflows import attempts

log = structlog.get_logger(__name__)
_LONGEST_PAUSE, _LOOK_EVERY = 30.0, 1.0
Ended = Callable[[bool], bool]  # Told whether the child was stopped on purpose; says if a job was lost.


@dataclass(frozen=True)
class Child:
    name: str
    command: list[str]
    ended: Ended = lambda _: False
    environment: Mapping[str, str] = field(default_factory=dict)
    stop_with: signal.Signals = signal.SIGKILL  # Its work needs no finishing: publishing is atomic.
    # For one that ends by itself. More of its environment once it is wanted, and None until then.
    on_demand: Callable[[], Mapping[str, str] | None] | None = None


def supervised_worker(service: Service) -> AbstractContextManager[None]:
    first, second = workers.new_worker_id(), workers.new_worker_id()
    relief = _worker(service, "relief worker", second, "--until-idle")
    relief = replace(relief, on_demand=partial(relief_for, service, first))
    return supervised(_worker(service, "worker", first), relief)


def _worker(service: Service, name: str, worker_id: str, *flags: str) -> Child:
    def release_its_job(was_stopped: bool) -> bool:
        with service.database.write() as session:
            workers.check_out(session, worker_id)
            if was_stopped:
                attempts.hand_back(session, worker_id)
            return attempts.recover_crashed(session, service, worker_id)

    command = worker_command("forgetd_worker.runtime.polling_worker", worker_id, *flags)
    return Child(name, command, release_its_job)


def supervised_inference() -> AbstractContextManager[None]:
    return supervised(Child("inference", worker_command("forgetd_worker.inference", "--supervised")))


def exit_with_supervisor() -> None:
    """For a child. Its standard input closes when the supervisor ends, even by SIGKILL."""

    def watch() -> None:
        os.read(sys.stdin.fileno(), 1)  # Nothing is ever written.
        os._exit(0)

    threading.Thread(target=watch, daemon=True).start()


@contextmanager
def supervised(*children: Child) -> Iterator[None]:
    stop = threading.Event()
    with ThreadPoolExecutor(len(children), "supervisor") as threads:
        try:
            for child in children:
                threads.submit(_keep_alive, child, stop)
            yield
        finally:
            stop.set()


def _keep_alive(child: Child, stop: threading.Event) -> None:
    pause = 0.5
    while not stop.is_set():
        started, had_a_job = time.monotonic(), False
        try:
            if (environment := child.on_demand() if child.on_demand else {}) is None:
                stop.wait(_LOOK_EVERY)
                continue
            exit_code = _run_once(replace(child, environment={**child.environment, **environment}), stop)
            if not stop.is_set() and (exit_code or not child.on_demand):
                log.warning("a child died and will be restarted", child=child.name, exit_code=exit_code)
            was_stopped = stop.is_set() or exit_code == -signal.SIGTERM  # systemd signals them all.
            had_a_job = child.ended(was_stopped)
        except Exception:
            log.exception("supervising failed", child=child.name)
        # A job that kills workers has its own limit, and must not keep the other jobs waiting.
        can_start = had_a_job or time.monotonic() - started > _LONGEST_PAUSE
        pause = 0.5 if can_start else min(2 * pause, _LONGEST_PAUSE)
        stop.wait(pause)


def _run_once(child: Child, stop: threading.Event) -> int:
    environment = {**os.environ, **child.environment}
    # A session of its own keeps a terminal's Ctrl-C from looking like a crash.
    with Popen(child.command, stdin=PIPE, env=environment, start_new_session=True) as process:
        while process.poll() is None and not stop.wait(0.2):
            pass
        process.send_signal(child.stop_with)
    return process.returncode
