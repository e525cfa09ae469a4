"""`forgetd serve`."""

import shlex
import socket
from contextlib import nullcontext
from types import FrameType

import uvicorn
from fastapi import FastAPI

from forgetd.api.app import create_app
from forgetd.cli.supervisor import supervised_worker
from forgetd.errors import SetupError
from forgetd.keys.rules import admin_key_path
from forgetd.service import open_service
from forgetd.settings import Settings


class _Server(uvicorn.Server):
    def __init__(self, app: FastAPI) -> None:
        super().__init__(uvicorn.Config(app, log_config=None, access_log=False, timeout_graceful_shutdown=5))
        self._app = app

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        """Let waiting calls answer. uvicorn would raise the signal again, before the worker is stopped."""
        self.force_exit = self.should_exit
        self.should_exit = self._app.state.stopping = True


def run_server(settings: Settings, host: str, port: int) -> None:
    with _listen(host, port) as listener, open_service(settings) as service:
        server = _Server(create_app(service))
        with nullcontext() if service.broker else supervised_worker(service):
            address = f"[{host}]" if ":" in host else host
            lines = ["forgetd is listening. To call it:"]
            lines.append(f"  export FORGETD_URL=http://{address}:{listener.getsockname()[1]}")
            if not settings.admin_key:
                lines.append(f"  export FORGETD_API_KEY=$(cat {shlex.quote(str(admin_key_path(settings)))})")
            print(*lines, sep="\n", flush=True)
            server.run([listener])


def _listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except OSError as error:
        raise SetupError("cannot_listen", f"Cannot listen on {host}:{port}: {error.strerror}") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # Accepted connections inherit it.
    return listener
