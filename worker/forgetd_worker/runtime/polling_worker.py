"""The worker of embedded mode. It polls the job table, and lives as long as its supervisor."""

import os
import sys
import threading
import time

from forgetd.jobs.sweep import sweeping
from forgetd.logs import configure_logging
from forgetd.service import open_service
from forgetd.settings import load_settings

_POLL_SECONDS = 0.05


def main(worker_id: str) -> None:
    threading.Thread(target=_exit_with_supervisor, daemon=True).start()
    configure_logging()
    from forgetd_worker.runtime.runner import Runner  # Importing torch takes seconds: watch the pipe first.

    with open_service(load_settings()) as service, sweeping(service, worker_id):
        runner = Runner(service)
        while True:
            if not runner.run_next(worker_id):
                time.sleep(_POLL_SECONDS)


def _exit_with_supervisor() -> None:
    os.read(sys.stdin.fileno(), 1)  # Nothing is ever written: this returns when the pipe closes.
    os._exit(0)


if __name__ == "__main__":
    main(sys.argv[1])
