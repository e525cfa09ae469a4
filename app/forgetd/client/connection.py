"""HTTP calls that are repeated whenever repeating is safe."""

import json
import random
import time
from collections.abc import Callable, Iterator, Mapping
from typing import Any, TypeVar
from urllib.parse import quote

import httpx
from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from forgetd import __version__
from forgetd.client.discovery import LOOPBACK
from forgetd.client.errors import ApiError, UnreachableError

Shape = TypeVar("Shape", bound=BaseModel)
OnBusy = Callable[[ApiError, float], None]  # a 429, and the seconds until the call is sent again
_PASSING, _LONGEST_PAUSE = (502, 503, 504), 30.0
_NEVER_SENT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout)


def path_of(*parts: object) -> str:
    """Each part stays one segment, whatever it holds."""
    return "".join("/" + (quote(str(part), safe="").replace(".", "%2E") or "%20") for part in parts)


class Connection:
    def __init__(
        self,
        url: httpx.URL,
        api_key: str | None,
        timeout: float,
        retries: int,
        transport: httpx.BaseTransport | None,
        max_pause: float,
        on_busy: OnBusy | None,
    ) -> None:
        headers = {"User-Agent": f"forgetd/{__version__}"} | (
            {"Authorization": f"Bearer {api_key}"} if api_key else {}
        )
        is_remote = url.host not in LOOPBACK  # A proxy of the environment is not for this machine's service.
        self.http = httpx.Client(
            base_url=url, headers=headers, timeout=timeout, transport=transport, trust_env=is_remote
        )
        self.timeout, self.retries, self.max_pause, self._on_busy = timeout, retries, max_pause, on_busy

    def send(
        self,
        method: str,
        path: str,
        body: object = None,
        *,
        query: Mapping[str, Any] | None = None,
        headers: Mapping[str, str] | None = None,
        timeout: float | None = None,
        stream: bool = False,
        max_pause: float | None = None,
    ) -> httpx.Response:
        # The standard encoder, since it escapes a lone surrogate and lets the service name the fault.
        content = None if body is None else json.dumps(body, default=to_jsonable_python).encode()
        call = self.http.build_request(
            method,
            path,
            content=content,
            params={name: value for name, value in (query or {}).items() if value is not None},
            headers={**({"Content-Type": "application/json"} if content else {}), **(headers or {})},
            timeout=timeout or self.timeout,
        )
        return self._repeat(call, stream, self.max_pause if max_pause is None else max_pause)

    def _repeat(self, call: httpx.Request, stream: bool, pause_left: float) -> httpx.Response:
        """A call that got 429 did nothing, and only has to wait its turn: it uses up time, but no retry."""
        is_repeatable, faults = call.method in ("GET", "PUT") or "Idempotency-Key" in call.headers, 0
        while True:
            try:
                if (response := self.http.send(call, stream=stream)).is_success:
                    return response
                response.read()
            except httpx.TransportError as error:
                if not (is_repeatable or isinstance(error, _NEVER_SENT)) or faults == self.retries:
                    raise self.unreachable(error) from None
                time.sleep(_back_off(faults))
                faults += 1
                continue
            refusal = ApiError(response)
            is_busy = refusal.status == 429 and self.retries > 0
            if is_busy:  # Those who share a key must not all come back at once.
                pause = (refusal.retry_after or 1) + random.uniform(0, 0.25)
            elif refusal.status in _PASSING and is_repeatable and faults < self.retries:
                pause, faults = refusal.retry_after or _back_off(faults), faults + 1
            else:
                raise refusal
            if (pause_left := pause_left - pause) < 0:
                raise refusal
            if is_busy and self._on_busy:
                self._on_busy(refusal, pause)
            time.sleep(pause)

    def call(self, shape: type[Shape], method: str, path: str, body: object = None, **options: Any) -> Shape:
        response = self.send(method, path, body, **options)
        try:
            return shape.model_validate_json(response.content)
        except ValueError:
            raise ApiError(response) from None

    def pages(self, shape: type[Shape], path: str, **query: Any) -> Iterator[Shape]:
        cursor = None
        while True:
            page = self.call(_Page, "GET", path, query=query | {"cursor": cursor, "limit": 200})
            yield from map(shape.model_validate, page.items)
            if (cursor := page.next_cursor) is None:
                return

    def unreachable(self, error: httpx.TransportError) -> UnreachableError:
        where = self.http.base_url.netloc.decode()
        detail = f"No answer from {where} ({type(error).__name__}). Start `forgetd serve`, or set FORGETD_URL"
        return UnreachableError("unreachable", detail)


def _back_off(faults: int) -> float:
    return min(random.uniform(0.125, 0.25) * 2.0**faults, _LONGEST_PAUSE)


class _Page(BaseModel):
    items: list[Any]
    next_cursor: str | None
