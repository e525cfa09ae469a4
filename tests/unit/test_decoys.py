import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from forgetd_worker.facts.lookalikes import Lookalikes
from forgetd_worker.text.encoding import encode
from forgetd_worker.text.kinds import Kind
from forgetd_worker.text.spans import Span
from forgetd_worker.verification.decoys import decoy_s_ma, make_decoy
from forgetd_worker.verification.measure import measure
from tests.support import tiny


def form(value):
    return re.sub(r"[a-z]", "a", re.sub(r"[A-Z]", "A", re.sub(r"[0-9]", "0", value)))


@given(st.from_regex(r"[A-Za-z0-9][A-Za-z0-9 @.()+-]{0,20}", fullmatch=True), st.integers(0, 99))
def test_an_identifier_keeps_its_form_and_loses_its_value(model, value, seed):
    other = Lookalikes(model, seed).draw(value, Kind.IDENTIFIER)
    assert form(other) == form(value)
    assert other != value


@given(st.text(min_size=1, max_size=12), st.sampled_from(Kind))
def test_any_text_has_a_lookalike_that_can_be_encoded(model, value, kind):
    assert Lookalikes(model, 0).draw(value, kind).encode()


@pytest.mark.parametrize(
    ("value", "kind", "pattern"),
    [
        ("Mira Vale", Kind.NAME, r"[A-Z]\w+ [A-Z]\w+"),
        ("MIRA VALE", Kind.NAME, r"[A-Z]+ [A-Z]+"),
        ("佐藤", Kind.NAME, r"[\u4e00-\u9fff]{2}"),
        ("12 Elm Road, #505, Orange, CA, 92867", Kind.PLACE, r"\d+ [^,]+, #\d{3}, [^\d,]+, [A-Z]{2}, \d{5}"),
        ("Flat 3, 14 Quay Road, Leeds LS1 4AB", Kind.PLACE, r"Flat \d, \d+ [^,]+, \D+ [A-Z]{2}\d \d[A-Z]{2}"),
        ("Springfield, IL 62704", Kind.PLACE, r"[^\d,]+, [A-Z]{2} \d{5}"),
        ("03/11/1980", Kind.DATE, r"(0\d|1[0-2])/(0\d|1[0-2])/(19|20)\d\d"),
        ("3 October 1980", Kind.DATE, r"\d\d? [A-Z][a-z]+ \d{4}"),
        ("40mg", Kind.WORDS, r"\d\dmg"),
        ("!?#", Kind.IDENTIFIER, r"[^A-Za-z0-9\s]{3}"),
        ("painted, sold", Kind.WORDS, r"[a-z]+, [a-z]+"),
    ],
)
def test_other_kinds_keep_their_layout(model, value, kind, pattern):
    other = Lookalikes(model, 0).draw(value, kind)
    assert other != value
    assert re.fullmatch(pattern, other)


def test_only_the_spans_change_and_a_repeated_value_stays_repeated(model):
    text = "Ring 555-0142, yes 555-0142."
    (window,) = encode(model.tokenizer, text, [Span(5, 13), Span(19, 27)]).windows
    decoy, spans = make_decoy(text, window, Lookalikes(model, 0))
    value = spans[0].of(decoy)
    assert decoy == f"Ring {value}, yes {value}." != text


def test_a_memorised_number_scores_far_above_its_decoys_and_the_seed_fixes_them(model):
    sample = encode(model.tokenizer, tiny.record("Mira Vale"), [Span(25, 33)])
    assert measure(model, sample).metrics.s_ma == 1
    assert 0 < decoy_s_ma(model, sample, seed=3) == decoy_s_ma(model, sample, seed=3) < 0.6
