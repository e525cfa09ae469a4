"""Each stated limit lets real use through, and names itself when it is passed."""

import asyncio
import json
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from forgetd.api import limits
from tests.support.deployment import register, submit
from tests.support.steering import sqlite_only

REQUESTS = "/v1/forget-requests"


@pytest.fixture
def settings(settings):
    return settings.model_copy(update={"max_queued": 5})


@pytest.fixture(autouse=True)
def _bot(http):
    register(http, "somebody/some-model")


def post(http, **fields):
    body = json.dumps({"model": "bot", "samples": ["A text."]} | fields)
    return http.post(REQUESTS, content=body, headers={"Content-Type": "application/json"})


@sqlite_only
def test_the_limits_on_a_body(http):
    for samples in (["Ring Mira Vale, [today]."] * 10_000, ["x" * 1_000_000]):
        assert post(http, samples=samples).json()["sample_count"] == len(samples)
    for fields, status, cause in (
        ({"samples": ["Mira"] * 10_001}, 422, "10000"),
        ({"samples": ["Mira " * 200_001]}, 422, "1000000"),
        ({"samples": ["Mira " * 200_000] * 34}, 413, "FORGETD_MAX_BODY_BYTES"),
        ({"samples": [0] * 500_001}, 413, "500,000 values"),
        ({"samples": json.loads("[" * 33 + "]" * 33)}, 400, "nested more than 32"),
        ({f"Mira{number}": 0 for number in range(65)}, 422, "64 fields"),
    ):
        answer = post(http, **fields)
        assert (answer.status_code, cause in answer.text, "Mira" in answer.text) == (status, True, False), (
            cause
        )
    assert len(http.get(REQUESTS).json()["items"]) == 2


@sqlite_only
def test_a_stalled_upload_holds_up_other_large_ones_only_for_a_while(http, monkeypatch):
    monkeypatch.setattr(limits, "STALL_SECONDS", 2)
    large, order = {"model": "bot", "samples": ["x" * 1_000_000] * 3}, []

    async def scene():
        has_the_turn = asyncio.Event()
        transport = httpx.ASGITransport(http.app)

        async def stalling():
            yield b" " * (limits.LARGE_BYTES + 1)
            has_the_turn.set()
            await asyncio.Event().wait()

        async def send(name, **body):
            if name != "stalled":
                await has_the_turn.wait()
            answer = await client.post(REQUESTS, **body)
            order.append((name, answer.status_code))

        async with httpx.AsyncClient(
            transport=transport, base_url="http://t", headers=http.headers
        ) as client:
            await asyncio.gather(
                send("stalled", content=stalling()),
                send("large", json=large),
                send("small", json=large | {"samples": ["A text."]}),
            )

    asyncio.run(scene())
    assert order == [("small", 202), ("stalled", 408), ("large", 202)]


def test_a_full_queue_refuses_what_is_new_until_there_is_room(http):
    body, key = {"model": "bot", "samples": ["A text."]}, {"Idempotency-Key": "first"}
    first = http.post(REQUESTS, json=body, headers=key).headers["Location"]
    with ThreadPoolExecutor(8) as pool:
        answers = list(pool.map(lambda _: post(http), range(8)))
    assert sorted(one.status_code for one in answers) == [202] * 4 + [429] * 4
    for refused in (post(http), http.post("/v1/annotations", json={"text": "A text."})):
        assert (refused.json()["code"], refused.headers["Retry-After"]) == ("queue_full", "60")
    assert http.post(REQUESTS, json=body, headers=key).headers["Location"] == first
    http.post(f"{first}/cancel")
    submit(http, "A text.")
    assert len(http.get(REQUESTS).json()["items"]) == 6


def test_requests_that_arrive_together_each_get_their_own_answer(http):
    def send(number):
        body = {"model": "nobody" if number % 4 == 3 else "bot", "samples": ["A text."] * (1 + number % 4)}
        return http.post(REQUESTS, json=body, headers={"Idempotency-Key": str(number % 4)}).json()

    with ThreadPoolExecutor(16) as pool:
        answers = list(pool.map(send, range(32)))
    assert [one.get("sample_count") or one["code"] for one in answers] == [1, 2, 3, "unknown_model"] * 8
    stored = {one["id"] for one in http.get(REQUESTS).json()["items"]}
    assert (len(stored), {one.get("id") for one in answers}) == (3, {*stored, None})


@sqlite_only
def test_received_at_takes_a_plain_date_and_no_bare_number(http):
    assert post(http, received_at="2026-01-31").json()["received_at"] == "2026-01-31T00:00:00Z"
    assert post(http, received_at="2026-01-31T09:00:00+02:00").json()["received_at"] == "2026-01-31T07:00:00Z"
    for bad in (20260131, "31/01/2026", "2026-02-30", "2026-01-31T09:00:00"):
        assert post(http, received_at=bad).json()["errors"][0]["field"] == "received_at"
