"""Every route has a rule about who may call it, and keeps to it."""

import re

import anyio
import pytest
from fastapi.routing import iter_route_contexts

from tests.support import tiny
from tests.support.deployment import KEY, key_with, register, submit
from tests.support.steering import sqlite_only

REQUEST, MODEL = "/v1/forget-requests/{request_id}", "/v1/models/{name}"
ACCESS, GROUP = "/v1/access-requests/{request_id}", "/v1/request-groups/{group_id}"
# Who may call; then what a key that is limited to other models gets: `hidden` is a 404, `filtered` a list
# without the model, `refused` a 403, and `same` what any key gets.
RULES = {
    ("public", "same"): """
        GET /, GET /console, MOUNT /console, GET /docs, HEAD /docs, GET /openapi.json, HEAD /openapi.json,
        GET /healthz, GET /readyz, GET /v1/report-schema, GET /v1/signing-key""",
    ("any key", "same"): "POST /v1/session, GET /v1/session, DELETE /v1/session",
    ("submit", "hidden"): f"""
        POST /v1/forget-requests, POST /v1/forget-requests/import, POST {REQUEST}/cancel,
        POST {REQUEST}/retry, POST /v1/annotations, GET /v1/annotations/{{annotation_id}},
        POST /v1/access-requests, POST {ACCESS}/erasure, POST {ACCESS}/cancel, POST {ACCESS}/retry,
        POST /v1/request-groups""",
    ("read", "same"): "GET /v1/signing-keys, POST /v1/reports/verify",
    (
        "read",
        "filtered",
    ): """
        GET /v1/forget-requests, GET /v1/forget-requests/export, GET /v1/forget-requests/counts,
        GET /v1/access-requests, GET /v1/models, GET /v1/jobs""",
    ("read", "hidden"): f"""
        GET {REQUEST}, GET {REQUEST}/events, GET {REQUEST}/report, GET {REQUEST}/letter,
        GET {ACCESS}, GET {ACCESS}/events, GET {ACCESS}/report, GET {GROUP}, GET {GROUP}/letter,
        GET /v1/jobs/{{job_id}}, GET {MODEL},
        GET {MODEL}/serving, GET {MODEL}/succession,
        GET {MODEL}/tasks, GET {MODEL}/versions, GET {MODEL}/versions/{{number}},
        GET {MODEL}/versions/{{number}}/files/{{path:path}},
        HEAD {MODEL}/versions/{{number}}/files/{{path:path}},
        GET {MODEL}/audits, GET {MODEL}/audits/{{audit_id}}, GET {MODEL}/audits/{{audit_id}}/report,
        GET {MODEL}/exports, GET {MODEL}/exports/{{export_id}}, GET {MODEL}/exports/{{export_id}}/report,
        GET {MODEL}/exports/{{export_id}}/files/{{path:path}}, GET {MODEL}/versions/{{number}}/layout,
        GET {MODEL}/deployment-checks, GET {MODEL}/deployment-checks/{{check_id}}""",
    ("read", "refused"): "GET /metrics",
    ("review", "hidden"): f"""
        GET {REQUEST}/spans, PUT {REQUEST}/spans, POST {REQUEST}/approve, POST {REQUEST}/reject,
        POST {REQUEST}/extend, GET {ACCESS}/findings, POST {ACCESS}/extend""",
    ("infer", "filtered"): "GET /openai/v1/models",
    ("infer", "hidden"): """
        GET /openai/v1/models/{name}, POST /openai/v1/completions, POST /openai/v1/chat/completions""",
    ("admin", "hidden"): f"""
        DELETE {REQUEST}/samples, DELETE {ACCESS}/samples, PUT {MODEL}/retention, DELETE {MODEL}/retention,
        POST {MODEL}/versions/prune, GET {MODEL}/versions/{{number}}/rollback,
        POST {MODEL}/versions/{{number}}/rollback, POST {MODEL}/deployment-checks, POST {MODEL}/audits,
        GET {MODEL}/destroy-base, POST {MODEL}/destroy-base, POST {MODEL}/serve-head, POST {MODEL}/exports,
        PUT {MODEL}/tasks/{{task}}, DELETE {MODEL}/tasks/{{task}}""",
    ("admin", "refused"): """
        POST /v1/models, POST /v1/signing-keys, POST /v1/keys, GET /v1/keys, DELETE /v1/keys/{id_or_name},
        POST /v1/webhooks, GET /v1/webhooks, DELETE /v1/webhooks/{webhook_id},
        GET /v1/webhooks/{webhook_id}/deliveries""",
}
ROUTES = {tuple(route.split()): rule for rule, routes in RULES.items() for route in routes.split(",")}
BEHIND_A_KEY = {route: rule for route, rule in ROUTES.items() if rule[0] != "public"}


def filled(path, /, **names):
    return re.sub(r"{(\w+).*?}", lambda found: names.get(found[1], "0"), path)


@sqlite_only
def test_every_route_has_a_rule_and_the_public_ones_answer(http):
    routes = iter_route_contexts(http.app.routes)  # Also those that the OpenAPI document leaves out.
    assert {(method, one.path) for one in routes for method in one.methods or ["MOUNT"]} == set(ROUTES)
    del http.headers["Authorization"]
    for method, path in ROUTES.keys() - BEHIND_A_KEY.keys():
        assert http.request(method.replace("MOUNT", "GET"), path).is_success, path


@sqlite_only
@pytest.mark.parametrize("header", ["", "Bearer", "Bearer wrong", f"Basic {KEY}"])
def test_without_a_key_no_byte_of_the_body_is_read(http, header):
    async def call(method, path):
        async def receive():
            raise AssertionError("the body was read")

        async def send(message):
            sent.append(message)

        sent, headers = [], [(b"authorization", header.encode())]
        scope = {"type": "http", "method": method, "path": path, "root_path": "", "query_string": b""}
        await http.app(scope | {"headers": headers}, receive, send)
        return sent[0]["status"], dict(sent[0]["headers"])

    for method, path in BEHIND_A_KEY:
        status, headers = anyio.run(call, method, filled(path))
        assert (status, headers[b"www-authenticate"]) == (401, b"Bearer"), (method, path)
        assert headers[b"content-type"] == b"application/problem+json"


@sqlite_only
@pytest.mark.parametrize("scope", ["submit", "read", "review", "infer"])
def test_a_key_reaches_exactly_the_routes_of_its_scope(http, scope):
    key = key_with(http, scope)
    for (method, path), (needed, _) in BEHIND_A_KEY.items():
        response = http.request(method, filled(path), json={}, headers=key)
        assert (response.status_code == 403) == (needed not in ("any key", scope)), (method, path)


def test_to_a_limited_key_another_model_is_exactly_like_one_that_does_not_exist(http, bot, forget):
    request, _ = forget(tiny.sample(), external_id="DSR-1042")
    preview = http.post("/v1/annotations", json={"text": "A text.", "model": "bot"}).json()
    group = http.post("/v1/request-groups", json={"models": ["bot"], "samples": ["A text."]}).json()
    register(http, "somebody/some-model", name="mine")
    own = submit(http, "A text.", model="mine")
    key = key_with(http, "admin", models=["mine"])
    real = {"name": "bot", "request_id": request["id"], "job_id": request["job_id"]}
    real |= {"annotation_id": preview["id"], "path": "config.json", "group_id": group["id"]}
    unreal = dict.fromkeys(real, "nothing")

    def call(method, path, names):
        model = {"model": names["name"]}
        body = {
            "/v1/forget-requests": {"samples": ["A text."]} | model,
            "/v1/forget-requests/import": {"samples": ["A text."]},
            "/v1/access-requests": {"subject": {"identifiers": ["Ada Quill"]}} | model,
            "/v1/request-groups": {"samples": ["A text."], "models": [names["name"]]},
            "/v1/annotations": {"text": "A text."} | model,
            "/openai/v1/completions": {"prompt": "A text."} | model,
            "/openai/v1/chat/completions": {"messages": [{"role": "user", "content": "A text."}]} | model,
        }.get(path, {})
        query = model if path.endswith("import") else {}
        return http.request(method, filled(path, **names), json=body, params=query, headers=key)

    for (method, path), (_, rule) in BEHIND_A_KEY.items():
        answer = call(method, path, real)
        if rule == "hidden":
            other = call(method, path, unreal)
            assert (answer.status_code, answer.text) == (other.status_code, other.text), (method, path)
            assert method == "HEAD" or answer.json()["code"].startswith("unknown_"), (method, path)
        elif rule == "refused":
            assert answer.json()["code"] == "limited_key", (method, path)
        elif rule == "filtered":
            assert answer.is_success
            assert not any(word in answer.text for word in ("bot", request["id"], preview["id"], "DSR")), path
    for filters in ({"model": "bot"}, {"external_id": "DSR-1042"}, {"status": "completed"}):
        assert http.get("/v1/forget-requests", params=filters, headers=key).json()["items"] == []
    (seen,) = http.get("/v1/forget-requests", headers=key).json()["items"]
    assert http.get(own, headers=key).json() == seen
    assert http.post(f"{own}/cancel", headers=key).is_success
