"""The API of a service in this process, behind a real socket and without a worker."""

import socket
import threading
from contextlib import contextmanager

import uvicorn

from forgetd.api.app import create_app
from forgetd.requests.samples import RequestText
from forgetd.vault.tables import Contents
from tests.support.deployment import admin_client, register
from tests.support.servers import eventually


@contextmanager
def listening(service):
    """An HTTP client with the admin key. The model `bot` takes requests, which stay queued."""
    server = uvicorn.Server(uvicorn.Config(create_app(service), log_config=None, access_log=False, ws="none"))
    with socket.create_server(("127.0.0.1", 0)) as bound:
        port = bound.getsockname()[1]
        (thread := threading.Thread(target=server.run, args=([bound],))).start()
        try:
            eventually(lambda: server.started)
            with admin_client(port) as http:
                if http.get("/v1/models/bot").is_error:
                    register(http, "invented/never-fetched")
                yield http
        finally:
            server.should_exit = True
            thread.join()


def stored(service, request_id):
    with service.database.read() as session:
        return service.vault.get(session, request_id, Contents.SAMPLES, RequestText)


def stored_texts(service, request_id):
    return [sample.text for sample in stored(service, request_id).samples]
