import hashlib
import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
from fastapi.testclient import TestClient
from pydantic import SecretStr

from forgetd.api.app import create_app
from forgetd.workflows.sweep import sweep
from tests.support import tiny
from tests.support.deployment import KEY, register, submit
from tests.support.steering import postgres_only, sqlite_only

REQUESTS = "/v1/forget-requests"


@pytest.fixture
def waiting_bot(http):
    """Registered, but no worker has run."""
    register(http, "somebody/some-model")


def test_a_new_admin_key_replaces_the_old_one(http, service):
    create_app(replace(service, settings=service.settings.model_copy(update={"admin_key": SecretStr("new")})))
    assert http.get("/v1/models").status_code == 401
    assert http.get("/v1/models", headers={"Authorization": "Bearer new"}).status_code == 200


def test_readiness_counts_workers(http, service):
    assert http.get("/readyz").json() == {
        "status": "degraded",
        "database": "ok",
        "broker": "embedded",
        "workers": 0,
        "inference": 0,
        "store": "ok",
    }
    sweep(service, "a-worker")
    assert http.get("/readyz").json() == {
        "status": "ready",
        "database": "ok",
        "broker": "embedded",
        "workers": 1,
        "inference": 0,
        "store": "ok",
    }


@postgres_only
def test_without_its_database_the_api_says_503_and_then_recovers(http, postgres, database_url):
    name = database_url.rpartition("/")[2]
    postgres.run(f"ALTER DATABASE {name} ALLOW_CONNECTIONS false")
    postgres.run(f"SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE datname = '{name}'")
    assert [http.get(path).status_code for path in ("/healthz", "/readyz")] == [200, 503]
    assert http.get("/v1/models").json()["code"] == "database_unavailable"
    postgres.run(f"ALTER DATABASE {name} ALLOW_CONNECTIONS true")
    assert http.get("/v1/models").status_code == 200


@sqlite_only
def test_the_openapi_examples_are_accepted_and_every_reference_resolves(http):
    document = http.get("/openapi.json")
    schemas = document.json()["components"]["schemas"]
    assert set(re.findall(r'"#/components/schemas/([^"]+)"', document.text)) <= set(schemas)
    assert "HTTPValidationError" not in schemas
    for path, shape in (
        ("/v1/models", "NewModel"),
        (REQUESTS, "NewRequest"),
        ("/v1/annotations", "NewPreview"),
    ):
        assert {http.post(path, json=body).status_code for body in schemas[shape]["examples"]} == {202}


def test_an_accepted_request_shows_its_facts_and_has_no_report_yet(http, waiting_bot):
    location = submit(
        http, "Some text.", external_id="請求-7", regulation="gdpr", received_at="2026-01-31T10:00:00+01:00"
    )
    request = http.get(location, params={"wait": 0.1}).json()
    expected = {"status": "queued", "method": "seul", "outcome": None, "progress": 0, "external_id": "請求-7"}
    assert request.items() >= expected.items()
    assert (request["received_at"], request["due_at"]) == ("2026-01-31T09:00:00Z", "2026-02-28T09:00:00Z")
    assert http.get(f"/v1/jobs/{request['job_id']}").json()["requests"] == [request["id"]]
    assert http.get(f"{location}/report").status_code == 409


def test_lists_page_newest_first_and_filter(http, waiting_bot):
    register(http, "somebody/another", name="other")
    ids = [submit(http, "Text.", external_id=f"n{n}").rpartition("/")[2] for n in range(5)]
    http.post(f"{REQUESTS}/{ids[1]}/cancel")

    def listed(path=REQUESTS, **query):
        page = http.get(path, params={"limit": 2, **query}).json()
        return page["items"] + (
            listed(path, **query | {"cursor": page["next_cursor"]}) if page["next_cursor"] else []
        )

    assert [item["id"] for item in listed()] == ids[::-1]
    assert [item["id"] for item in listed(status="cancelled")] == [ids[1]]
    assert [item["id"] for item in listed(external_id="n3")] == [ids[3]]
    assert listed(model="other") == []
    assert [job["kind"] for job in listed("/v1/jobs", model="bot", status="queued")] == ["forget"] * 4 + [
        "prepare"
    ]
    assert [model["name"] for model in listed("/v1/models")] == ["other", "bot"]


def test_an_idempotency_key_files_a_request_once(http, waiting_bot):
    def post(key, text="Text."):
        return http.post(REQUESTS, json={"model": "bot", "samples": [text]}, headers={"Idempotency-Key": key})

    with ThreadPoolExecutor(8) as pool:
        answers = list(pool.map(post, ["k", '"k"'] * 4))
    assert {(answer.status_code, answer.headers["Location"]) for answer in answers} == {
        (202, post("k").headers["Location"])
    }
    assert len(http.get(REQUESTS).json()["items"]) == 1
    assert len(http.get("/v1/jobs").json()["items"]) == 2
    assert (post("k", "Other.").status_code, post("k", "Other.").json()["code"]) == (
        422,
        "idempotency_key_reused",
    )
    assert post("another").json()["id"] != answers[0].json()["id"]


def test_cancel_and_retry_need_the_right_state(http, work, bot):
    location = submit(http, tiny.sample(), dry_run=True)
    assert http.post(f"{location}/retry").status_code == 409
    cancelled = http.post(f"{location}/cancel").json()
    assert cancelled["status"] == "cancelled"
    assert http.post(f"{location}/cancel").status_code == 409
    work()
    assert http.get(location).json() == cancelled

    with ThreadPoolExecutor(4) as pool:
        retries = list(pool.map(http.post, [f"{location}/retry"] * 4))
    assert sorted(answer.status_code for answer in retries) == [200, 409, 409, 409]
    work()
    assert http.get(location).json()["outcome"] == "measured"
    assert http.get(f"/v1/jobs/{cancelled['job_id']}").json()["status"] == "cancelled"
    assert [http.post(f"{location}/{verb}").status_code for verb in ("cancel", "retry")] == [409, 409]


def test_a_version_lists_its_files_and_serves_ranges_of_them(http, bot, taught):
    version = http.get("/v1/models/bot/versions/0").json()
    assert http.get("/v1/models/bot/versions").json() == {"items": [version], "next_cursor": None}
    digests = [hashlib.sha256(path.read_bytes()).digest() for path in sorted(taught().iterdir())]
    assert (version["parent"], version["digest"]) == (None, hashlib.sha256(b"".join(digests)).hexdigest())
    part = http.get("/v1/models/bot/versions/0/files/model.safetensors", headers={"Range": "bytes=10-19"})
    assert (part.status_code, part.content) == (206, (taught() / "model.safetensors").read_bytes()[10:20])


def test_what_does_not_exist_is_a_problem_document(http, bot):
    for path, status in {
        "/v1/nothing": 404,
        "/v1/models/nobody": 404,
        "/v1/models/bot/versions/1": 404,
        "/v1/models/bot/versions/99999999999999999999": 422,
        "/v1/models/bot/versions/0/files/..%2F..%2Fmaster.key": 404,
        "/v1/jobs/job_0": 404,
        "/v1/jobs/a%00b": 400,
        "/v1/jobs?cursor=x": 422,
        f"{REQUESTS}/req_0/report": 404,
        f"{REQUESTS}/req_0?wait=nan": 422,
    }.items():
        response = http.get(path)
        assert (path, response.status_code, response.json()["status"]) == (path, status, status)
        assert response.headers["Content-Type"] == "application/problem+json"


@sqlite_only
@pytest.mark.parametrize("body", [b"x" * 200, iter([b"x" * 60, b"x" * 60])], ids=["declared", "chunked"])
def test_a_body_over_the_limit_is_refused(service, body):
    small = replace(service, settings=service.settings.model_copy(update={"max_body_bytes": 100}))
    with TestClient(create_app(small), headers={"Authorization": f"Bearer {KEY}"}) as client:
        response = client.post(REQUESTS, content=body, headers={"Content-Type": "application/json"})
    assert (response.status_code, response.json()["code"]) == (413, "body_too_large")
