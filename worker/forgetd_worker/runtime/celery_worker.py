"""The worker of a deployment: Celery on Redis, with the sweep in its main process."""

from contextlib import ExitStack

import structlog
from celery import signals

from forgetd.broker import QUEUE, celery_config, queue_of
from forgetd.jobs import workers
from forgetd.logs import configure_logging
from forgetd.repeating import repeating
from forgetd.settings import load_settings
from forgetd.workflows import attempts
from forgetd.workflows.startup import open_service
from forgetd.workflows.sweep import sweeping
from forgetd_worker.runtime.celery_app import app

log = structlog.get_logger(__name__)


def main() -> None:
    configure_logging()
    settings, worker_id = load_settings(), workers.new_worker_id()
    assert settings.broker_url, "`forgetd worker` starts this only when there is a broker"
    app.conf.update(celery_config(settings.broker_url.get_secret_value()))
    with open_service(settings) as service, ExitStack() as until_the_end:

        def hand_back() -> None:
            """Voids the pool process's claim, so it stops at its next checkpoint."""
            with service.database.write() as session:
                attempts.hand_back(session, worker_id)

        @signals.worker_shutting_down.connect
        def keep_handing_back(**_: object) -> None:
            """A pool process that already has a wake-up may claim a job after the signal."""
            until_the_end.enter_context(repeating(hand_back, 0.5))

        log.info("worker started", worker_id=worker_id)
        try:
            with sweeping(service, worker_id):
                alone = ("--without-gossip", "--without-mingle", "--without-heartbeat")
                queues = ",".join(map(queue_of, settings.worker_models)) or QUEUE
                app.worker_main(["--quiet", "worker", "--hostname", worker_id, "--queues", queues, *alone])
        finally:
            with service.database.write() as session:
                attempts.hand_back(session, worker_id)
                workers.check_out(session, worker_id)


if __name__ == "__main__":
    main()
