"""Finding the service and a key, and making HTTP calls that are repeated whenever repeating is safe."""

import json
import os
import random
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import quote

import httpx
from pydantic import BaseModel
from pydantic_core import to_jsonable_python
from tenacity import RetryCallState, Retrying, retry_if_exception

from forgetd import __version__
from forgetd.client.errors import ApiError, UnreachableError
from forgetd.errors import SetupError
from forgetd.settings import load_settings

Shape = TypeVar("Shape", bound=BaseModel)
OnBusy = Callable[[ApiError, float], None]  # a 429, and the seconds until the call is sent again
_PASSING, _LONGEST_PAUSE = (502, 503, 504), 30.0
_NEVER_SENT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout)
_USUAL_URL = "http://127.0.0.1:8000"
LOOPBACK = ("127.0.0.1", "::1", "localhost")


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
        headers = {"User-Agent": f"forgetd/{__version__}"}
        headers |= {"Authorization": f"Bearer {api_key}"} if api_key else {}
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
        params = {name: value for name, value in (query or {}).items() if value is not None}
        headers = {**({"Content-Type": "application/json"} if content else {}), **(headers or {})}
        call = self.http.build_request(
            method, path, content=content, params=params, headers=headers, timeout=timeout or self.timeout
        )
        return self._repeat(call, stream, self.max_pause if max_pause is None else max_pause)

    def _repeat(self, call: httpx.Request, stream: bool, pause_left: float) -> httpx.Response:
        """A call that got 429 did nothing, and only has to wait its turn: it uses up time, but no retry."""
        is_repeatable = call.method in ("GET", "PUT") or "Idempotency-Key" in call.headers

        def may_pass(error: BaseException) -> bool:
            if isinstance(error, ApiError):
                return is_repeatable and error.status in _PASSING
            return isinstance(error, httpx.TransportError if is_repeatable else _NEVER_SENT)

        def is_out_of_time(state: RetryCallState) -> bool:
            nonlocal pause_left
            pause_left -= state.upcoming_sleep if _refusal(state) else 0
            return pause_left < 0

        while_busy = Retrying(
            retry=lambda state: self.retries > 0 and getattr(_refusal(state), "status", None) == 429,
            stop=is_out_of_time,
            wait=_turn,
            before_sleep=self._tell_of_busy,
            reraise=True,
        )
        while_failing = Retrying(
            retry=retry_if_exception(may_pass),
            stop=lambda state: state.attempt_number > self.retries or is_out_of_time(state),
            wait=_back_off,
            reraise=True,
        )
        try:
            return while_failing(lambda: while_busy(self._send_once, call, stream))
        except httpx.TransportError as error:
            raise self.unreachable(error) from None

    def _send_once(self, call: httpx.Request, stream: bool) -> httpx.Response:
        if (response := self.http.send(call, stream=stream)).is_success:
            return response
        response.read()
        raise ApiError(response)

    def _tell_of_busy(self, state: RetryCallState) -> None:
        if self._on_busy and (refusal := _refusal(state)):
            self._on_busy(refusal, state.upcoming_sleep)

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


def _refusal(state: RetryCallState) -> ApiError | None:
    error = state.outcome.exception() if state.outcome else None
    return error if isinstance(error, ApiError) else None


def _turn(state: RetryCallState) -> float:
    """Those who share a key must not all come back at once."""
    return (getattr(_refusal(state), "retry_after", None) or 1) + random.uniform(0, 0.25)


def _back_off(state: RetryCallState) -> float:
    own = min(random.uniform(0.125, 0.25) * 2.0 ** (state.attempt_number - 1), _LONGEST_PAUSE)
    return getattr(_refusal(state), "retry_after", None) or own


class _Page(BaseModel):
    items: list[Any]
    next_cursor: str | None


def find_service(url: str | None, api_key: str | None) -> tuple[httpx.URL, str | None]:
    """This machine's admin key is offered only to the address that a running service has left."""
    url, api_key = url or os.environ.get("FORGETD_URL"), api_key or os.environ.get("FORGETD_API_KEY")
    if url and api_key:
        return _parsed(url), _checked(api_key)
    settings = load_settings()
    running = _read(settings.url_path)
    if not (url or api_key or running):
        detail = "forgetd is not running here. Start `forgetd serve`, or set FORGETD_URL"
        raise UnreachableError("unreachable", detail)
    chosen = _parsed(url or running or _USUAL_URL)
    if not api_key and running and _is_same(chosen, _parsed(running)):
        admin = settings.admin_key
        api_key = admin.get_secret_value() if admin else _read(settings.admin_key_path)
    return chosen, api_key and _checked(api_key)


def _is_same(url: httpx.URL, other: httpx.URL) -> bool:
    return url == other or (url.host in LOOPBACK and url.port == other.port)


def _parsed(url: str) -> httpx.URL:
    with suppress(httpx.InvalidURL):
        if (parsed := httpx.URL(url.strip().rstrip("/"))).scheme in ("http", "https") and parsed.host:
            return parsed
    raise SetupError("invalid_setting", f"FORGETD_URL must look like {_USUAL_URL}")


def _checked(key: str) -> str:
    if all("!" <= char <= "~" for char in key.strip()):
        return key.strip()
    raise SetupError("invalid_setting", "FORGETD_API_KEY must be printable ASCII without spaces")


def _read(path: Path) -> str | None:
    with suppress(OSError):
        return path.read_text().strip()
    return None
