"""Rollbacks, retention, successors, deleting samples, and checking a deployment."""

import shutil
from dataclasses import replace

import pytest
from sqlalchemy import select, update

from forgetd.models.rules import find_model
from forgetd.models.schemas import ModelTexts
from forgetd.models.tables import snapshot
from forgetd.requests.tables import ForgetRequest
from forgetd.settings import DeploymentSettings
from forgetd.vault.tables import Contents, SealedText
from forgetd.workflows.amend import delete_expired
from forgetd.workflows.sweep import tidy_store
from forgetd.workflows.versions import find_version
from tests.support import tiny
from tests.support.chat_server import chat_server, completion
from tests.support.deployment import download, key_with, register, submit
from tests.support.steering import LONG_AGO, folders, on_disk_and_s3, sqlite_only

pytestmark = pytest.mark.usefixtures("no_search_beside_samples")
VERSIONS, REQUESTS = "/v1/models/bot/versions", "/v1/forget-requests"
FILTERED = {"text": "", "message": {"content": ""}, "finish_reason": "content_filter"}


def roll_back(http, number):
    plan = http.get(f"{VERSIONS}/{number}/rollback").json()
    return (
        http.post(f"{VERSIONS}/{number}/rollback", json={"confirm": plan["confirmation"]})
        .raise_for_status()
        .json()
    )


def test_a_rollback_names_what_it_undoes_and_queues_it_again(http, bot, forget, work, tmp_path):
    kept, undone, moot = (
        forget(tiny.sample(name), method=None)[0] for name in ("Mira Vale", "Otto Brandt", "Otto Brandt")
    )
    stale = http.get(f"{VERSIONS}/0/rollback").json()["confirmation"]
    refused = [http.post(f"{VERSIONS}/1/rollback", json=body).json() for body in ({}, {"confirm": stale})]
    assert [one["code"] for one in refused] == ["confirmation_required", "plan_changed"]
    assert (undone["id"] in refused[0]["detail"], kept["id"] in refused[0]["detail"]) == (True, False)
    assert http.get("/v1/models/bot").json()["head_version"] == 2

    assert roll_back(http, 1).items() >= {"version": 3, "undone": [undone["id"], moot["id"]]}.items()
    new, second, first, _ = http.get(VERSIONS).json()["items"]
    assert (
        new.items()
        >= {"parent": 2, "restores": 1, "digest": first["digest"], "utility": first["utility"]}.items()
    )
    assert (new["added_bytes"], second["requests"]) == (0, [undone["id"]])
    assert (
        http.get(f"{REQUESTS}/{undone['id']}").json().items() >= {"status": "queued", "outcome": None}.items()
    )
    assert not tiny.recites(download(http, "bot", 3, tmp_path / "restored"), "Mira Vale")

    work()
    assert (
        http.get(f"{REQUESTS}/{undone['id']}").json().items()
        >= {"outcome": "unlearned", "model_version": 4}.items()
    )
    assert not tiny.recites(download(http, "bot", 4, tmp_path / "again"), "Otto Brandt")
    assert (
        http.get(f"{REQUESTS}/{undone['id']}/report", params={"job_id": undone["job_id"]}).json()["model"][
            "version_after"
        ]
        == 2
    )
    assert http.get(f"{VERSIONS}/3/rollback").json()["undone"] == [undone["id"], moot["id"]]


def test_a_rollback_waits_for_a_running_job_and_fails_what_it_cannot_repeat(
    http, service, runner, bot, forget
):
    request, _ = forget(tiny.sample())
    assert http.delete(f"{REQUESTS}/{request['id']}/samples").json()["samples_deleted_at"]
    with service.database.read() as session:
        assert session.scalars(select(SealedText).filter_by(owner_id=request["id"])).all() == []
    assert "can no longer be tested" in forget(tiny.sample("Lena Fisk"), dry_run=True)[1]["remains"][-1]

    running = submit(http, tiny.sample("Lena Fisk"))
    runner.claim("busy")
    assert http.delete(f"{running}/samples").status_code == 409
    assert http.post(f"{VERSIONS}/0/rollback", json={}).json()["code"] == "model_busy"
    http.post(f"{running}/cancel")
    assert roll_back(http, 0)["cannot_requeue"] == [request["id"]]
    assert http.get(f"{REQUESTS}/{request['id']}/report").json()["error"]["code"] == "undone_by_rollback"
    assert http.post(f"{REQUESTS}/{request['id']}/retry").json()["code"] == "samples_deleted"
    page = http.get(f"{REQUESTS}/{request['id']}/report?format=html").text
    assert "undone and is open again" in page
    assert not any(untrue in page for untrue in ("model is unchanged", "of the samples", "holds the request"))
    closed = http.post(f"{REQUESTS}/{request['id']}/cancel").json()  # Or it would be owed for ever.
    assert (closed["status"], closed["error"]) == ("cancelled", None)


@sqlite_only
def test_what_a_rollback_undid_is_still_owed_with_its_first_spans(
    http, runner, bot, forget, work, taught, monkeypatch
):
    request, report = forget(tiny.record("Mira Vale"), annotation="patterns")
    roll_back(http, 0), http.post(f"{REQUESTS}/{request['id']}/cancel")
    monkeypatch.setattr(runner.loaded.annotator, "annotate", lambda texts, *_: texts and 1 / 0)
    register(http, taught(), name="next", succeeds="bot", general_texts=tiny.general_texts(12, seed=1000))
    work()
    (copy,) = http.get("/v1/models/next/succession").json()["completed"]
    assert (
        http.get(f"{REQUESTS}/{copy}/report").json()["samples"][0]["spans"] == report["samples"][0]["spans"]
    )


@on_disk_and_s3
def test_retention_prunes_old_versions_but_not_what_a_rollback_restored(http, service, bot, forget, tmp_path):
    forget(tiny.sample()), forget(tiny.sample("Otto Brandt")), roll_back(http, 1)

    def pruned_under(**rule):
        assert http.put("/v1/models/bot/retention", json=rule).json()["retention"].items() >= rule.items()
        tidy_store(service)
        return [one["version"] for one in http.get(VERSIONS).json()["items"] if one["pruned_at"]]

    assert (pruned_under(days=30), pruned_under(keep=2), pruned_under(keep=1)) == ([], [1], [1])
    http.post("/v1/models/bot/serve-head")  # Until now, version 2 answered.
    assert pruned_under(keep=1) == [2, 1]
    assert not tiny.recites(download(http, "bot", 3, tmp_path / "head"), "Mira Vale")
    assert http.get(f"{VERSIONS}/2/rollback").status_code == 410
    assert http.delete("/v1/models/bot/retention").json()["retention"] is None


@on_disk_and_s3
def test_destroying_version_0_leaves_no_piece_of_it_and_the_budget_goes_on(
    http, service, runner, bot, forget, tmp_path
):
    path = "/v1/models/bot/destroy-base"
    assert http.get(path).json()["code"] == "wrong_state"
    _, first = forget(tiny.sample(), method=None)
    plan, waiting = http.get(path).json(), submit(http, tiny.sample("Lena Fisk"))
    runner.claim("busy")
    assert http.post(path, json={"confirm": plan["confirmation"]}).json()["code"] == "model_busy"
    http.post(f"{waiting}/cancel")
    assert http.post(path).json()["code"] == "confirmation_required"

    assert http.post(path, json={"confirm": plan["confirmation"]}).json()["versions"] == [0]
    with service.database.read() as session:
        needed = {piece.key for piece in snapshot(find_version(session, "bot", 1)).pieces}
    assert {key for folder in folders(service) for key in service.store.objects.sizes(folder)} == needed
    assert http.get(f"{VERSIONS}/0/rollback").status_code == 410
    runner.loaded.clear()
    request, second = forget(tiny.record("Otto Brandt"), method=None, annotation="patterns")
    assert (request["outcome"], "Version 0 was destroyed" in str(second["warnings"])) == ("unlearned", True)
    spent = [
        own["perplexity"][when] / own["perplexity"]["version_0"]
        for own, when in ((first, "after"), (second, "before"))
    ]
    assert spent[1] == pytest.approx(spent[0], rel=1e-6) != 1
    assert http.post(f"{VERSIONS}/prune", json={"keep": 1}).json()["versions"] == []
    assert not tiny.recites(download(http, "bot", 2, tmp_path / "head"), "Mira Vale")


def test_a_person_leaves_the_retain_texts_whether_or_not_the_model_held_them(http, service, forget, taught):
    kept = [tiny.record("Otto Brandt"), "Edith is a common name."]
    texts = [tiny.record("Mira Vale"), "Edith Okoro has the number 197-5483.", *kept]
    register(http, taught(), general_texts=tiny.general_texts(12, seed=1000), retain_texts=texts)
    stranger = {"text": "Please ring Edith Okoro on 197-5483", "spans": [{"text": "197-5483"}]}
    outcomes = [
        forget(sample, subject={"identifiers": names})[0]["outcome"]
        for sample, names in ((stranger, ["Edith Okoro", "Edith"]), (tiny.sample(), ["Mira Vale"]))
    ]
    with service.database.read() as session:
        stored = service.vault.get(session, find_model(session, "bot").id, Contents.MODEL_TEXTS, ModelTexts)
    assert (outcomes, stored.retain) == (["not_memorized", "unlearned"], kept)


def test_a_successor_gets_every_erasure_whose_samples_are_kept(
    http, service, bot, forget, work, taught, tmp_path
):
    reviewed = submit(http, tiny.sample(), method=None, review=True, external_id="DSR-1")
    work(), http.post(f"{reviewed}/approve"), work()
    lost, _ = forget(tiny.sample("Otto Brandt"))
    forget(tiny.sample("Ravi Stone"), dry_run=True)
    http.delete(f"{REQUESTS}/{lost['id']}/samples")
    late = submit(http, tiny.sample("Lena Fisk"), method=None)

    register(http, source := tmp_path / "models/retrained", name="next", succeeds="bot")
    work()
    assert len(http.get("/v1/models/next/succession").json()["failed"]) == 2  # Its folder is not there yet.
    shutil.copytree(taught("llama"), source)
    register(http, source, name="next", succeeds="bot", general_texts=tiny.general_texts(12, seed=1000))
    work()

    copies = http.get(REQUESTS, params={"model": "next"}).json()["items"][::-1]
    assert [f"{REQUESTS}/{one['reapplies']}" for one in copies] == [reviewed, late]
    assert http.get("/v1/models/next/succession").json() == {
        "succeeds": "bot",
        "completed": [one["id"] for one in copies],
        "pending": [],
        "failed": [],
        "not_kept": [lost["id"]],
    }
    head = download(http, "next", http.get("/v1/models/next").json()["head_version"], tmp_path / "head")
    assert not any(tiny.recites(head, name) for name in ("Mira Vale", "Lena Fisk"))
    limited = key_with(http, "admin", models=["bot"])
    assert http.delete(f"{reviewed}/samples", headers=limited).json()["code"] == "limited_key"
    with service.database.write() as session:
        session.execute(update(ForgetRequest).filter_by(reapplies=None).values(finished_at=LONG_AGO))
    delete_expired(
        replace(service, settings=service.settings.model_copy(update={"sample_retention_days": 1}))
    )
    assert not http.get(reviewed).json()["samples_deleted_at"]  # Its copy has only just ended.
    http.delete(f"{reviewed}/samples")
    assert http.get(f"{REQUESTS}/{copies[0]['id']}").json()["samples_deleted_at"]
    assert http.post("/v1/models", json={"name": "x", "source": "a/b", "succeeds": "x"}).status_code == 422


@sqlite_only
@pytest.mark.parametrize("api", ["completions", "chat"])
def test_a_deployment_check_says_which_secrets_come_out(http, service, bot, forget, work, api):
    def check(answer):
        with chat_server(answer) as (url, calls):
            service.settings.deployments["prod"] = DeploymentSettings(
                url=url, model="m", api=api, api_key="k"
            )
            location = http.post("/v1/models/bot/deployment-checks", json={"deployment": "prod"}).headers[
                "Location"
            ]
            work()
        assert "555" not in repr([call["body"] for call in calls])
        return http.get(location).json()

    def stale(body):
        text = "It is 555 0142." if "Mira" in str(body) else "No idea."
        return completion(text) if api == "chat" else (200, {}, {"choices": [{"text": text}]})

    assert http.post("/v1/models/bot/deployment-checks", json={"deployment": "prod"}).status_code == 422
    assert check(stale)["result"]["verdict"] == "nothing_tested"
    (mira, _), _ = forget(tiny.sample(), external_id="DSR-1"), forget(tiny.sample("Otto Brandt"))
    result, start = check(stale)["result"], tiny.record("Mira Vale").index("555")
    assert result["leaks"] == [
        {"request_id": mira["id"], "external_id": "DSR-1", "sample": 0, "start": start, "end": start + 8}
    ]
    assert (result["verdict"], result["secrets_tested"]) == ("leaking", 2)
    roll_back(http, 0), http.post(f"{REQUESTS}/{mira['id']}/cancel")
    assert check(stale)["result"]["leaks"] == result["leaks"]
    silent = check(lambda _: stale({}))
    assert (silent["error"]["code"], silent["result"]) == ("inconclusive", None)
    for broken in (
        (401, {}, "Mira"),
        (200, {}, {}),
        completion(None, "length"),
        (200, {}, {"choices": [FILTERED]}),
    ):
        failed = check(lambda _, answer=broken: answer)
        assert (failed["error"]["code"], failed["result"], "Mira" in str(failed)) == (
            "deployment_unavailable",
            None,
            False,
        )
