"""What the client raises."""

import httpx

from forgetd.errors import ForgetdError


class ClientError(ForgetdError):
    """The base of the others, and a download that does not match its digest."""


class UnreachableError(ClientError):
    """The service gave no answer, however often it was tried."""


class WaitTimeoutError(ClientError):
    """The work goes on; only the waiting has ended."""


class ApiError(ClientError):
    """The service refused the call. Branch on `code`."""

    def __init__(self, response: httpx.Response) -> None:
        self.status = response.status_code
        try:
            problem = response.json()
            code, detail = str(problem["code"]), str(problem["detail"])
        except (ValueError, LookupError, TypeError):  # A proxy's own page, which could hold anything.
            code, detail = "unexpected_answer", f"The server answered {self.status}, and not as forgetd does"
        super().__init__(code, detail)
