"""Scopes, revocation, rate limits, and the console's cookie."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from sqlalchemy import update

from forgetd.errors import BusyError
from forgetd.keys.rates import Rates
from forgetd.keys.schemas import Caller, Scope
from forgetd.keys.tables import ConsoleSession
from forgetd.settings import Settings
from tests.support import tiny
from tests.support.deployment import key_with, register
from tests.support.steering import LONG_AGO, sqlite_only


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


@sqlite_only
def test_a_key_past_its_rate_is_told_when_to_return_and_holds_up_no_other(http):
    slow, other = key_with(http, "read", rate_limit=2), key_with(http, "read", "submit")
    answers = [http.get("/v1/models", headers=slow) for _ in range(3)]
    assert [one.status_code for one in answers] == [200, 200, 429]
    assert answers[2].json()["code"] == "rate_limited"
    assert 1 <= int(answers[2].headers["Retry-After"]) <= 30
    assert http.get("/v1/models", headers=other).is_success


@given(limit=st.integers(1, 50), pauses=st.lists(st.integers(0, 5 * 10**9), max_size=80))
def test_a_rate_is_never_passed_and_retry_after_is_long_enough(limit, pauses):
    clock = [0]
    rates, caller = Rates(Settings(rate_limit=limit), lambda: clock[0]), Caller("k", "k", frozenset())
    for granted, pause in enumerate([0] * limit + pauses, 1):
        clock[0] += pause
        try:
            rates.spend(caller)
        except BusyError as refusal:
            assert granted > limit
            clock[0] += refusal.retry_after * 10**9
            rates.spend(caller)
        assert granted <= limit + clock[0] * limit / 60e9 + 1e-6


def test_the_admin_scope_has_no_rate_limit_unless_one_is_set():
    admin = Caller("k", "k", frozenset({Scope.ADMIN}))
    free, held = Rates(Settings(rate_limit=1)), Rates(Settings(admin_rate_limit=1))
    for _ in range(5000):
        free.spend(admin)
    held.spend(admin)
    with pytest.raises(BusyError):
        held.spend(admin)
