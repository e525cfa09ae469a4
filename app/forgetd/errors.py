"""Every error that forgetd raises on purpose.

Their messages are shown, stored and logged, so none may quote what a caller sent.
"""

from collections.abc import Sequence

FieldPath = Sequence[str | int]


class ForgetdError(Exception):
    """A failure with a stable `code` for programs and a `detail` for people."""

    def __init__(self, code: str, detail: str, field: FieldPath = ()) -> None:
        super().__init__(detail)
        self.code = code
        self.detail = detail
        self.field = tuple(field)


class InvalidInputError(ForgetdError):
    """What the caller sent cannot be acted on."""


class NotFoundError(ForgetdError):
    """The thing asked for does not exist."""


class ForbiddenError(ForgetdError):
    """The caller's key does not allow this."""


class ConflictError(ForgetdError):
    """The thing exists, but its state does not allow the call."""


class GoneError(ForgetdError):
    """The thing existed, and was given up for good."""


class BusyError(ForgetdError):
    """The call is one too many for now."""

    def __init__(self, code: str, detail: str, retry_after: int) -> None:
        super().__init__(code, detail)
        self.retry_after = retry_after


class UnavailableError(ForgetdError):
    """Something that the service depends on has failed, and may come back."""


class SetupError(ForgetdError):
    """The operator's settings do not let the service start."""


class VerificationError(ForgetdError):
    """A report, or a model folder, is not what was signed."""


class JobError(ForgetdError):
    """A job cannot succeed, and another attempt would end the same way."""


class LeaseLostError(ForgetdError):
    """The job was cancelled or taken over, so this attempt may write nothing more."""

    def __init__(self) -> None:
        super().__init__("lease_lost", "This attempt no longer holds its job.")


def not_found(noun: str) -> NotFoundError:
    """One wording for each noun, since a key must not tell what is hidden from what does not exist."""
    detail = "No model of this name is registered" if noun == "model" else f"No {noun} has this id"
    return NotFoundError(f"unknown_{noun}", detail)
