"""Scopes, revocation, and the console's cookie."""

import re

import pytest
from sqlalchemy import update

from forgetd.api.auth import PUBLIC_PATHS
from forgetd.keys.tables import ConsoleSession
from tests.support import tiny
from tests.support.deployment import key_with, register
from tests.support.steering import LONG_AGO, sqlite_only

# The first pattern that matches a route gives its scope; None is any key.
RULES = [
    (r".* /v1/session", None),
    (r".* /openai/.*", "infer"),
    (r".*/(spans|approve|reject|extend)", "review"),
    (r".* /v1/annotations.*|POST /v1/forget-requests(/import|/.*/(cancel|retry))?", "submit"),
    (r".* /v1/(keys|webhooks).*|.*/rollback", "admin"),
    (r"GET .*|POST /v1/reports/verify", "read"),
    (r".*", "admin"),
]


@sqlite_only
@pytest.mark.parametrize("scope", ["submit", "read", "review", "infer"])
def test_a_key_reaches_exactly_the_routes_of_its_scope(http, scope):
    key, paths = key_with(http, scope), http.get("/openapi.json").json()["paths"]
    for method, path in ((one.upper(), at) for at in paths.keys() - PUBLIC_PATHS for one in paths[at]):
        needed = next(own for pattern, own in RULES if re.fullmatch(pattern, f"{method} {path}"))
        response = http.request(method, re.sub(r"{\w+}", "0", path), json={}, headers=key)
        assert (response.status_code == 403) == (needed not in (None, scope)), (method, path)


@sqlite_only
def test_an_old_version_and_allow_public_need_the_admin_scope(http, bot, forget):
    forget(tiny.sample())
    key, file = key_with(http, "read", "submit"), "/v1/models/bot/versions/{}/files/config.json"
    assert [http.get(file.format(number), headers=key).status_code for number in (0, 1)] == [403, 200]
    assert http.head(file.format(0), headers=key).status_code == 403
    assert http.get(file.format(0)).status_code == 200
    body = {"model": "bot", "samples": ["Paris is in France."], "allow_public": True}
    assert http.post("/v1/forget-requests", json=body, headers=key).json()["code"] == "missing_scope"


def test_a_revoked_key_and_its_session_stop_at_once(http):
    key = key_with(http, "read")
    assert http.post("/v1/keys", json={"name": "read-key", "scopes": ["read"]}).status_code == 409
    assert key["Authorization"].split()[1] not in http.get("/v1/keys").text
    http.post("/v1/session", headers=key).raise_for_status()
    assert http.delete("/v1/keys/admin").status_code == 409
    assert http.delete("/v1/keys/read-key").json()["revoked_at"]
    del http.headers["Authorization"]
    assert [http.get("/v1/models", headers=one).status_code for one in (key, {})] == [401, 401]


def test_a_cookie_changes_nothing_without_the_consoles_token(http, service):
    register(http, "somebody/some-model")
    signed_in = http.post("/v1/session")
    assert {"httponly", "samesite=strict"} <= set(signed_in.headers["Set-Cookie"].lower().split("; "))
    del http.headers["Authorization"]
    token, body = {"X-CSRF-Token": signed_in.json()["csrf_token"]}, {"model": "bot", "samples": ["A text."]}
    for headers in ({}, {"X-CSRF-Token": "guess"}, token | {"Sec-Fetch-Site": "same-site"}):
        assert http.post("/v1/forget-requests", json=body, headers=headers).json()["code"] == "csrf"
    assert http.get("/v1/forget-requests").json()["items"] == []
    assert http.post("/v1/forget-requests", json=body, headers=token).status_code == 202
    assert http.post("/v1/session", headers=token).json()["code"] == "key_needed"
    with service.database.write() as session:
        session.execute(update(ConsoleSession).values(expires_at=LONG_AGO))
    assert http.get("/v1/models").status_code == 401


@sqlite_only
def test_signing_out_ends_the_session_on_the_server(http):
    cookie = http.post("/v1/session", headers={"Origin": "https://forgetd.example"}).headers["Set-Cookie"]
    assert "Secure" in cookie
    stolen = {"Cookie": cookie.partition(";")[0]}
    del http.headers["Authorization"]
    token = {"X-CSRF-Token": http.get("/v1/session", headers=stolen).json()["csrf_token"]}
    assert http.delete("/v1/session", headers=stolen | token).status_code == 204
    assert http.get("/v1/session", headers=stolen).status_code == 401
