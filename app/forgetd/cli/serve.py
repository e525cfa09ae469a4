"""`forgetd serve`."""

import shlex
from contextlib import ExitStack, suppress
from functools import partial

from forgetd.api.app import create_app
from forgetd.cli.listening import Server, listen, url_of
from forgetd.cli.supervisor import supervised_inference, supervised_worker
from forgetd.repeating import repeating
from forgetd.settings import Settings
from forgetd.webhooks.sending import send_due
from forgetd.workflows.amend import delete_expired
from forgetd.workflows.startup import open_service

_LOOPBACK = {"0.0.0.0": "127.0.0.1", "::": "::1"}


def run_server(settings: Settings, host: str, port: int, *, with_inference: bool = True) -> None:
    with listen(host, port) as listener, open_service(settings) as service, ExitStack() as beside:
        server, url = Server(create_app(service)), url_of(_LOOPBACK.get(host, host), listener)
        if not service.broker:
            beside.enter_context(supervised_worker(service))
        if with_inference and not service.broker:
            beside.enter_context(supervised_inference())
        beside.enter_context(repeating(partial(send_due, service), 0.5))
        beside.enter_context(repeating(partial(delete_expired, service), 60))
        with suppress(OSError):  # With Postgres and a bucket, the data folder may be read-only.
            settings.url_path.write_text(f"{url}\n")
            beside.callback(settings.url_path.unlink, missing_ok=True)
        lines = [f"forgetd is listening. The console is at {url}/console/. To call it:"]
        lines.append(f"  export FORGETD_URL={url}")
        if not settings.admin_key:
            lines.append(f"  export FORGETD_API_KEY=$(cat {shlex.quote(str(settings.admin_key_path))})")
        print(*lines, sep="\n", flush=True)
        server.run([listener])
