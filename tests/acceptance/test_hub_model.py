"""Awkward texts, on a real model from the Hugging Face hub with GPT-2's tokenizer."""

from pydoc_data.topics import topics

import pytest
from transformers import AutoTokenizer

from tests.support.deployment import Deployment, finish, register, submit, wait

MODEL = "distilbert/distilgpt2"
pytestmark = [pytest.mark.timeout(1200), pytest.mark.thorough]


@pytest.fixture(scope="module")
def http(tmp_path_factory):
    with Deployment(tmp_path_factory.mktemp("hub")) as stack:
        stack.environment["OMP_NUM_THREADS"] = "1"  # Other tests have the other core.
        stack.serve()
        prose = [" ".join(part.split()) for topic in topics.values() for part in topic.split("\n\n")]
        texts = [one for one in dict.fromkeys(prose) if len(one) > 300]  # Quicker than sampling them.
        model = finish(stack.http, register(stack.http, MODEL, general_texts=texts))
        assert (model["status"], len(model["revision"])) == ("ready", 40), model
        yield stack.http


def report_of(http, text, *spans, dry_run=True):
    wait(http, location := submit(http, {"text": text, "spans": list(spans)}, dry_run=dry_run))
    return http.get(f"{location}/report").json()


def count_tokens(text):
    return len(AutoTokenizer.from_pretrained(MODEL).encode(text, split_special_tokens=True))


def test_every_token_of_a_character_is_sensitive(http):
    (sample,) = report_of(http, "Ring Zoë 佐藤 on 555-0142… thanks", {"start": 5, "end": 11})["samples"]
    assert sample["sensitive_tokens"] == count_tokens(" Zoë 佐藤") > 4


def test_a_lone_first_token_is_unverifiable(http):
    report = report_of(http, "Tom", {"start": 0, "end": 3}, dry_run=False)
    assert (report["outcome"], report["error"]["code"], report["model"]["version_after"]) == (
        "failed",
        "unverifiable",
        0,
    )
    assert report["samples"][0]["before"]["s_ma"] is None


def test_a_special_tokens_spelling_is_measured_as_text(http):
    text = "Note <|endoftext|> her code is QX-77120 <|im_end|>"
    assert report_of(http, text, {"text": "QX-77120"})["samples"][0]["tokens"] == count_tokens(text)


def test_the_default_method_removes_ordinary_words_that_are_allowed(http):
    text = "Permission is hereby granted, free of charge, to any person obtaining a copy of this software"
    sample = {"text": text, "spans": [{"text": "any person obtaining a copy"}]}
    wait(http, location := submit(http, sample, method=None, allow_public=True))
    report = http.get(f"{location}/report").json()
    (span,) = report["samples"][0]["spans"]
    assert (report["request"]["method"], report["outcome"]) == ("seul_guarded", "unlearned"), report["error"]
    assert (span["extracted_before"], span["extracted_after"]) == (True, False)
