"""What every way of finding spans looks like."""

from collections.abc import Sequence
from typing import Protocol

from forgetd.errors import ForgetdError, JobError, UnavailableError
from forgetd_worker.text.spans import Span


class Strategy(Protocol):
    def find(self, texts: Sequence[str]) -> list[list[Span]]:
        """Each text's spans, with their type, source and score. They may overlap, and have no role yet."""


def unavailable(strategy: str, reason: str) -> JobError:
    """A strategy that should run but cannot fails the job. Marking less in silence would leave a leak."""
    return JobError("annotator_unavailable", f"The {strategy} is unavailable: {reason}")


def not_loaded(strategy: str, error: Exception) -> ForgetdError:
    """A fault that may pass leaves the job its other attempts."""
    failure = unavailable(strategy, str(error).partition("\n")[0][:300])
    return UnavailableError(failure.code, failure.detail) if isinstance(error, UnavailableError) else failure
