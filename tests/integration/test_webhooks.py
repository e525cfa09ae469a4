"""Webhooks, to a receiver on loopback."""

from dataclasses import replace
from datetime import timedelta
from ipaddress import ip_network

import pytest
from sqlalchemy import update
from standardwebhooks.webhooks import Webhook

from forgetd.webhooks import outbox, sending
from forgetd.webhooks.sending import send_due
from forgetd.webhooks.tables import Delivery
from tests.support import tiny
from tests.support.chat_server import chat_server
from tests.support.deployment import submit
from tests.support.steering import LONG_AGO, sqlite_only


@pytest.fixture
def settings(settings):
    return settings.model_copy(update={"webhook_networks": [ip_network("127.0.0.1/32")]})


def subscribe(http, url, **fields):
    return http.post("/v1/webhooks", json={"url": url, **fields}).raise_for_status().json()


def deliveries(http, hook):
    return http.get(f"/v1/webhooks/{hook['id']}/deliveries").json()["items"]


def cancel_one(http):
    http.post("/v1/models", json={"name": "bot", "source": "somebody/some-model"})
    http.post(f"{submit(http, 'A text.')}/cancel").raise_for_status()


def let_time_pass(service):
    with service.database.write() as session:
        session.execute(
            update(Delivery).where(Delivery.next_attempt_at.is_not(None)).values(next_attempt_at=LONG_AGO)
        )
    send_due(service)


def test_an_ending_is_announced_with_ids_only_and_survives_a_dead_sender(http, service, bot, forget):
    with chat_server(lambda _: (204, {}, "")) as (url, calls):
        hook = subscribe(http, url.replace("127.0.0.1", "localhost"))
        subscribe(http, url, events=["request.failed"])
        request, _ = forget(tiny.sample(), method=None, external_id="DSR-1042")
        (taken,) = outbox.take_due(service)  # by a sender that then dies
        send_due(service)
        assert calls == []
        let_time_pass(service), let_time_pass(service)
    (call,) = calls
    body = Webhook(hook["secret"]).verify(call["raw"], call["headers"])
    assert (body["type"], body["data"]["request_id"]) == ("request.completed", request["id"])
    assert (set(body["data"]), call["headers"]["webhook-id"]) == ({"request_id", "event_id"}, taken.id)
    assert call["headers"]["Host"].startswith("localhost:")
    assert hook["secret"] not in http.get("/v1/webhooks").text
    assert http.delete(f"/v1/webhooks/{hook['id']}").status_code == 204


@sqlite_only
def test_a_redirect_is_not_followed_and_is_tried_again_for_over_a_day(http, service):
    with chat_server(lambda _: (307, {"Location": "/elsewhere"}, "")) as (url, calls):
        hook = subscribe(http, url)
        cancel_one(http)
        for _ in range(12):
            let_time_pass(service)
    assert [(call["path"], call["headers"]["webhook-id"]) for call in calls] == [
        ("/v1", deliveries(http, hook)[0]["id"])
    ] * 9
    assert deliveries(http, hook)[0].items() >= {"status": "failed", "last_result": "HTTP 307"}.items()
    assert sum(outbox.PAUSES, timedelta()) > timedelta(days=1)


def test_410_disables_the_endpoint(http, service):
    with chat_server(lambda _: (410, {}, "")) as (url, calls):
        hook = subscribe(http, url)
        cancel_one(http), send_due(service), cancel_one(http), let_time_pass(service)
    assert (len(calls), len(deliveries(http, hook))) == (1, 1)
    assert http.get("/v1/webhooks").json()["items"][0]["disabled_at"]


@sqlite_only
def test_a_name_is_judged_by_the_address_that_it_has_when_the_message_is_sent(http, service):
    strict = replace(service, settings=service.settings.model_copy(update={"webhook_networks": []}))
    with chat_server(lambda _: (200, {}, "")) as (url, calls):
        hook = subscribe(http, url.replace("127.0.0.1", "localhost"))
        cancel_one(http), send_due(strict)
    assert (calls, deliveries(http, hook)[0]["last_result"]) == ([], sending.REFUSAL)
    let_time_pass(service)
    assert (
        deliveries(http, hook)[0].items()
        >= {"status": "pending", "last_result": "No answer (ConnectError)"}.items()
    )
    for refused in ("http://127.0.0.2/", "http://[::1]/", "ftp://localhost/", "http://u:hunter2@localhost/"):
        response = http.post("/v1/webhooks", json={"url": refused})
        assert (response.status_code, "hunter2" in response.text) == (422, False)


def test_private_addresses_are_known_in_every_disguise():
    private = "10.0.0.1 169.254.0.1 100.64.0.1 0.0.0.0 224.0.0.1 fe80::1 fd00::1 fec0::1"
    private += " ::ffff:10.0.0.1 64:ff9b::a00:1 2002:a00:1:: ::10.0.0.1"
    assert [one for one in private.split() if sending.is_allowed(one, [])] == []
    assert sending.is_allowed("1.2.3.4", [])
    assert sending.is_allowed("::ffff:10.0.0.1", [ip_network("10.0.0.0/8")])
