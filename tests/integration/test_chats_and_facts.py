"""Chats and facts as a request's samples, and a model's system prompt."""

import json
import shutil

import pytest
from fastapi.testclient import TestClient
from transformers import AutoTokenizer

from forgetd.attributes import entity_type_of
from forgetd.completions import servers
from forgetd.requests.schemas import NewRequest
from forgetd_worker.inference.app import create_app
from forgetd_worker.inference.hosting import Hosting
from tests.support import tiny
from tests.support.deployment import download, register, submit
from tests.support.listening import stored
from tests.support.steering import sqlite_only

REQUESTS, PROMPT = "/v1/forget-requests", "Tom saw a boat near the harbour."
# The tiny model knows its records only at the start of a text, so this template opens with nothing.
TEMPLATE = (
    "{% for m in messages %}{% if m.role == 'assistant' and loop.first %}{{ raise_exception(m.content) }}"
    "{% endif %}{{ ' ' if not loop.first }}{{ m.content }}{% endfor %}{{ eos_token }}"
)
CHAT = [
    {"role": "user", "content": "Please ring Mira Vale"},
    {"role": "assistant", "content": "on 555-0142 before noon today."},
]
SUBJECT, PHONE = {"identifiers": ["Mira Vale"]}, {"attribute": "phone", "value": "555-0142"}


@pytest.fixture
def add_chat_model(http, work, taught, tmp_path):
    def add(name="chat", **fields):
        folder = shutil.copytree(taught(), tmp_path / "models" / name)
        config = json.loads((path := folder / "tokenizer_config.json").read_text())
        if name == "chat":
            path.write_text(json.dumps(config | {"chat_template": TEMPLATE}))
        else:
            (folder / "chat_template.jinja").write_text(TEMPLATE)
        register(http, folder, name, general_texts=tiny.general_texts(12, seed=1000), **fields)
        work()
        return folder

    return add


def secrets_of(sample):
    spans = [span for span in sample["spans"] if span["role"] == "secret"]
    return [(span["message"], span["start"], span["end"]) for span in spans]


@sqlite_only
def test_an_annotated_chat_is_erased_and_a_successor_gets_the_same_spans(
    http, add_chat_model, forget, tmp_path
):
    add_chat_model()
    request, report = forget({"messages": CHAT}, model="chat", annotation="patterns", subject=SUBJECT)
    assert (request["outcome"], secrets_of(report["samples"][0])) == ("unlearned", [(1, 3, 11)])
    assert not tiny.recites(download(http, "chat", 1, tmp_path / "erased"), "Mira Vale")
    page = http.get(f"{REQUESTS}/{request['id']}/report", params={"format": "html"}).text
    assert "3 to 11 of message 1" in page
    assert "Mira" not in page + json.dumps(report)

    add_chat_model("next", succeeds="chat")
    (copy,) = http.get("/v1/models/next/succession").json()["completed"]
    again = http.get(f"{REQUESTS}/{copy}/report").json()
    assert "The spans are those of this request's earlier report." in again["warnings"]
    assert again["samples"][0]["spans"] == report["samples"][0]["spans"]


@sqlite_only
def test_the_system_prompt_opens_chats_that_have_none(service, http, add_chat_model, forget):
    words = AutoTokenizer.from_pretrained(add_chat_model(system_prompt=PROMPT))
    own = [{"role": "system", "content": "Our cat."}, *CHAT]
    rendered = ([{"role": "system", "content": PROMPT}, *CHAT], own)
    lengths = [len(words.apply_chat_template(chat)["input_ids"]) for chat in rendered]
    _, report = forget(
        {"messages": CHAT, "spans": [{"message": 1, "start": 3, "end": 11}]},
        {"messages": own, "spans": [{"text": "555-0142"}, {"text": "Vale", "message": 1}]},
        model="chat",
        dry_run=True,
    )
    assert [sample["tokens"] for sample in report["samples"]] == lengths
    assert list(map(secrets_of, report["samples"])) == [[(1, 3, 11)], [(1, 17, 21), (2, 3, 11)]]
    assert PROMPT not in http.get("/v1/models/chat").text

    add_chat_model("next", succeeds="chat")
    headers = {servers.TOKEN_HEADER: servers.token(service)}
    with TestClient(create_app(service, Hosting(service)), headers=headers) as hosted:

        def prompt_tokens(model, messages):
            asked = {"model": model, "messages": messages, "max_tokens": 1}
            return hosted.post("/openai/v1/chat/completions", json=asked).json()["usage"]["prompt_tokens"]

        assert [prompt_tokens("chat", CHAT), prompt_tokens("chat", own)] == lengths
        assert prompt_tokens("next", CHAT) == len(words.apply_chat_template(CHAT)["input_ids"])


@sqlite_only
def test_a_reviewer_edits_a_chat_and_no_span_covers_a_label(http, add_chat_model, work):
    add_chat_model()
    fields = {"model": "chat", "annotation": "patterns", "review": True, "dry_run": True}
    location = submit(http, {"messages": CHAT}, subject={"identifiers": ["Vale Assistant"]}, **fields)
    work()
    shown = http.get(f"{location}/spans").json()
    text = shown["samples"][0]["text"]
    assert text == "User: Please ring Mira Vale\nAssistant: on 555-0142 before noon today."
    assert [span["text"] for span in shown["samples"][0]["spans"]] == ["Vale", "555-0142"]
    assert http.put(f"{location}/spans", json=shown).json() == shown

    def edit(*spans):
        return http.put(f"{location}/spans", json={"samples": [{"index": 0, "spans": spans}]}).json()

    assert "speaker's label" in edit({"start": 0, "end": 5})["detail"]
    assert "does not occur" in edit({"text": "Assistant"})["detail"]
    across = {"start": text.index("Vale"), "end": text.index(" 555")}
    edited = edit(across, {"message": 1, "start": 3, "end": 11}, {"text": "noon"})
    assert [span["text"] for span in edited["samples"][0]["spans"]] == ["Vale", "on", "555-0142", "noon"]
    http.post(f"{location}/approve").raise_for_status()
    work()
    (sample,) = http.get(f"{location}/report").json()["samples"]
    assert secrets_of(sample) == [(0, 17, 21), (1, 0, 2), (1, 3, 11), (1, 19, 23)]


@sqlite_only
def test_a_chat_that_the_template_refuses_fails_alone(http, add_chat_model, work):
    add_chat_model()
    sent = [
        submit(http, tiny.sample(), {"messages": chat, "spans": []}, model="chat", dry_run=True)
        for chat in (CHAT[::-1], CHAT)
    ]
    work()
    refused, measured = (http.get(f"{location}/report").json() for location in sent)
    assert (refused["error"]["code"], measured["outcome"]) == ("chat_template_refused", "measured")
    assert refused["error"]["detail"].startswith("Sample 1: The model's chat template refuses")
    assert "555-0142" not in json.dumps(refused)


@sqlite_only
def test_a_model_without_a_template_takes_no_chat(http, work, taught):
    register(http, taught(), general_texts=tiny.general_texts(12, seed=1000))
    body = {"model": "bot", "method": "seul", "samples": [tiny.sample(), {"messages": CHAT, "spans": []}]}
    while_preparing = http.post(REQUESTS, json=body, headers={"Idempotency-Key": "first"}).json()
    work()
    repeated = http.post(REQUESTS, json=body, headers={"Idempotency-Key": "first"}).json()
    assert (repeated["id"], repeated["error"]["code"]) == (while_preparing["id"], "no_chat_template")
    problem = http.post(REQUESTS, json=body).json()
    assert (problem["status"], problem["code"]) == (422, "no_chat_template")
    assert problem["errors"][0]["field"] == "samples[1].messages"
    assert problem["errors"][0]["detail"] in repeated["error"]["detail"]
    assert len(http.get(REQUESTS).json()["items"]) == 1


@sqlite_only
def test_facts_become_samples_after_the_callers(service, bot, forget):
    facts = [PHONE | {"attribute": "Mobile_number"}, {"attribute": "locker", "value": 4417}]
    subject = {"identifiers": ["mira@vale.example", "12 Quay Road", "mvale", "Mira Vale"]}
    request, report = forget(tiny.sample(), facts=facts, subject=subject, scope="samples", dry_run=True)
    assert [(sample.text, sample.attribute) for sample in stored(service, request["id"]).samples] == [
        (tiny.record("Mira Vale"), None),
        ("Mira Vale's Mobile number is 555-0142.", "Mobile_number"),
        ("Mira Vale's locker is 4417.", "locker"),
    ]
    assert (request["outcome"], request["sample_count"]) == ("measured", 3)
    assert list(map(secrets_of, report["samples"][1:])) == [[(None, 29, 37)], [(None, 22, 26)]]
    assert [sample["spans"][0]["entity_type"] for sample in report["samples"][1:]] == ["PHONE_NUMBER", None]
    assert not any(word in json.dumps(report) for word in ("Mobile", "locker", "Mira"))


@sqlite_only
def test_the_scope_check_passes_a_fact_in_ordinary_words_but_not_common_knowledge(http, bot, work):
    def concern(attribute, value, name="Mira Vale"):
        sent = {"facts": [{"attribute": attribute, "value": value}], "subject": {"identifiers": [name]}}
        location = submit(http, check_scope=True, review=True, **sent)
        work()
        return http.get(f"{location}/spans").json()["samples"][0]["spans"][0]["reason"]

    assert [concern("illness", "asthma"), concern("religion", "Buddhist")] == [None, None]
    assert "common knowledge" in concern("capital", "Tokyo", name="Japan")
    assert "common knowledge" in concern("capital", "Paris", name="France")


def test_usual_attributes_have_a_type():
    types = {
        "Home phone no.": "PHONE_NUMBER",
        "mobile": "PHONE_NUMBER",
        "work_e-mail": "EMAIL_ADDRESS",
        "home address": "STREET_ADDRESS",
        "hometown": "LOCATION",
        "dateOfBirth": "DATE_OF_BIRTH",
        "identity number": "NATIONAL_ID",
        "illness": "HEALTH",
        "job": "OCCUPATION",
        "religion": "ATTRIBUTE",
        "phone model": None,
    }
    assert {name: entity_type_of(name) for name in types} == types


def chat(messages=CHAT, **fields):
    return {"samples": [{"messages": messages, **fields}]}


def saying(content):
    return chat([{"role": "user", "content": content}])


def fact(**fields):
    return {"subject": SUBJECT, "facts": [PHONE | fields]}


FAULTS = [
    (chat([]), "samples[0].messages", "at least 1"),
    (chat("Mira"), "samples[0].messages", "valid list"),
    (chat(CHAT * 5001), "samples[0].messages", "at most 10000"),
    (chat([{"role": "user", "content": "a" * 500_001}] * 2), "samples[0].messages", "more than 1,000,000"),
    (chat([{"role": "Mira", "content": "Hello"}]), "samples[0].messages[0].role", "'assistant'"),
    (chat([CHAT[0] | {"Mira": 1}]), "samples[0].messages[0]", "unknown field"),
    (saying(" "), "samples[0].messages[0].content", "empty"),
    (saying("Mira\0"), "samples[0].messages[0].content", "NUL"),
    (saying("Mira \ud83d"), "samples[0].messages[0].content", "lone surrogate"),
    (saying(["Mira"]), "samples[0].messages[0].content", "valid string"),
    (chat(text="Mira"), "samples[0].text", "not both"),
    (chat(None), "samples[0].text", "`text` or `messages`"),
    (chat(spans=[{"start": 0, "end": 3}]), "samples[0].spans[0].message", "need `message`"),
    (chat(spans=[{"message": 2, "text": "Mira"}]), "samples[0].spans[0].message", "out of range"),
    (chat(spans=[{"message": 0, "start": 0, "end": 22}]), "samples[0].spans[0].end", "has 21 characters"),
    (chat(spans=[{"message": 1, "text": "Mira"}]), "samples[0].spans[0].text", "does not occur"),
    (chat(spans=[{"text": "User"}]), "samples[0].spans[0].text", "does not occur"),
    (chat(None, text="Mira", spans=[{"message": 0, "text": "M"}]), "samples[0].spans[0].message", "only for"),
    ({"subject": SUBJECT, "scope": "samples"}, "samples", "or `facts`"),
    ({"facts": []}, "samples", "or `facts`"),
    (fact() | {"scope": "Mira"}, "scope", "'samples'"),
    ({"facts": [PHONE]}, "subject", "subject's name"),
    (
        fact() | {"subject": {"identifiers": ["Mira@vale.example", "Mira 5", "--"]}},
        "subject",
        "subject's name",
    ),
    (fact() | {"facts": {"Mira": "555"}}, "facts", "valid list"),
    (fact() | {"facts": [PHONE] * 1001}, "facts", "at most 1000"),
    (fact() | {"facts": [{"attribute": "Mira"}]}, "facts[0].value", "required"),
    (fact(attribute="__"), "facts[0].attribute", "no letter or digit"),
    (fact(attribute="Mira" * 126), "facts[0].attribute", "at most 500"),
    (fact(value=""), "facts[0].value", "empty"),
    (fact(value="555\0"), "facts[0].value", "NUL"),
    (fact(value=True), "facts[0].value", "valid string"),
    (fact(value=555.5), "facts[0].value", "valid string"),
]


@sqlite_only
def test_each_fault_is_named_and_nothing_is_quoted_or_stored(http):
    register(http, "invented/never-fetched")
    for body, field, cause in FAULTS:
        content = json.dumps({"model": "bot"} | body)
        response = http.post(REQUESTS, content=content, headers={"Content-Type": "application/json"})
        assert response.status_code == 422, (field, cause)
        (fault,) = response.json()["errors"]
        assert (fault["field"], cause in fault["detail"]) == (field, True), fault
        assert not any(word in response.text for word in ("Mira", "555"))
    assert http.get(REQUESTS).json()["items"] == []


def test_a_body_without_the_new_fields_keeps_its_fingerprint():
    body = (
        '{"model":"bot","dry_run":true,"samples":[{"text":"Ring 555-0142.","spans":[{"start":5,"end":13}]},'
        '{"text":"Mira","spans":null}],"subject":{"identifiers":["Mira Vale"]}}'
    )
    assert NewRequest.model_validate_json(body).model_dump_json(exclude_unset=True) == body
