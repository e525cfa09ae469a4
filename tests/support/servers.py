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
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def eventually(check, seconds=90, ignoring=()):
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


class Postgres:
    def __init__(self, port):
        self.port = port

    def url(self, name="postgres"):
        return f"postgresql://forgetd@127.0.0.1:{self.port}/{name}"

    def run(self, statement):
        with psycopg.connect(self.url(), autocommit=True) as connection:
            return connection.execute(statement).statusmessage

    def new_database(self):
        self.run(f"CREATE DATABASE {(name := 'test_' + secrets.token_hex(6))}")
        return self.url(name)


@contextmanager
def running_postgres():
    with tempfile.TemporaryDirectory(prefix="forgetd-postgres-") as folder:
        how = {"cwd": folder, "stdout": subprocess.DEVNULL}
        if os.geteuid() == 0:  # Postgres refuses to run as root.
            nobody = pwd.getpwnam("nobody")
            os.chown(folder, nobody.pw_uid, nobody.pw_gid)
            how |= {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
        options = ["--username=forgetd", "--auth=trust", "--encoding=UTF8", "--locale=C", "--no-sync"]
        subprocess.run([program("initdb"), "-D", "data", *options], check=True, **how)
        server = Postgres(free_port())
        command = [
            program("postgres"),
            "-D",
            "data",
            "-h",
            "127.0.0.1",
            "-p",
            str(server.port),
            "-k",
            "",
            "-F",
        ]
        with subprocess.Popen(command, stderr=subprocess.DEVNULL, **how) as process:
            try:
                eventually(lambda: server.run("SELECT 1"), ignoring=psycopg.OperationalError)
                yield server
            finally:
                process.send_signal(signal.SIGQUIT)


@contextmanager
def running_redis(port=None):
    port = port or free_port()
    command = [program("redis-server"), "--bind", "127.0.0.1", "--port", str(port), "--save", ""]
    with (
        tempfile.TemporaryDirectory() as folder,
        subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL) as process,
    ):
        try:
            with redis.Redis("127.0.0.1", port) as client:
                eventually(client.ping, ignoring=redis.ConnectionError)
            yield f"redis://127.0.0.1:{port}/0"
        finally:
            process.kill()
