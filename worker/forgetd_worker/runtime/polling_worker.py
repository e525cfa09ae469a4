"""The worker of embedded mode. It polls the job table, and lives as long as its supervisor.

With `--until-idle` it ends once it finds no job.
"""

import sys
import time

from forgetd.cli.supervisor import exit_with_supervisor
from forgetd.logs import configure_logging
from forgetd.settings import load_settings
from forgetd.workflows.startup import open_service
from forgetd.workflows.sweep import sweeping

_POLL_SECONDS = 0.05


def main(worker_id: str, *, until_idle: bool = False) -> None:
    exit_with_supervisor()
    configure_logging()
    from forgetd_worker.runtime.runner import Runner  # Importing torch takes seconds: watch the pipe first.

    with open_service(load_settings()) as service, sweeping(service, worker_id):
        runner = Runner(service)
        while (has_run := runner.run_next(worker_id)) or not until_idle:
            if not has_run:
                time.sleep(_POLL_SECONDS)


if __name__ == "__main__":
    main(sys.argv[1], until_idle="--until-idle" in sys.argv)
