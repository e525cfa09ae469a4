"""The half of the harness that runs inside forgetd's processes: it stops one at a chosen place.

The harness writes `armed`. The first process to reach the place renames it to `sprung-PID` and waits until
that file is gone, while the harness does its harm from outside.
"""

import json
import os
import signal
import time
from contextlib import suppress
from functools import wraps
from pathlib import Path

import structlog
from sqlalchemy import event

from forgetd.workflows import publish, submit
from forgetd_worker.runtime.lease import Lease
from forgetd_worker.weights.copies import Scratch

FOLDER = Path(os.environ["TRAP_FOLDER"])


def install():
    follow(Lease, "checkpoint", lambda _lease, phase, _progress: reach(phase))
    follow(submit, "accept", lambda *_: reach("accepted"))
    follow(Scratch, "__init__", lambda *_: (FOLDER / f"ready-{os.getpid()}").touch())
    for name in ("finish_preparing", "finish_forgetting"):
        setattr(publish, name, around_the_commit(getattr(publish, name)))


def follow(owner, name, then):
    real = getattr(owner, name)

    @wraps(real)
    def followed(*arguments):
        result = real(*arguments)
        then(*arguments)
        return result

    setattr(owner, name, followed)


def around_the_commit(finish):
    def finishing(session, *arguments):
        reach("written")  # The files are in the store, and no row is locked yet.
        finish(session, *arguments)
        event.listen(session, "before_commit", lambda _: (session.flush(), reach("before_commit")))
        event.listen(session, "after_commit", lambda _: reach("after_commit"))

    return finishing


def reach(place):
    running = structlog.contextvars.get_contextvars().get("request_ids", ())
    if any((FOLDER / f"deadly-{one}").exists() for one in running):
        os.kill(os.getpid(), signal.SIGKILL)
    with suppress(FileNotFoundError):
        if (trap := json.loads((FOLDER / "armed").read_text()))["place"] == place:
            sprung = (FOLDER / "armed").rename(FOLDER / f"sprung-{os.getpid()}")
            if trap.get("poison"):
                return poison_while(sprung)
            if trap.get("raising"):
                raise ValueError(trap["raising"])
            while sprung.exists():
                time.sleep(0.005)
    return None


def poison_while(sprung):
    """Every layer whose output a loss is differentiated through gives NaN."""
    import torch

    def spoil(_module, _inputs, output):
        if not sprung.exists():
            hook.remove()
        elif isinstance(output, torch.Tensor) and output.requires_grad:
            return output * torch.nan
        return None

    hook = torch.nn.modules.module.register_module_forward_hook(spoil)
