"""Running a FastAPI application on a socket."""

import socket
from types import FrameType

import uvicorn
from fastapi import FastAPI

from forgetd.errors import SetupError


class Server(uvicorn.Server):
    def __init__(self, app: FastAPI) -> None:
        super().__init__(uvicorn.Config(app, log_config=None, access_log=False, timeout_graceful_shutdown=5))
        self._app = app

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        """Let waiting calls answer. uvicorn would raise the signal again, before the worker is stopped."""
        self.force_exit = self.should_exit
        self.should_exit = self._app.state.stopping = True


def listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        raise SetupError("cannot_listen", f"Cannot listen on {host}:{port}: {error.strerror}") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # Accepted connections inherit it.
    return listener


def url_of(host: str, listener: socket.socket) -> str:
    return f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
