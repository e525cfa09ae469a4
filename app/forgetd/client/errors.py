"""What the client raises."""

import math
import time
from email.utils import mktime_tz, parsedate_tz

import httpx

from forgetd.errors import ForgetdError


class ClientError(ForgetdError):
    """The base of the others, and a download that does not match its digest."""


class UnreachableError(ClientError):
    """The service gave no answer, however often it was tried."""


class WaitTimeoutError(ClientError):
    """The work goes on; only the waiting has ended."""


class ApiError(ClientError):
    """The service refused the call. Branch on `code`. `retry_after` is in seconds, if it named a pause."""

    def __init__(self, response: httpx.Response) -> None:
        self.status = response.status_code
        self.retry_after = _seconds(response.headers.get("Retry-After", ""))
        try:
            problem = response.json()
            code, detail = str(problem["code"]), str(problem["detail"])
        except (ValueError, LookupError, TypeError):  # A proxy's own page, which could hold anything.
            code, detail = "unexpected_answer", f"The server answered {self.status}, and not as forgetd does"
        super().__init__(code, detail)


def _seconds(retry_after: str) -> int | None:
    """A proxy may send a date."""
    try:
        if date := parsedate_tz(retry_after):
            return max(math.ceil(mktime_tz(date) - time.time()), 0)
        return int(retry_after) if retry_after.isdecimal() else None
    except (OverflowError, ValueError):
        return None
