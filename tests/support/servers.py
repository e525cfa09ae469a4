"""Real Postgres and Redis servers on loopback, in temporary folders."""

import fcntl
import os
import pwd
import secrets
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import psycopg
import redis

ROOT = Path(__file__).parents[2]
PATIENCE = 240  # seconds for what must happen, on a machine that is busy with other work


@cache
def install(script):
    """What the script prints. Test processes run side by side, so they take turns."""
    with (path := ROOT / "scripts" / script).open() as turn:
        fcntl.flock(turn, fcntl.LOCK_EX)
        environment = os.environ | {"PYTHON": sys.executable}
        return subprocess.check_output(path, env=environment, text=True).strip()


def program(name, installer="install-test-servers.sh"):
    return str(Path(install(installer)) / "bin" / name)


def free_port():
    """It is left in TIME_WAIT: a server can bind it, but for a minute nobody else is offered it."""
    with socket.create_server(("127.0.0.1", 0)) as probe, socket.create_connection(probe.getsockname()):
        probe.accept()[0].close()
        return probe.getsockname()[1]


def eventually(check, seconds=PATIENCE, ignoring=()):
    """The first true value that `check` returns."""
    deadline = time.monotonic() + seconds
    while True:
        try:
            if value := check():
                return value
        except ignoring:
            pass
        assert time.monotonic() < deadline, "the condition never became true"
        time.sleep(0.05)


class Server:
    """A process that can be stopped as by a crash, and started again."""

    stop_signal = signal.SIGKILL

    def __init__(self, command, **how):
        self._command, self._how, self._process = command, how, None

    def start(self):
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        self._process = subprocess.Popen(self._command, **quiet, **self._how)
        eventually(self.answers, ignoring=(psycopg.OperationalError, redis.ConnectionError))

    def stop(self):
        self._process.send_signal(self.stop_signal)
        self._process.wait()

    @contextmanager
    def running(self):
        try:
            self.start()
            yield self
        finally:
            self.stop()


class Postgres(Server):
    stop_signal = signal.SIGQUIT  # No checkpoint: the next start replays the log.

    def __init__(self, folder, options, **how):
        self.port, self.folder = free_port(), folder
        address = ["-h", "127.0.0.1", "-p", str(self.port), "-k", ""]
        super().__init__([program("postgres"), "-D", folder, *address, *options], **how)

    def url(self, name="postgres"):
        return f"postgresql://forgetd@127.0.0.1:{self.port}/{name}"

    def run(self, statement):
        with psycopg.connect(self.url(), autocommit=True) as connection:
            return connection.execute(statement).statusmessage

    def answers(self):
        return self.run("SELECT 1")

    def new_database(self, like="template1"):
        """Its URL. It is a copy of the database that `like` is the name or the URL of."""
        name = f"test_{secrets.token_hex(6)}"
        self.run(f"CREATE DATABASE {name} TEMPLATE {like.rpartition('/')[2]}")
        return self.url(name)


class Redis(Server):
    """It saves nothing, so it always starts empty."""

    def __init__(self, port=None, options=()):
        port = port or free_port()
        self.url = f"redis://127.0.0.1:{port}/0"
        super().__init__(
            [program("redis-server"), "--bind", "127.0.0.1", "--port", str(port), "--save", "", *options]
        )

    def answers(self):
        with redis.Redis.from_url(self.url) as client:
            return client.ping()


@contextmanager
def running_postgres(*options):
    """It does not flush to disk, unless an option turns `fsync` on."""
    with tempfile.TemporaryDirectory(prefix="forgetd-postgres-") as folder:
        how, data = {"cwd": folder}, Path(folder, "data")
        if os.geteuid() == 0:  # Postgres refuses to run as root.
            nobody = pwd.getpwnam("nobody")
            os.chown(folder, nobody.pw_uid, nobody.pw_gid)
            how |= {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
        setup = ["--username=forgetd", "--auth=trust", "--encoding=UTF8", "--locale=C", "--no-sync"]
        subprocess.run([program("initdb"), "-D", data, *setup], check=True, stdout=subprocess.DEVNULL, **how)
        with Postgres(data, ["--fsync=off", *options], **how).running() as server:
            yield server


@contextmanager
def running_redis(port=None):
    with Redis(port).running() as server:
        yield server.url
