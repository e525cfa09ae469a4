"""The worker of embedded mode. It waits for a wake-up file, and lives as long as its supervisor.

With `--until-idle` it ends once it finds no job.
"""

import sys
import time
from pathlib import Path

from forgetd.cli.supervisor import exit_with_supervisor
from forgetd.logs import configure_logging
from forgetd.settings import load_settings
from forgetd.workflows.startup import open_service
from forgetd.workflows.sweep import sweeping

_GLANCE_SECONDS = 0.05
_POLL_SECONDS = 2  # Nothing announces a job whose pause has ended, or one that another machine has queued.


def main(worker_id: str, *, until_idle: bool = False) -> None:
    exit_with_supervisor()
    configure_logging()
    from forgetd_worker.runtime.runner import Runner  # Importing torch takes seconds: watch the pipe first.

    with open_service(load_settings()) as service, sweeping(service, worker_id):
        runner = Runner(service)
        while True:
            seen = _touched_at(service.settings.wake_path)
            if runner.run_next(worker_id):
                continue
            if until_idle:
                return
            wait_for_a_touch(service.settings.wake_path, seen, _POLL_SECONDS)


def wait_for_a_touch(path: Path, seen: int, seconds: float) -> None:
    deadline = time.monotonic() + seconds
    while _touched_at(path) == seen and time.monotonic() < deadline:
        time.sleep(_GLANCE_SECONDS)


def _touched_at(path: Path) -> int:
    return path.stat().st_mtime_ns if path.exists() else 0


if __name__ == "__main__":
    main(sys.argv[1], until_idle="--until-idle" in sys.argv)
