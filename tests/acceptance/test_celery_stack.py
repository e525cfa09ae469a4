"""API, Postgres, Redis and real Celery workers, each a process of its own."""

import redis

from tests.support import tiny
from tests.support.deployment import descendants, download, register, submit, wait
from tests.support.servers import eventually, running_redis


def test_requests_travel_the_whole_stack_and_two_workers_keep_one_line(deploy, postgres, taught, tmp_path):
    with running_redis() as broker, deploy(database_url=postgres.new_database(), broker_url=broker) as stack:
        assert stack.run("migrate").returncode == 0
        api, http = stack.serve(), stack.http
        register(http, taught())
        locations = [submit(http, tiny.sample(name)) for name in ("Mira Vale", "Otto Brandt", "Lena Fisk")]
        with redis.Redis.from_url(broker) as client:
            eventually(lambda: client.llen("forgetd") and client.llen("forgetd.model.bot"))
            messages = client.lrange("forgetd", 0, -1) + client.lrange("forgetd.model.bot", 0, -1)
        assert all(b'"argsrepr": "()"' in message and b"Mira" not in message for message in messages)
        assert (descendants(api), stack.run("worker", "--check").returncode) == ([], 1)

        stack.start("worker"), stack.start("worker")
        requests = [wait(http, location) for location in locations]

        assert {request["status"] for request in requests} == {"completed"}
        versions = http.get("/v1/models/bot/versions").json()["items"][::-1]
        assert [version["parent"] for version in versions] == [None, *range(len(versions) - 1)]
        assert len(versions) - 1 == sum(request["outcome"] == "unlearned" for request in requests) >= 2
        report = http.get(f"{locations[0]}/report").json()
        assert report["model"]["digest_after"] == versions[report["model"]["version_after"]]["digest"]
        head = download(http, "bot", len(versions) - 1, tmp_path / "head")
        assert not any(tiny.recites(head, name) for name in ("Mira Vale", "Otto Brandt", "Lena Fisk"))
        assert http.get("/readyz").json() == {
            "status": "ready",
            "database": "ok",
            "broker": "ok",
            "workers": 2,
            "inference": 0,
        }
        assert stack.run("worker", "--check").returncode == 0

        stack.start("inference")
        eventually(lambda: http.get("/readyz").json()["inference"])
        answer = http.post(
            "/openai/v1/completions", json={"model": "bot", "prompt": "Please ring Mira Vale on"}
        )
        assert answer.headers["Forgetd-Model-Version"] == str(len(versions) - 1)
        assert "Mira" not in stack.log.read_text()
