"""The Celery application. Pool processes are spawned, so they find it by importing this module."""

from contextlib import ExitStack
from functools import cache
from typing import TYPE_CHECKING, Any

from celery import Celery, Task, signals

from forgetd.broker import WAKE_TASK
from forgetd.logs import configure_logging
from forgetd.settings import load_settings
from forgetd.workflows.startup import open_service
from forgetd.workflows.sweep import wake_if_needed

if TYPE_CHECKING:
    from forgetd_worker.runtime.runner import Runner

app = Celery("forgetd")
_open_for_life = ExitStack()


@app.task(name=WAKE_TASK, bind=True)
def wake(task: "Task[Any, None]") -> None:
    """Run the oldest job that can run. One at a time, so that a stopping worker takes no other."""
    runner = _runner()
    if runner.run_next(str(task.request.hostname)):
        wake_if_needed(runner.service)


@signals.setup_logging.connect
@signals.celeryd_after_setup.connect  # By then Celery has taken the warnings over.
def _use_our_logging(**_: object) -> None:
    configure_logging()


@signals.worker_process_init.connect
def _warm_up(**_: object) -> None:
    configure_logging()
    _runner()


@cache
def _runner() -> "Runner":
    from forgetd_worker.runtime.runner import Runner  # Only the pool process needs torch.

    return Runner(_open_for_life.enter_context(open_service(load_settings())))
