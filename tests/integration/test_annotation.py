"""Raw text through the service: previews, roles in reports, the scope check, and text that leaves."""

import pytest
from sqlalchemy import select

from forgetd.settings import AnnotationSettings
from forgetd.vault.tables import SealedText
from forgetd_worker.annotation.annotator import Annotator
from forgetd_worker.unlearning.ascent import Ascent
from tests.support import tiny
from tests.support.chat_server import chat_server, finding
from tests.support.deployment import download, submit
from tests.support.steering import sqlite_only

RECORD = tiny.record("Mira Vale")
WEEKDAYS = {
    "text": "Monday, Tuesday, Wednesday, Thursday, Friday",
    "spans": [{"text": "Wednesday, Thursday, Friday", "entity_type": "PHONE_NUMBER"}],
}


@pytest.fixture
def preview(http, work):
    def run(text, **fields):
        response = http.post("/v1/annotations", json={"text": text, **fields})
        assert (response.status_code, response.json()["spans"]) == (202, None)
        work()
        return http.get(response.headers["Location"], params={"wait": 5}).json()

    return run


def roles(text, spans):
    return {text[span["start"] : span["end"]]: span["role"] for span in spans}


def stored_texts(service):
    with service.database.read() as session:
        return session.scalars(select(SealedText.owner_id).where(SealedText.contents == "samples")).all()


def test_a_preview_needs_no_model_shows_both_roles_and_keeps_no_text(service, preview):
    text = f"Paris is the capital of France. {RECORD}"
    found = preview(text)
    assert (found["status"], found["strategies"], found["text_sent_to"]) == (
        "completed",
        ["patterns", "ner"],
        None,
    )
    assert roles(text, found["spans"]) == {
        "Paris": "context",
        "France": "context",
        "Mira Vale": "context",
        "555-0142": "secret",
    }
    assert preview(text, annotation="offline")["error"]["code"] == "annotator_unavailable"
    assert stored_texts(service) == []


def test_a_preview_does_not_wait_for_a_busy_model(http, runner, preview, bot):
    submit(http, tiny.sample())
    assert runner.claim("busy")
    spans = preview("Tom sold a boat near the Lena Fisk.", annotation="online", model="bot")["spans"]
    assert {span["source"] for span in spans} == {"online"}


@sqlite_only
@pytest.mark.parametrize("fields", [{"annotation": "online"}, {"model": "nobody"}])
def test_a_preview_with_a_bad_model_names_the_field(http, fields):
    response = http.post("/v1/annotations", json={"text": RECORD, **fields})
    assert (response.status_code, response.json()["errors"][0]["field"]) == (422, "model")


@sqlite_only
@pytest.mark.parametrize("annotation", ["auto", "patterns", "ner"])
def test_the_subject_is_found_under_every_strategy(preview, annotation):
    (span,) = preview(
        "ZOE\u0308  VALE signed it.", subject={"identifiers": ["Zoë Vale"]}, annotation=annotation
    )["spans"]
    assert (span["start"], span["end"], span["role"]) == (0, 10, "secret")


@sqlite_only
def test_raw_text_is_trained_on_its_secret_and_never_on_its_padding(
    http, forget, bot, model, tmp_path, monkeypatch
):
    trained_on, step = set(), Ascent.step

    def spy(ascent, rows):
        trained_on.update(model.decode([row.ids[at] for at in row.positions]) for row in rows)
        step(ascent, rows)

    monkeypatch.setattr(Ascent, "step", spy)
    text = f"{RECORD} Paris is the capital of France. World War II ended on 2 September 1945."
    request, report = forget(text)

    assert (request["outcome"], trained_on) == ("unlearned", {"555-0142"})
    assert [
        value for value, role in roles(text, report["samples"][0]["spans"]).items() if role == "secret"
    ] == ["555-0142"]
    assert roles(text, report["samples"][0]["spans"])["2 September 1945"] == "context"
    assert not tiny.recites(download(http, "bot", 1, tmp_path / "after"), "Mira Vale")


@sqlite_only
@pytest.mark.parametrize(
    "text", ["Water boils at one hundred degrees at sea level.", "Paris is the capital of France."]
)
def test_text_with_no_secret_fails_and_is_never_a_pass(forget, bot, text):
    request, _ = forget(text)
    assert (request["status"], request["error"]["code"]) == ("failed", "no_sensitive_spans")


@sqlite_only
def test_a_card_after_six_thousand_words_is_found_and_measured(forget, bot):
    text = "The ferry leaves at dawn today. " * 1000 + "Her card is 4111 1111 1111 1111."
    (sample,) = forget(text, dry_run=True)[1]["samples"]
    assert roles(text, sample["spans"]) == {"4111 1111 1111 1111": "secret"}
    assert sample["before"]["undefined"] == {}


@sqlite_only
def test_marked_common_knowledge_refuses_the_whole_request(http, forget, bot):
    request, report = forget(tiny.sample(), WEEKDAYS, check_scope=True)
    assert request["error"]["code"] == "scope_too_broad"
    assert (
        "Sample 1, characters 17 to 44. It looks like common knowledge: an independent"
        in request["error"]["detail"]
    )
    assert [bool(sample["spans"][0]["reason"]) for sample in report["samples"]] == [False, True]
    assert http.get("/v1/models/bot").json()["head_version"] == 0
    assert forget(tiny.sample(), check_scope=True)[0]["outcome"] == "unlearned"


@sqlite_only
@pytest.mark.parametrize(
    "fields", [{}, {"check_scope": True, "allow_public": True}, {"check_scope": True, "dry_run": True}]
)
def test_what_skips_the_scope_check_shows_in_the_report(forget, bot, fields):
    _, report = forget(WEEKDAYS, **fields)
    assert report["samples"][0]["before"]["s_ma"] is not None
    assert report["request"].items() >= ({"check_scope": False} | fields).items()


@sqlite_only
def test_marked_common_knowledge_is_shown_to_a_reviewer_with_the_reason(http, work, bot):
    location = submit(http, WEEKDAYS, check_scope=True, review=True)
    work()
    assert "common knowledge" in http.get(f"{location}/spans").json()["samples"][0]["spans"][0]["reason"]


@sqlite_only
def test_a_report_says_when_text_left_the_service_even_if_the_job_failed(runner, forget, preview, bot):
    def use(url):
        runner.loaded.annotator = Annotator(
            AnnotationSettings(llm_url=url, llm_model="m", ner_model="none", reference_model="none")
        )

    text = "She collects stolen gnomes and is on 555-0142."
    with chat_server(finding("stolen gnomes")) as (url, calls):
        use(url)
        assert forget(tiny.sample(), dry_run=True)[1]["request"]["text_sent_to"] is None
        assert (preview(text, annotation="patterns")["text_sent_to"], calls) == (None, [])
        assert preview(text)["text_sent_to"] == "127.0.0.1"
        _, report = forget(text, dry_run=True)
    assert roles(text, report["samples"][0]["spans"]) == {"stolen gnomes": "secret", "555-0142": "secret"}
    assert (report["request"]["text_sent_to"], report["run"]["annotation"]) == (
        "127.0.0.1",
        ["patterns", "offline"],
    )
    assert "turned NER off" in report["warnings"][0]

    with chat_server(lambda _: (401, {}, {})) as (url, _):
        use(url)
        _, report = forget(text)
    assert (report["error"]["code"], report["request"]["text_sent_to"]) == (
        "annotator_unavailable",
        "127.0.0.1",
    )


@sqlite_only
@pytest.mark.parametrize(
    "fields", [{"subject": {"identifiers": ["Wednesday, Thursday, Friday"]}}, {"method": "kul"}]
)
def test_the_scope_check_has_no_side_door(forget, bot, fields):
    assert forget(WEEKDAYS["text"], check_scope=True, **fields)[0]["error"]["code"] == "scope_too_broad"


@sqlite_only
def test_what_online_marks_of_common_knowledge_becomes_context(http, work, bot):
    text = "Mira Vale's number is 480-1627. Paris is the capital of France."
    location = submit(http, text, annotation="online", check_scope=True, review=True)
    work()
    spans = http.get(f"{location}/spans").json()["samples"][0]["spans"]
    assert {span["role"] for span in spans if span["end"] > text.index("Paris")} == {"context"}
    assert any(span["role"] == "secret" for span in spans)


@sqlite_only
def test_a_secret_that_opens_its_sample_is_also_tested_after_the_name(forget, bot):
    _, report = forget(
        "555-0142 is the number of Mira Vale.",
        tiny.sample("Otto Brandt"),
        subject={"identifiers": ["Mira Vale"]},
    )
    opening, other = report["samples"]
    assert (opening["before"]["extraction"], other["restatement"]) == (None, None)
    assert opening["restatement"]["after"]["extraction"] == 0
    assert other["before"]["s_ma"] == 1


@sqlite_only
def test_a_report_warns_of_an_identifier_left_as_context_and_of_a_lone_name(forget, bot):
    _, report = forget(
        "Mira Vale left. Otto Brandt is on 555-0188.", subject={"identifiers": ["Mira Vale"]}, dry_run=True
    )
    assert {"An identifier was", "Only a name"} <= {
        " ".join(warning.split()[:3]) for warning in report["warnings"]
    }
