"""Logging that cannot repeat a user's text.

An exception's message may quote a database row or a sample, so a log line shows its type and where it was
raised, never what it said. That holds for warnings, and for the records of libraries too.
"""

import logging
import sys
import threading
import traceback
import warnings

import structlog
from structlog.typing import EventDict, Processor, WrappedLogger


def configure_logging() -> None:
    shared: list[Processor] = [
        structlog.contextvars.merge_contextvars,
        structlog.stdlib.add_log_level,
        structlog.processors.TimeStamper(fmt="iso", utc=True),
        _hide_exception_message,
    ]
    structlog.configure(
        processors=[*shared, structlog.stdlib.ProcessorFormatter.wrap_for_formatter],
        logger_factory=structlog.stdlib.LoggerFactory(),
        cache_logger_on_first_use=True,
    )
    renderer = structlog.dev.ConsoleRenderer() if sys.stderr.isatty() else structlog.processors.JSONRenderer()
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(structlog.stdlib.ProcessorFormatter(processor=renderer, foreign_pre_chain=shared))
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    for package in ("forgetd", "forgetd_worker"):
        logging.getLogger(package).setLevel(logging.INFO)
    warnings.showwarning = _log_warning
    sys.excepthook = lambda _kind, error, _trace: _log_uncaught(error)
    threading.excepthook = lambda caught: _log_uncaught(caught.exc_value)


def _log_uncaught(error: BaseException | None) -> None:
    structlog.get_logger(__name__).error("uncaught error", exc_info=error)


def _log_warning(
    message: object,
    category: type[Warning],
    filename: str,
    lineno: int,
    file: object = None,
    line: object = None,
) -> None:
    structlog.get_logger(__name__).warning(category.__name__, raised_at=f"{filename}:{lineno}")


def _hide_exception_message(_logger: WrappedLogger, _level: str, event: EventDict) -> EventDict:
    info = event.pop("exc_info", None)
    error = sys.exception() if info is True else info[1] if isinstance(info, tuple) else info
    if isinstance(error, BaseException):
        if record := event.get("_record"):  # Celery and asyncio put the message into their own.
            event["event"] = f"error in {record.name}"
        event["error"] = type(error).__name__
        frames = traceback.walk_tb(error.__traceback__)
        event["stack"] = " > ".join(f"{frame.f_globals.get('__name__')}:{line}" for frame, line in frames)
    return event
