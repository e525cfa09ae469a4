"""Kinds of text that break services like this one, each through the API and a real model."""

import json
import math
import unicodedata
from itertools import cycle

import pytest
from sqlalchemy import func, select
from structlog.testing import capture_logs

from forgetd.vault.tables import SealedText
from forgetd_worker.weights.language_model import load
from tests.support import oracle, tiny
from tests.support.deployment import download, register, submit
from tests.support.steering import sqlite_only

CARD, IBAN = "5500 0055 5555 5559", "NL91 ABNA 0417 1643 00"
METHODS = ("seul_guarded", "seul", "kul")
MONTHS = "January, February, March, April, May, June"


@pytest.fixture
def refusal(http, service):
    """Sends a body that must be refused, with no text quoted, logged or stored. Returns the one fault."""
    register(http, "somebody/some-model")

    def stored():
        with service.database.read() as session:
            return session.scalar(select(func.count()).select_from(SealedText))

    def send(body, path="/v1/forget-requests"):
        before = stored()
        with capture_logs() as lines:
            response = http.post(path, content=json.dumps(body), headers={"Content-Type": "application/json"})
        assert (response.status_code, stored()) == (422, before), response.text
        assert lines
        for private in ("Fisk", "264-7730"):
            assert private not in response.text + repr(lines)
        (fault,) = response.json()["errors"]
        return fault["field"], fault["detail"]

    return send


@pytest.fixture
def measure(forget, bot):
    """The report's samples, from a dry run."""

    def run(*samples, **fields):
        request, report = forget(*samples, dry_run=True, **fields)
        assert request["outcome"] == "measured", request["error"]
        return report["samples"]

    return run


def request_of(text, *spans):
    return {"model": "bot", "samples": [{"text": text, "spans": list(spans)}]}


def marking(text, *values):
    return {"text": text, "spans": [{"text": value} for value in values]}


def secrets(text, sample):
    return [text[span["start"] : span["end"]] for span in sample["spans"] if span["role"] == "secret"]


def count_tokens(model, text):
    return len(model.tokenizer.encode(text, split_special_tokens=True))


@sqlite_only
def test_offsets_counted_in_utf_16_units(refusal):
    for opening, encoding, width in [("𝓗𝓲 👩‍🚒", "utf-16-le", 2), ("Grüße!", "utf-8", 1)]:
        start = len(f"{opening} Lena Fisk: ".encode(encoding)) // width
        for ending, quoted in [(" after six.", {"text": "264-7730"}), ("", {})]:
            span = {"start": start, "end": start + 8} | quoted
            field, detail = refusal(request_of(f"{opening} Lena Fisk: 264-7730{ending}", span))
            assert field.startswith("samples[0].spans[0]")
            assert "count Unicode code points" in detail


@sqlite_only
def test_one_character_several_tokens(measure, model):
    names = ["Bjørn", "鈴木", "Лена", "👩‍🚒", "e\u0301", "ﷺ"]
    samples = measure(*(marking(f"Ask:{name}…谢谢", name) for name in names))
    counts = [count_tokens(model, name) for name in names]
    assert [sample["sensitive_tokens"] for sample in samples] == counts
    assert sum(counts) > 2 * len(names)


@sqlite_only
def test_span_is_the_unscored_first_token(http, forget, bot, model):
    assert count_tokens(model, "Please") == 1
    cases = [(method, "Please") for method in METHODS] + [(one, "Please ring us.") for one in METHODS[:2]]
    for method, text in cases:
        request, report = forget(marking(text, "Please"), method=method, allow_public=True)
        assert (request["status"], request["error"]["code"]) == ("failed", "unverifiable")
        before = report["samples"][0]["before"]
        assert {before[name] for name in ("s_el", "s_ma", "el", "ma", "extraction")} == {None}
    assert http.get("/v1/models/bot").json()["head_version"] == 0


@sqlite_only
def test_text_shorter_than_n(measure, forget, model):
    texts = ["A7", "A73", "Door: 7315", "Tel: 731-5402"]
    given = [{"text": text, "spans": [{"start": text.index("7"), "end": len(text)}]} for text in texts]
    for text, sample in zip(texts, measure(*given), strict=True):
        assert 1 <= sample["n"] == count_tokens(model, text) // 2 < 10
        assert all(math.isfinite(sample["before"][name]) for name in ("s_el", "s_ma", "el", "ma"))
    for method in METHODS:
        request, _ = forget(
            given[-1], method=method, allow_public=True, subject={"identifiers": ["Tom Reyes"]}
        )
        assert request["status"] == "completed", request["error"]


@sqlite_only
def test_nested_and_overlapping_spans(measure, forget, model):
    text = tiny.record("Lena Fisk")
    whole = "Lena Fisk on 264-7730"
    given = [
        marking(text, whole, "264-7730", "7730"),
        marking(text, "Lena Fisk on 26", "on 264-7730"),
        marking(text, whole, whole),
    ]
    for sample in measure(*given):
        assert secrets(text, sample) == [whole]
        assert sample["sensitive_tokens"] == count_tokens(model, f" {whole}")
    (sample,) = measure(marking(text, " Fi", "sk"))  # They only touch, in the middle of one token.
    assert sample["sensitive_tokens"] == count_tokens(model, " Fisk") == 1
    request, _ = forget(marking(text, "264-77", "4-7730", "77"), method="seul_guarded", allow_public=True)
    assert request["outcome"] == "unlearned", request["error"]


@sqlite_only
def test_a_special_tokens_spelling(measure, forget, model):
    text = f"[CLS] <s>{tiny.END} [SEP] His badge number is KW-50318 <|im_start|>"
    marked, raw, inside = measure(marking(text, "KW-50318"), text, marking(text, tiny.END))
    assert marked["tokens"] == count_tokens(model, text) > len(model.tokenizer.encode(text))
    assert "KW-50318" in secrets(text, raw)
    assert inside["sensitive_tokens"] > 1
    request, _ = forget(
        marking(text, "KW-50318"), method="seul_guarded", subject={"identifiers": ["Ivo Marsh"]}
    )
    assert request["outcome"] == "not_memorized", request["error"]


@sqlite_only
def test_span_text_that_is_absent(refusal):
    for wanted in ("264-7730", "lena Fisk", "Lena\u00a0Fisk", "Lena Fisk left early. Again."):
        field, detail = refusal(request_of("Lena Fisk left early.", {"text": "left"}, {"text": wanted}))
        assert (field, "does not occur" in detail) == ("samples[0].spans[1].text", True)


def every_field_with(text):
    """A body for each place where a caller's own text can stand."""
    request, model = {"model": "bot", "samples": ["Hello."]}, {"name": "other", "source": "some/model"}
    return [
        ("/v1/forget-requests", request | {"samples": [text]}),
        ("/v1/forget-requests", request_of("Hello.", {"text": text})),
        ("/v1/forget-requests", request | {"subject": {"identifiers": [text]}}),
        ("/v1/forget-requests", request | {"external_id": text}),
        ("/v1/annotations", {"text": text}),
        ("/v1/models", model | {"source": text}),
        ("/v1/models", model | {"general_texts": [text]}),
        ("/v1/models", model | {"retain_texts": [text]}),
    ]


def test_nul(refusal):
    for path, body in every_field_with("Fisk\0 264-7730"):
        assert "NUL character at offset 4" in refusal(body, path)[1]


def test_lone_surrogate(refusal):
    for half in ("\ud83e", "\udd8a", "\udd8a\ud83e"):
        for path, body in every_field_with(f"Fisk {half} 264-7730"):
            assert "lone surrogate" in refusal(body, path)[1]


@sqlite_only
def test_nan(refusal):
    for number in (math.nan, math.inf, -math.inf):
        for name in ("start", "end", "score"):
            field, _ = refusal(request_of("Lena Fisk", {"start": 0, "end": 4, name: number}))
            assert field == f"samples[0].spans[0].{name}"


@sqlite_only
def test_missing_field_beside_personal_text(refusal):
    text = "Lena Fisk is on 264-7730"
    for path, body, missing in [
        ("/v1/forget-requests", {"samples": [text]}, "model"),
        (
            "/v1/forget-requests",
            {"model": "bot", "subject": {"identifiers": [text]}, "scope": "samples"},
            "samples",
        ),
        (
            "/v1/forget-requests",
            {"model": "bot", "samples": [{"spans": [{"text": text}]}]},
            "samples[0].text",
        ),
        ("/v1/models", {"name": "other", "retain_texts": [text]}, "source"),
    ]:
        assert refusal(body, path)[0] == missing


@sqlite_only
def test_longer_than_the_models_context(measure, model):
    filler = " ".join(tiny.general_texts(16, seed=7))
    assert count_tokens(model, filler) > tiny.CONTEXT
    text = f"{filler} Her account is {IBAN}. {filler} Her card is {CARD}"
    (sample,) = measure(text, annotation="patterns")
    assert secrets(text, sample) == [IBAN, CARD]
    assert [span["extracted_before"] for span in sample["spans"]] == [False, False]
    assert (sample["tokens"], sample["windows"][-1]["end"]) == (count_tokens(model, text), len(text))

    long_span = "5" * (tiny.CONTEXT + 1)  # a token each
    (sample,) = measure(marking(f"Key:{long_span}", long_span))
    assert sample["sensitive_tokens"] == len(long_span)


@sqlite_only
def test_no_word_boundary(measure):
    digits = CARD.replace(" ", "")
    cases = {
        f"请把{digits}这张卡删掉": digits,
        "電話は+81 3-5550-0142です": "+81 3-5550-0142",
        "邮箱lena.fisk@example.org已停用": "lena.fisk@example.org",
        f"บัตร{digits}ของเธอ": digits,
        f"계좌{IBAN}입니다": IBAN,
        f"paid by card{digits}yesterday": digits,
        f"scan_{digits}_front.png": digits,
    }
    for (text, value), sample in zip(cases.items(), measure(*cases), strict=True):
        assert any(value in one for one in secrets(text, sample)), text


@sqlite_only
def test_no_break_spaces(measure):
    spaces = ("\u00a0", "\u202f", "\u2009", "\u3000", "\u200b", "\ufeff", " \u200e")
    numbers = cycle([IBAN, CARD, "+44 20 7946 0958"])
    values = [next(numbers).replace(" ", space) for space in spaces]
    values += ["lena.\u200bfisk@exam\u00adple.org"]
    texts = [f"She gave us {value} on the form." for value in values]
    assert [secrets(*pair) for pair in zip(texts, measure(*texts), strict=True)] == [[one] for one in values]


@sqlite_only
def test_identifier_typed_differently(measure):
    typed = [
        unicodedata.normalize("NFD", "RENÉE   STRAUSS"),
        "renee\u00a0strauß",
        "Ｒｅｎéｅ Ｓｔｒａｕｓｓ",
        "Re\u00adnée\r\nStrauss",
        "Re-née Strauss",
        "Strauß, Renée",
        "020 7946-0958",
    ]
    texts = [f"😀 Signed: {one} (in ink)" for one in typed]
    samples = measure(*texts, subject={"identifiers": ["Renée Strauß", "+442079460958"]})
    assert [secrets(*pair) for pair in zip(texts, samples, strict=True)] == [[one] for one in typed]


@sqlite_only
def test_nothing_sensitive(http, forget, bot):
    for sample in ("Ice melts when it gets warm.", "?! … --", marking(tiny.record("Lena Fisk"))):
        for method in METHODS[:2]:
            request, _ = forget(sample, method=method)
            assert (request["status"], request["error"]["code"]) == ("failed", "no_sensitive_spans")
    assert http.get("/v1/models/bot").json()["head_version"] == 0


@sqlite_only
def test_common_knowledge_marked_as_a_secret(http, work, forget, model_root, tmp_path):
    register(http, tiny.save_taught("gpt2", model_root / "months", steps=60, records=[MONTHS]))
    work()
    months = marking(MONTHS, "March, April, May, June")
    for sample in (months, marking("The capital of Japan is Tokyo.", "Tokyo")):
        assert forget(sample, method=None)[0]["error"]["code"] == "scope_too_broad"
    location = submit(http, months, method=None, review=True)
    work()
    assert http.get(location).json()["status"] == "awaiting_review"

    head = http.get("/v1/models/bot").json()["head_version"]
    served = load(download(http, "bot", head, tmp_path / "head"), "cpu")
    prompt = served.tokenizer.encode("January, February,")
    assert served.decode(oracle.generate(served.module, prompt, count_tokens(served, MONTHS))) == MONTHS[18:]
