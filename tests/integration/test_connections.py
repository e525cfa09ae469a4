"""Redis over TLS, Postgres behind a pooler, a store that is away, and waking a worker that has no broker."""

import shutil
import subprocess
from contextlib import closing

import pytest
import redis
from sqlalchemy import select, text

from forgetd.broker import QUEUE, Broker
from forgetd.models.tables import Model
from forgetd_worker.runtime.polling_worker import wait_for_a_touch
from tests.support import tiny
from tests.support.deployment import register, submit
from tests.support.servers import Redis, free_port
from tests.support.steering import sqlite_only


def test_redis_must_show_a_trusted_certificate_for_its_own_name(tmp_path):
    key, certificate, port = tmp_path / "key.pem", tmp_path / "certificate.pem", free_port()
    make = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*make.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)
    tls = ["--tls-port", str(port), "--tls-cert-file", certificate, "--tls-key-file", key]
    with (
        Redis(options=[*tls, "--tls-auth-clients", "no"]).running() as server,
        redis.Redis.from_url(server.url) as plain,
    ):

        def is_used(host, query=""):
            """By Celery, and by the check of readiness."""
            with closing(Broker(f"rediss://{host}:{port}/0{query}")) as broker:
                try:
                    with broker._celery.connection_for_write() as connection:
                        is_connected = connection.default_channel.client.ping()
                except Exception as error:
                    is_connected = "certificate verify failed" not in str(error) and error
                broker.wake(None)
                return is_connected, broker.is_reachable(), bool(plain.delete(QUEUE))

        trusted = f"?ssl_ca_certs={certificate}"
        assert is_used("127.0.0.1") == is_used("localhost", trusted) == (False,) * 3
        assert is_used("127.0.0.1", trusted) == is_used("127.0.0.1", "?ssl_cert_reqs=none") == (True,) * 3


@pytest.mark.parametrize("database_url", ["postgres"], indirect=True)
def test_no_statement_is_prepared_beyond_its_transaction(service):
    with service.database.write() as session:
        for _ in range(20):
            session.scalars(select(Model)).all()
        assert session.scalar(text("SELECT count(*) FROM pg_prepared_statements")) == 0


@sqlite_only
@pytest.mark.parametrize("store_url", [None, "s3"], indirect=True)
def test_readiness_names_a_store_that_is_away(http, service):
    assert http.get("/readyz").json()["store"] == "ok"
    if (objects := service.store.objects).is_local:
        shutil.rmtree(objects.root)
    else:
        objects.root = "no-such-bucket"
    assert http.get("/readyz").json().items() >= {"store": "unreachable", "status": "degraded"}.items()


@sqlite_only
def test_whatever_queues_a_job_wakes_an_idle_worker(http, service, taught):
    for queue in (lambda: register(http, taught()), lambda: submit(http, tiny.sample())):
        (path := service.settings.wake_path).unlink(missing_ok=True)
        queue()
        wait_for_a_touch(path, 0, seconds=60)
        assert path.exists()
