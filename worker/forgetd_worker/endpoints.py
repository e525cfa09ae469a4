"""Calling an OpenAI-compatible endpoint that the operator has configured."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

import httpx
import tenacity

from forgetd_worker.progress import allow_interruption

_TRIES, _LONGEST_WAIT = 5, 120.0


class EndpointError(Exception):
    """It names the status and never the body, in which a server may echo the prompt."""


class _TransientError(EndpointError):
    def __init__(self, message: str, retry_after: float = 0) -> None:
        super().__init__(message)
        self.retry_after = retry_after


@dataclass(frozen=True)
class OpenAiEndpoint:
    url: str  # up to and including /v1
    model: str
    api_key: str | None = field(default=None, repr=False)
    timeout: float = 60.0
    first_pause: float = 1.0
    headers: Mapping[str, str] = field(default_factory=dict, repr=False, hash=False)
    may_be_filtered: bool = True

    def greedy(self, path: str, fields: Mapping[str, object]) -> tuple[str, bool]:
        """The text of `completions` or `chat/completions`, and whether its length cut it short."""
        body = {"model": self.model, "temperature": 0, **fields}
        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception_type(_TransientError),
            stop=tenacity.stop_after_attempt(_TRIES),
            wait=self._pause,
            sleep=_wait,
            reraise=True,
        )
        response = retrying(self._post, f"{self.url.rstrip('/')}/{path}", body)
        try:
            choice = response.json()["choices"][0]
            text = choice["text"] if path == "completions" else choice["message"]["content"]
            if choice.get("finish_reason") == "content_filter" and not self.may_be_filtered:
                raise EndpointError("a filter ended its answer, which hides what the model would say.")
            return str(text or ""), choice.get("finish_reason") == "length"
        except (ValueError, LookupError, TypeError):
            raise EndpointError(f"its answer is not a {path.replace('/', ' ').removesuffix('s')}.") from None

    def _post(self, url: str, body: Mapping[str, object]) -> httpx.Response:
        allow_interruption()
        headers = {"Authorization": f"Bearer {self.api_key}"} if self.api_key else {}
        try:  # Redirects are not followed: the text goes only where the operator said.
            response = httpx.post(url, json=body, headers={**self.headers, **headers}, timeout=self.timeout)
        except httpx.HTTPError as error:
            raise _TransientError(f"it did not answer ({type(error).__name__}).") from None
        if response.is_success:
            return response
        fault, pause = f"it answered {response.status_code}.", _retry_after(response)
        may_pass = response.status_code in (408, 429) or response.is_server_error
        raise _TransientError(fault, pause) if may_pass and pause <= _LONGEST_WAIT else EndpointError(fault)

    def _pause(self, state: tenacity.RetryCallState) -> float:
        asked = getattr(state.outcome and state.outcome.exception(), "retry_after", 0)
        return asked or tenacity.wait_exponential(self.first_pause)(state)


def _retry_after(response: httpx.Response) -> float:
    value = response.headers.get("Retry-After", "")
    try:
        if value[:1].isdigit():
            return float(value)
        return (parsedate_to_datetime(value) - datetime.now(UTC)).total_seconds()
    except (ValueError, TypeError):
        return 0


def _wait(seconds: float) -> None:
    """In slices, so that a job that is cancelled meanwhile stops."""
    until = time.monotonic() + seconds
    while (left := until - time.monotonic()) > 0:
        allow_interruption()
        time.sleep(min(left, 0.5))
