"""Calling an OpenAI-compatible endpoint that the operator has configured."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any

import httpx

from forgetd_worker.progress import SILENT, Progress

_TRIES, _LONGEST_WAIT = 5, 120.0


class EndpointError(Exception):
    """It names the status and never the body, in which a server may echo the prompt."""


@dataclass(frozen=True)
class OpenAiEndpoint:
    url: str  # up to and including /v1
    model: str
    api_key: str | None = field(default=None, repr=False)
    timeout: float = 60.0
    first_pause: float = 1.0

    def greedy(
        self, path: str, fields: Mapping[str, object], progress: Progress = SILENT
    ) -> tuple[str, bool]:
        """The text of `completions` or `chat/completions`, and whether its length cut it short."""
        body = {"model": self.model, "temperature": 0, **fields}
        response = self._post(f"{self.url.rstrip('/')}/{path}", body, progress)
        try:
            choice = response.json()["choices"][0]
            text = choice["text"] if path == "completions" else choice["message"]["content"]
            return str(text or ""), choice.get("finish_reason") == "length"
        except (ValueError, LookupError, TypeError):
            raise EndpointError(f"its answer is not a {path.replace('/', ' ').removesuffix('s')}.") from None

    def _post(self, url: str, body: dict[str, Any], progress: Progress) -> httpx.Response:
        headers = {"Authorization": f"Bearer {self.api_key}"} if self.api_key else {}
        for tried in range(_TRIES):
            pause = self.first_pause * 2**tried
            try:
                # Redirects are not followed: the text goes only where the operator said.
                response = httpx.post(url, json=body, headers=headers, timeout=self.timeout)
            except httpx.HTTPError as error:
                fault = f"it did not answer ({type(error).__name__})"
            else:
                if response.is_success:
                    return response
                fault = f"it answered {response.status_code}"
                pause = _retry_after(response) or pause
                if (
                    not (response.status_code in (408, 429) or response.is_server_error)
                    or pause > _LONGEST_WAIT
                ):
                    break
            if tried + 1 < _TRIES:
                _wait(pause, progress)
        raise EndpointError(f"{fault}.")


def _retry_after(response: httpx.Response) -> float | None:
    value = response.headers.get("Retry-After", "")
    try:
        return (
            float(value)
            if value[:1].isdigit()
            else (parsedate_to_datetime(value) - datetime.now(UTC)).total_seconds()
        )
    except (ValueError, TypeError):
        return None


def _wait(seconds: float, progress: Progress) -> None:
    """In slices, so that a job that is cancelled meanwhile stops."""
    until = time.monotonic() + seconds
    while (left := until - time.monotonic()) > 0:
        progress(0)
        time.sleep(min(left, 0.5))
