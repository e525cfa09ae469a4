"""Finding the service and a key: from arguments, the environment, or the data folder on this machine."""

import os
from contextlib import suppress
from pathlib import Path

import httpx

from forgetd.client.errors import UnreachableError
from forgetd.errors import SetupError
from forgetd.settings import load_settings

_USUAL_URL = "http://127.0.0.1:8000"
LOOPBACK = ("127.0.0.1", "::1", "localhost")


def find_service(url: str | None, api_key: str | None) -> tuple[httpx.URL, str | None]:
    """This machine's admin key is offered only to the address that a running service has left."""
    url, api_key = url or os.environ.get("FORGETD_URL"), api_key or os.environ.get("FORGETD_API_KEY")
    if url and api_key:
        return _parsed(url), _checked(api_key)
    settings = load_settings()
    running = _read(settings.url_path)
    if not (url or api_key or running):
        raise UnreachableError(
            "unreachable", "forgetd is not running here. Start `forgetd serve`, or set FORGETD_URL"
        )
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
