"""Housekeeping on a thread of its own."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import structlog

log = structlog.get_logger(__name__)
_PATIENCE_SECONDS = 10


@contextmanager
def repeating(action: Callable[[], None], seconds: float) -> Iterator[None]:
    """Run `action` again and again for as long as the block runs. A failure is logged and ends nothing."""
    stop = threading.Event()

    def repeat() -> None:
        while not stop.is_set():
            try:
                action()
            except Exception:
                log.exception("housekeeping failed")
            stop.wait(seconds)

    thread = threading.Thread(target=repeat, name="housekeeping", daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join(_PATIENCE_SECONDS)
