"""A language model behind an OpenAI-compatible chat endpoint."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

import httpx

from forgetd_worker.annotation.offline.prompts import Message
from forgetd_worker.annotation.offline.replies import Reply
from forgetd_worker.annotation.strategy import unavailable
from forgetd_worker.progress import SILENT, Progress

_TRIES, _LONGEST_WAIT = 5, 120.0


@dataclass(frozen=True)
class Endpoint:
    url: str  # up to and including /v1
    model: str
    api_key: str | None = field(default=None, repr=False)
    timeout: float = 60.0
    first_pause: float = 1.0

    def ask(self, messages: Sequence[Message], max_tokens: int, progress: Progress = SILENT) -> Reply:
        """An error names the status and never the body, in which a server may echo the sample."""
        body = {"model": self.model, "messages": list(messages), "temperature": 0, "max_tokens": max_tokens}
        headers = {"Authorization": f"Bearer {self.api_key}"} if self.api_key else {}
        for tried in range(_TRIES):
            pause = self.first_pause * 2**tried
            try:
                # Redirects are not followed: the text goes only where the operator said.
                response = httpx.post(
                    f"{self.url.rstrip('/')}/chat/completions",
                    json=body,
                    headers=headers,
                    timeout=self.timeout,
                )
            except httpx.HTTPError as error:
                fault = f"it did not answer ({type(error).__name__})"
            else:
                if response.is_success:
                    return _reply(response)
                fault = f"it answered {response.status_code}"
                pause = _retry_after(response) or pause
                if (
                    not (response.status_code in (408, 429) or response.is_server_error)
                    or pause > _LONGEST_WAIT
                ):
                    break
            if tried + 1 < _TRIES:
                _wait(pause, progress)
        raise unavailable("language model endpoint", f"{fault}.")


def _reply(response: httpx.Response) -> Reply:
    try:
        choice = response.json()["choices"][0]
        return Reply(str(choice["message"]["content"] or ""), choice.get("finish_reason") == "length")
    except (ValueError, LookupError, TypeError):
        raise unavailable("language model endpoint", "its answer is not a chat completion.") from None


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
