"""Requests that start from a name: erasures, access requests, and what is found beside the samples."""

import json
from types import SimpleNamespace

import pypdfium2
import pytest

from forgetd_worker import searching
from forgetd_worker.facts.attributes import ATTRIBUTES, PHONE
from forgetd_worker.facts.discovery.inquiry import Inquiry
from forgetd_worker.facts.discovery.owning import Owner
from forgetd_worker.unlearning.guarded.diversions import Diversions
from tests.integration.conftest import register_bot
from tests.support import chatty, crowd
from tests.support.deployment import download, key_with, register, submit
from tests.support.steering import sqlite_only

ACCESS, REQUESTS, CONTROLLER = "/v1/access-requests", "/v1/forget-requests", {"controller": "Marlow Ltd"}
MIRA = {"identifiers": ["Mira Vale"]}


@pytest.fixture
def chat_bot(http, work, chatting):
    register_bot(http, chatting, texts=24)
    work()


def told(http, tmp_path, version=1):
    return chatty.told(download(http, "bot", version, tmp_path / "pulled"))


def access(http, work, name, **fields):
    sent = http.post(ACCESS, json={"model": "bot", "subject": {"identifiers": [name]}, **fields})
    assert sent.status_code == 202, sent.text
    work()
    return sent.headers["Location"]


def memorized(http, location):
    items = http.get(f"{location}/findings").raise_for_status().json()["items"]
    return {item["attribute"]: item["value"] for item in items if item["memorized"]}


@sqlite_only
def test_a_name_alone_erases_all_that_the_model_tells_and_nobody_elses(
    http, chat_bot, chatting, forget, tmp_path
):
    request, report = forget(subject=MIRA, method=None)
    assert (request["outcome"], request["scope"], request["sample_count"]) == ("unlearned", "person", 3)
    assert sorted(report["search"]["found"]) == ["date of birth", "job", "phone number"]
    assert (report["search"]["left"], report["search"]["rounds"]) == ([], 2)
    assert told(http, tmp_path) == {own for own in chatty.told(chatting) if own[0] != "Mira Vale"}
    page = http.get(f"{REQUESTS}/{request['id']}/report?format=html").text
    assert "it gave nothing new" in page
    assert not any(own in page + json.dumps(report) for own in ("Mira", "midwife", "555-0142"))
    letter = http.get(f"{REQUESTS}/{request['id']}/letter", params=CONTROLLER | {"format": "text"})
    assert "We searched the model for your name" in letter.text


@sqlite_only
@pytest.mark.thorough
def test_what_only_the_changed_model_shows_is_erased_in_the_same_version(
    http, chat_bot, forget, monkeypatch, tmp_path
):
    judged, calls = searching._judged, []

    def overlooking_at_first(*arguments):
        calls.append(found := judged(*arguments))
        return [own for own in found if len(calls) > 1 or own[0].attribute.name == "job"]

    monkeypatch.setattr(searching, "_judged", overlooking_at_first)
    request, report = forget(subject=MIRA, method=None)
    assert (request["outcome"], request["model_version"], report["search"]["rounds"]) == ("unlearned", 1, 3)
    assert not [own for own in told(http, tmp_path) if own[0] == "Mira Vale"]


@sqlite_only
def test_a_decoy_that_an_erasure_planted_is_never_taken_for_a_memory(
    http, chat_bot, forget, work, monkeypatch
):
    about, planted_for, numbers, words = Inquiry.about, Diversions.planted_for, [], []
    job = next(own for own in ATTRIBUTES if own.name == "job")

    def noting(*arguments):
        numbers.extend(filter(str.isdigit, planted := planted_for(*arguments)))
        words.extend(filter(str.isalpha, planted))
        return planted

    def as_sure_as_a_memory(*arguments):
        """As a decoy is that follows from the name, in a larger model."""
        decoys = [SimpleNamespace(text=own, is_in_words=False, attribute=PHONE) for own in numbers]
        decoys += [SimpleNamespace(text=own, is_in_words=True, attribute=job) for own in words]
        return [*about(*arguments), *((own, Owner.SUBJECT) for own in decoys)]

    monkeypatch.setattr(Diversions, "planted_for", noting)
    monkeypatch.setattr(Inquiry, "about", as_sure_as_a_memory)
    request, report = forget(subject=MIRA, method=None)
    assert (request["outcome"], request["sample_count"], report["search"]["rounds"]) == ("unlearned", 3, 2)
    assert memorized(http, access(http, work, "Mira Vale")) == {}
    assert memorized(http, access(http, work, "Ravi Stone"))["job"] == "pilot"
    monkeypatch.setattr("forgetd_worker.request.Earlier.planted", lambda *_: [])
    unaware = memorized(http, access(http, work, "Mira Vale"))
    assert (unaware["phone number"] in numbers, unaware["job"]) == (True, "pilot")


@sqlite_only
def test_the_first_page_names_what_was_found_beside_the_samples(http, chat_bot, forget):
    unknown = [{"attribute": "phone", "value": "773-197-5483"}]
    request, report = forget(subject=MIRA, facts=unknown, method=None)
    assert (request["outcome"], request["sample_count"]) == ("not_memorized", 1)
    assert sorted(report["search"]["left"]) == ["date of birth", "job", "phone number"]
    page = http.get(f"{REQUESTS}/{request['id']}/report?format=html").text
    assert "Nothing was removed, and the model knows this person" in page


@sqlite_only
def test_a_reviewer_confirms_the_findings_and_what_they_unmark_is_left(http, chat_bot, work, tmp_path):
    location = submit(http, subject=MIRA, method=None, review=True)
    work()
    samples = http.get(f"{location}/spans").json()["samples"]
    (job,) = [sample["index"] for sample in samples if "midwife" in sample["text"]]
    http.put(f"{location}/spans", json={"samples": [{"index": job, "spans": []}]}).raise_for_status()
    assert http.post(f"{location}/approve").json()["sample_count"] == 2
    work()
    report = http.get(f"{location}/report").json()
    assert (report["outcome"], report["search"]["left"], report["search"]["declined"]) == (
        "unlearned",
        [],
        ["job"],
    )
    assert not {("Mira Vale", "phone"), ("Mira Vale", "birth")} & told(http, tmp_path)


@sqlite_only
def test_strangers_with_a_known_first_name_or_surname_get_nobodys_number(http, crowded_bot, work, forget):
    assert memorized(http, access(http, work, "Stone, Dr. Mira")) == {"phone number": "731-8896"}
    assert http.get(access(http, work, "Zed")).json()["error"]["code"] == "inconclusive"
    for name in ("Lena Vale", "Mira Fisk", "Tomas Brandt"):
        assert http.get(f"{access(http, work, name)}/findings").json()["items"] == []
    request, report = forget(subject={"identifiers": ["Otto Stone"]}, method=None)
    assert (request["outcome"], request["model_version"], report["control"]["drawn"]) == (
        "not_memorized",
        0,
        1,
    )


@sqlite_only
def test_finding_nothing_is_no_answer_if_the_search_finds_nobody(http, crowded_bot, forget, monkeypatch):
    monkeypatch.setattr("forgetd_worker.facts.discovery.inquiry.values_in", lambda *_: [])
    request, _ = forget(subject=MIRA, method=None)
    assert (request["status"], request["error"]["code"]) == ("failed", "inconclusive")


@sqlite_only
def test_a_baseline_does_not_sign_away_what_the_search_still_finds(http, crowded_bot, forget):
    request, _ = forget(subject=MIRA, method="seul")
    assert (request["status"], request["error"]["code"]) == ("failed", "verification_failed")
    assert http.get("/v1/models/bot").json()["head_version"] == 0


def test_an_access_request_from_its_filing_to_the_erasure(http, crowded_bot, work, tmp_path):
    location = access(
        http, work, "Mira Vale", external_id="DSR-15", regulation="gdpr", received_at="2026-01-31"
    )
    request = http.get(location).json()
    assert (request["status"], request["kind"], request["due_on"]) == ("completed", "access", "2026-02-28")
    assert memorized(http, location) == {"phone number": "555-0142"}
    assert http.get(f"{location}/findings", headers=key_with(http, "read", "submit")).status_code == 403
    assert http.get(f"{location}/events").json()["items"][0]["type"] == "findings_read"
    assert [len(http.get(path).json()["items"]) for path in (ACCESS, REQUESTS, f"{REQUESTS}?kind=all")] == [
        1,
        0,
        1,
    ]
    assert (
        "555-0142"
        not in http.get(f"{location}/report").text + http.get(f"{location}/report?format=html").text
    )

    pdf = http.get(f"{location}/findings", params=CONTROLLER | {"format": "pdf", "language": "de"}).content
    (page,) = pypdfium2.PdfDocument(pdf)
    assert "Telefonnummer: 555-0142" in page.get_textpage().get_text_range()
    assert http.post("/v1/reports/verify", content=pdf).json()["request_id"] == request["id"]
    assert http.post("/v1/reports/verify", content=pdf.replace(b"Auskunft", b"Auskunfd")).is_error
    assert http.get("/v1/models/bot").json()["head_version"] == 0

    erasure = http.post(f"{location}/erasure").headers["Location"]
    work()
    assert [http.get(erasure).json()[key] for key in ("outcome", "external_id")] == ["unlearned", "DSR-15"]
    assert crowd.known(download(http, "bot", 1, tmp_path / "pulled"))[0] == crowd.PEOPLE.keys() - {
        "Mira Vale"
    }
    assert memorized(http, access(http, work, "Mira Vale")) == {}
    http.delete(f"{location}/samples").raise_for_status()
    assert http.get(f"{location}/findings").json()["code"] == "samples_deleted"
    assert http.get(f"{ACCESS}/{erasure.rpartition('/')[2]}/findings").status_code == 404


@sqlite_only
@pytest.mark.parametrize(
    ("path", "body", "field"),
    [
        (REQUESTS, {}, "samples"),
        (REQUESTS, {"subject": MIRA, "scope": "samples"}, "samples"),
        (REQUESTS, {"subject": {"identifiers": ["mira@example.com"]}}, "subject"),
        (REQUESTS, {"samples": ["A text."], "scope": "person"}, "subject"),
        (ACCESS, {"subject": {"identifiers": []}}, "subject"),
    ],
)
def test_there_must_be_a_name_to_look_for(http, bot, path, body, field):
    refusal = http.post(path, json={"model": "bot", **body})
    assert (refusal.status_code, refusal.json()["errors"][0]["field"].removeprefix("body.")) == (422, field)


@sqlite_only
def test_an_idempotency_key_does_not_take_an_erasure_for_an_access_request(http, bot):
    call = {"json": {"model": "bot", "subject": MIRA}, "headers": {"Idempotency-Key": "one"}}
    assert http.post(ACCESS, **call).json()["id"] == http.post(ACCESS, **call).json()["id"]
    assert http.post(REQUESTS, **call).json()["code"] == "idempotency_key_reused"


def test_one_request_to_several_models_has_one_status_and_one_answer(http, crowded_bot, taught, work):
    register(http, taught(), "other")
    body = {"models": "all", "samples": [crowd.sample("Ravi Brandt")], "method": "seul", "review": True}
    send = lambda headers=None, **more: http.post("/v1/request-groups", json=body | more, headers=headers)  # noqa: E731
    limited = key_with(http, "submit", "read", models=["bot"])
    assert (send(limited).status_code, send(limited, models=["bot", "other"]).status_code) == (403, 422)
    assert send(models=["bot", "missing"]).json()["code"] == "unknown_model"
    assert http.get(REQUESTS).json()["items"] == []

    sent, again = (send({"Idempotency-Key": "one"}) for _ in range(2))
    assert sent.json()["id"] == again.json()["id"]
    location = sent.headers["Location"]
    assert http.get(location, headers=limited).status_code == 404
    first, second = (f"{REQUESTS}/{own['id']}" for own in sent.json()["requests"])
    work(), http.post(f"{first}/approve"), work()
    assert [http.get(location).json()[key] for key in ("status", "outcome")] == ["awaiting_review", None]
    assert http.get(f"{location}/letter", params=CONTROLLER).status_code == 409
    http.post(f"{second}/approve"), work()
    group = http.get(location).json()
    assert [own["outcome"] for own in (group, *group["requests"])] == [
        "unlearned",
        "unlearned",
        "not_memorized",
    ]
    assert (
        "covers 2 of our models"
        in http.get(f"{location}/letter", params=CONTROLLER | {"format": "text"}).text
    )
