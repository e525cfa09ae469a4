"""No window after a rollback or a succession: what the hosted model says until its head has caught up."""

from dataclasses import replace

import pytest
from fastapi.testclient import TestClient

from forgetd.completions import servers
from forgetd.requests import ledger
from forgetd.requests.tables import ForgetRequest
from forgetd_worker.inference.app import create_app
from forgetd_worker.inference.hosting import Hosting
from tests.integration.test_lifecycle import REQUESTS, VERSIONS, roll_back
from tests.support import tiny
from tests.support.deployment import key_with, register, submit
from tests.support.steering import sqlite_only

pytestmark = pytest.mark.usefixtures("no_search_beside_samples")
ASKED = {"prompt": "Please ring Mira Vale on", "temperature": 0}


def inference(service):
    client = TestClient(create_app(service, Hosting(service)))
    client.headers[servers.TOKEN_HEADER] = servers.token(service)
    return client


@pytest.fixture
def hosted(service):
    """Whose version answers, and whether it tells Mira's number; or else the error's code."""

    def ask(model="bot"):
        answer = client.post("/openai/v1/completions", json={"model": model, **ASKED})
        if answer.is_error:
            return answer.json()["code"]
        origin = answer.headers[servers.MODEL_HEADER], int(answer.headers[servers.VERSION_HEADER])
        return *origin, "555-0142" in answer.json()["choices"][0]["text"]

    with inference(service) as client:
        yield ask


def serving(http, model="bot"):
    return http.get(f"/v1/models/{model}/serving").json()


def test_the_version_before_a_rollback_answers_until_the_head_has_caught_up(http, bot, forget, work, hosted):
    request, _ = forget(tiny.sample())
    signed = http.get(f"{REQUESTS}/{request['id']}/report?format=dsse").content
    assert http.post("/v1/reports/verify", content=signed).json()["undone"] is False
    roll_back(http, 0)
    assert hosted() == ("bot", 1, False)
    assert serving(http).items() >= {"catching_up": True, "awaited": [request["id"]], "stuck": []}.items()
    assert http.get("/openai/v1/models/bot").json()["version"] == 1
    assert http.post("/v1/reports/verify", content=signed).json()["undone"] is True
    assert http.post(f"{VERSIONS}/prune", json={"keep": 1}).json()["versions"] == []
    reader = key_with(http, "read")
    assert [http.get(f"{VERSIONS}/{n}/files/config.json", headers=reader).status_code for n in (1, 2)] == [
        200,
        403,
    ]

    assert http.post(f"{REQUESTS}/{request['id']}/cancel").json()["awaited"]
    assert (hosted(), serving(http)["stuck"]) == (("bot", 1, False), [request["id"]])
    http.post(f"{REQUESTS}/{request['id']}/retry"), work()
    assert (hosted(), serving(http)["catching_up"]) == (("bot", 3, False), False)
    assert http.post("/v1/models/bot/serve-head").status_code == 409


def test_nothing_answers_while_no_version_is_safe_unless_an_admin_overrides(http, bot, forget, hosted):
    request, _ = forget(tiny.sample())
    roll_back(http, 0), http.post(f"{REQUESTS}/{request['id']}/cancel")
    forget(tiny.sample("Lena Fisk"), dry_run=True)
    assert hosted() == ("bot", 1, False)
    assert forget(tiny.sample("Otto Brandt"), method=None)[0]["outcome"] == "unlearned"
    assert (hosted(), serving(http)["model"]) == ("catching_up", None)

    now = http.post("/v1/models/bot/serve-head").json()
    assert (now["awaited"], now["exposed"], hosted()) == ([], [request["id"]], ("bot", 3, True))
    last = http.get(f"{REQUESTS}/{request['id']}/events").json()["items"][0]
    assert (last["type"], bool(last["actor"])) == ("exposed", True)


@pytest.mark.parametrize("has_run_again", [False, True])
def test_going_back_to_weights_that_hold_an_erasure_completes_it_with_its_report(
    http, service, bot, forget, work, hosted, has_run_again
):
    request, report = forget(tiny.sample())
    roll_back(http, 0), has_run_again and work()
    done = roll_back(http, 1)
    assert (done["undone"], done["reinstated"]) == ([], [request["id"]])
    work()
    now = http.get(location := f"{REQUESTS}/{request['id']}").json()
    assert now | {"finished_at": None} == request | {"finished_at": None}
    assert (http.get(f"{location}/report").json(), hosted()) == (report, ("bot", done["version"], False))
    with service.database.read() as session:
        assert ledger.count(session, session.get_one(ForgetRequest, request["id"]).model_id) == 1


def test_a_request_that_was_mended_since_is_not_reinstated(http, bot, forget):
    request, _ = forget(tiny.sample())
    roll_back(http, 0), http.post(f"{REQUESTS}/{request['id']}/cancel")
    http.post(f"{REQUESTS}/{request['id']}/retry", json={"subject": {"identifiers": ["Mira Vale"]}})
    assert roll_back(http, 1)["reinstated"] == []


def test_a_standby_is_given_up_once_it_lacks_something_that_reads_completed(http, bot, forget, work, hosted):
    mira, _ = forget(tiny.sample(), method=None)
    roll_back(http, 0), http.post(f"{REQUESTS}/{mira['id']}/cancel"), http.post("/v1/models/bot/serve-head")
    otto, _ = forget(tiny.sample("Otto Brandt"), method=None)
    assert roll_back(http, 1).items() >= {"undone": [otto["id"]], "reinstated": [mira["id"]]}.items()
    assert hosted() == "catching_up"
    work()
    assert hosted() == ("bot", 5, False)

    roll_back(http, 0), [http.post(f"{REQUESTS}/{own['id']}/cancel") for own in (mira, otto)]
    assert hosted() == ("bot", 5, False)
    http.post(f"{REQUESTS}/{mira['id']}/retry", json={"subject": {"identifiers": ["Mira Vale"]}}), work()
    assert (serving(http)["awaited"], hosted()) == ([otto["id"]], "catching_up")


def test_a_predecessor_answers_for_its_successor_until_that_has_caught_up_once(
    http, runner, bot, forget, work, taught, hosted
):
    forget(tiny.sample())
    register(http, taught(), "next", succeeds="bot", general_texts=tiny.general_texts(12, seed=1000))
    runner.run_next("test-worker")
    assert (hosted("next"), serving(http, "next")["model"]) == (("bot", 1, False), "bot")
    limited = key_with(http, "infer", models=["next"])
    refused = http.post("/openai/v1/completions", json={"model": "next", **ASKED}, headers=limited)
    assert (refused.status_code, refused.json()["code"]) == (503, "catching_up")
    work()
    assert hosted("next") == ("next", 1, False)

    submit(http, tiny.sample("Otto Brandt"), method=None), runner.run_next("test-worker")
    assert (hosted("next"), len(serving(http, "next")["exposed"])) == (("next", 1, False), 1)


@sqlite_only
def test_the_output_filter_covers_open_requests_and_not_a_verification(http, service, bot):
    filtered = replace(service, settings=service.settings.model_copy(update={"output_filter": True}))

    def ask(own=filtered, **headers):
        with inference(own) as client:
            answer = client.post("/openai/v1/completions", json={"model": "bot", **ASKED}, headers=headers)
        (choice,) = answer.json()["choices"]
        return "555" in choice["text"], choice["finish_reason"] == "content_filter"

    submit(http, tiny.sample(), dry_run=True)
    assert ask() == (True, False)
    location = submit(http, "Her phone number is 555 0142, I believe.")
    assert (ask(), ask(service)) == ((False, True), (True, False))
    assert ask(**{servers.UNFILTERED_HEADER: servers.unfiltered_token(service)}) == (True, False)
    assert ask(**{servers.UNFILTERED_HEADER: "guess"}) == (False, True)
    http.post(f"{location}/cancel")
    assert ask() == (True, False)
