"""Started by `forgetd inference`, and by `forgetd serve` in embedded mode."""

import argparse
import socket
import sys
from functools import partial

from forgetd.cli.listening import Server, listen, url_of
from forgetd.cli.supervisor import exit_with_supervisor
from forgetd.completions import servers
from forgetd.errors import SetupError
from forgetd.logs import configure_logging
from forgetd.repeating import repeating
from forgetd.settings import load_settings
from forgetd.workflows.startup import open_service
from forgetd_worker.inference.app import create_app
from forgetd_worker.inference.hosting import Hosting


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--host", default="127.0.0.1")
    parser.add_argument("--port", type=int, default=0)
    parser.add_argument("--advertise")
    parser.add_argument("--supervised", action="store_true")
    options = parser.parse_args()
    if options.supervised:
        exit_with_supervisor()
    configure_logging()
    with listen(options.host, options.port) as listener, open_service(load_settings()) as service:
        host = socket.gethostname() if options.host in ("0.0.0.0", "::") else options.host
        url, hosting = (options.advertise or url_of(host, listener)).rstrip("/"), Hosting(service)
        server = Server(create_app(service, hosting))
        with repeating(partial(servers.check_in, service, url), 5), repeating(hosting.follow_heads, 1):
            server.run([listener])
        servers.check_out(service, url)


if __name__ == "__main__":
    try:
        main()
    except SetupError as error:
        print(f"forgetd: {error.detail}", file=sys.stderr)
        sys.exit(2)
