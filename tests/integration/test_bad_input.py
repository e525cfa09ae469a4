"""Bad input gets a 4xx that names the field and the cause, quotes no text and stores nothing."""

import json

import pytest
from hypothesis import HealthCheck, given
from hypothesis import settings as hypothesis_settings
from hypothesis import strategies as st

from forgetd.requests.samples import resolve
from forgetd.requests.schemas import NewRequest
from tests.support.deployment import register

TEXT = "Ring Mira Vale on 555-0142 today."


def with_span(text=TEXT, **span):
    return {"samples": [{"text": text, "spans": [span]}]}


CASES = [
    ({"model": "Mira"}, "model", "No model of this name"),
    ({"model": None}, "model", "valid string"),
    ({"samples": []}, "samples", "at least 1"),
    ({"samples": [TEXT, ""]}, "samples[1].text", "empty"),
    ({"samples": [" \n"]}, "samples[0].text", "empty"),
    ({"samples": ["Mira\0 555-0142"]}, "samples[0].text", "NUL character at offset 4"),
    ({"samples": ["Mira \ud83d"]}, "samples[0].text", "lone surrogate"),
    ({"samples": [{"text": TEXT, "Mira Vale": "555-0142"}]}, "samples[0]", "unknown field"),
    ({"dryrun": True}, "body", "did you mean `dry_run`"),
    ({"method": "Mira"}, "method", "'seul'"),
    ({"annotation": "Mira"}, "annotation", "'online'"),
    ({"external_id": "Mira\0"}, "external_id", "NUL"),
    ({"external_id": "佐" * 501}, "external_id", "at most 500"),
    (
        {"samples": [{"text": "a" * 60_000, "spans": [{"text": "a"}]}] * 2},
        "samples[1].spans",
        "more than 100,000",
    ),
    ({"received_at": "Mira Vale"}, "received_at", "valid datetime"),
    ({"received_at": "9999-12-31T23:59:59Z"}, "received_at", "year"),
    ({"subject": {"identifiers": [""]}}, "subject.identifiers[0]", "empty"),
    (with_span(start=18, end=99), "samples[0].spans[0].end", "out of range"),
    (with_span(start=-1, end=3), "samples[0].spans[0].start", "greater than or equal to 0"),
    (with_span(start=5, end=5), "samples[0].spans[0].end", "empty"),
    (with_span(start=4, end=5), "samples[0].spans[0]", "white space"),
    (with_span(start=float("nan"), end=3), "samples[0].spans[0].start", "integer"),
    (with_span(start=3), "samples[0].spans[0]", "both `start` and `end`"),
    (
        {"samples": [{"text": "Mira left.", "spans": [{"text": "555-0142"}]}]},
        "samples[0].spans[0].text",
        "does not occur",
    ),
    (
        {"samples": [{"text": f"🎉🎉 {TEXT}", "spans": [{"start": 23, "end": 31, "text": "555-0142"}]}]},
        "samples[0].spans[0]",
        "code points",
    ),
    (with_span(start=5, end=9, entity_type="Mira Vale"), "samples[0].spans[0].entity_type", "pattern"),
]


def post(http, content, content_type="application/json"):
    return http.post("/v1/forget-requests", content=content, headers={"Content-Type": content_type})


def test_each_fault_is_named_and_nothing_is_quoted_or_stored(http):
    register(http, "somebody/some-model")
    for change, field, cause in CASES:
        response = post(http, json.dumps({"model": "bot", "samples": [TEXT]} | change))
        assert (response.status_code, response.headers["Content-Type"]) == (
            422,
            "application/problem+json",
        ), field
        (fault,) = response.json()["errors"]
        assert fault["field"] == field
        assert cause in fault["detail"]
        assert response.json()["detail"].startswith(f"{field}: ")
        assert "Mira" not in response.text
        assert "555" not in response.text
    assert http.get("/v1/forget-requests").json()["items"] == []


def test_a_body_that_is_not_a_json_object(http):
    for content, content_type, status in [
        ('{"samples": ["Mira Vale"', "application/json", 400),
        (b'{"samples": ["Mira \xff"]}', "application/json", 400),
        ("[" * 100_000, "application/json", 400),
        ('["Mira Vale"]', "application/json", 422),
        ("", "application/json", 422),
        ('{"samples": ["Mira Vale"]}', "application/x-www-form-urlencoded", 415),
    ]:
        response = post(http, content, content_type)
        assert (response.status_code, response.json()["status"]) == (status, status)
        assert "Mira" not in response.text


scalars = st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters(), max_size=8)
spans = st.dictionaries(st.sampled_from(["start", "end", "text", "score", "entity_type", "\ud83d"]), scalars)
samples = scalars | st.fixed_dictionaries(
    {"text": st.just(TEXT) | scalars, "spans": st.lists(spans, max_size=2)}
)
options = st.dictionaries(st.sampled_from([*NewRequest.model_fields][2:]), scalars, max_size=1)


@pytest.fixture
def registered(http):
    register(http, "somebody/some-model")
    return http


@hypothesis_settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(sample=samples, extra=options)
def test_no_body_is_a_server_error(registered, sample, extra):
    assert post(registered, json.dumps({"model": "bot", "samples": [sample]} | extra)).status_code in (
        202,
        422,
    )


def test_presidios_output_is_accepted_and_text_means_every_occurrence():
    presidio = {
        "entity_type": "PERSON",
        "start": 0,
        "end": 3,
        "score": 0.85,
        "analysis_explanation": None,
        "recognition_metadata": {"recognizer_name": "SpacyRecognizer"},
    }
    new = NewRequest(model="bot", samples=[{"text": "Ada: 12, 12", "spans": [presidio, {"text": "12"}]}])
    assert [(span.start, span.end) for span in resolve(new).samples[0].spans] == [(0, 3), (5, 7), (9, 11)]
