"""API, Postgres, Redis and a real Celery worker, each a process of its own."""

import redis

from tests.support import tiny
from tests.support.deployment import descendants, download, register, submit, wait
from tests.support.servers import eventually, running_redis


def test_requests_travel_the_whole_stack(deploy, postgres, taught, tmp_path):
    with running_redis() as broker, deploy(database_url=postgres.new_database(), broker_url=broker) as stack:
        assert stack.run("migrate").returncode == 0
        api, http = stack.serve(), stack.http
        register(http, taught())
        location = submit(http, tiny.sample(), method=None)
        with redis.Redis.from_url(broker) as client:
            eventually(lambda: client.llen("forgetd") and client.llen("forgetd.model.bot"))
            messages = client.lrange("forgetd", 0, -1) + client.lrange("forgetd.model.bot", 0, -1)
        assert all(b'"argsrepr": "()"' in message and b"Mira" not in message for message in messages)
        assert (descendants(api), stack.run("worker", "--check").returncode) == ([], 1)

        stack.start("worker")
        assert wait(http, location)["outcome"] == "unlearned"
        assert http.get(f"{location}/report").json()["request"]["method"] == "seul_guarded"
        assert not tiny.recites(download(http, "bot", 1, tmp_path / "head"), "Mira Vale")
        ready = {"status": "ready", "database": "ok", "broker": "ok", "workers": 1, "inference": 0}
        assert http.get("/readyz").json() == ready | {"store": "ok"}
        assert stack.run("worker", "--check").returncode == 0
