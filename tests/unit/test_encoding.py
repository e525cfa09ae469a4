from functools import cache

import pytest
from hypothesis import given
from hypothesis import strategies as st

from forgetd_worker.text.encoding import encode
from forgetd_worker.text.kinds import Kind, identifiers, kind_of
from forgetd_worker.text.spans import Span, merge
from forgetd_worker.text.tokens import tokenize
from forgetd_worker.text.windows import plan_windows
from tests.support import tiny

words = cache(tiny.tokenizer)


@st.composite
def marked_texts(draw, max_size=60):
    text = draw(st.text(st.sampled_from("ab Tom5-.\né佐🎉"), min_size=2, max_size=max_size))
    cuts = st.tuples(st.integers(0, len(text) - 1), st.integers(1, 30))
    return text, [
        Span(start, min(start + size, len(text))) for start, size in draw(st.lists(cuts, max_size=5))
    ]


def overlapping_tokens(tokenizer, text, spans):
    offsets = tokenizer(text, return_offsets_mapping=True)["offset_mapping"]
    return [
        t for t, (a, b) in enumerate(offsets) if t and any(a < span.end and span.start < b for span in spans)
    ]


@given(marked_texts(), st.booleans())
def test_a_token_is_sensitive_exactly_when_it_overlaps_a_span(marked, bos):
    sample = encode(words(bos=bos), *marked)
    found = [position for window in sample.windows for position in window.sensitive]
    assert found == overlapping_tokens(words(bos=bos), *marked)


@given(marked_texts(max_size=200), st.booleans(), st.integers(16, 40), st.booleans())
def test_windows_fit_the_model_and_hold_each_sensitive_token_once(marked, bos, context, cover_all):
    sample = encode(words(bos=bos), *marked, context=context, cover_all=cover_all)
    found = []
    for window in sample.windows:
        assert len(window.ids) <= context
        assert not bos or window.ids[0] == 0
        shift = window.tokens.stop - len(window.ids)
        assert all(window.ids[at] == sample.tokens.ids[at + shift] for at in window.sensitive)
        found += [at + shift for at in window.sensitive]
    assert sorted(found) == overlapping_tokens(words(bos=bos), *marked)
    if cover_all and sample.windows:
        assert {at for window in sample.windows for at in window.tokens} == set(range(len(sample.tokens.ids)))


def test_a_lone_span_gets_a_whole_window_of_context():
    assert plan_windows(8000, [range(7990, 7998)], 200, cover_all=False) == [
        (range(7798, 7998), range(7990, 7998))
    ]


@given(marked_texts())
def test_merging_keeps_the_same_characters_and_leaves_no_overlap(marked):
    characters = [at for span in merge(marked[1]) for at in range(span.start, span.end)]
    assert characters == sorted({at for span in marked[1] for at in range(span.start, span.end)})


def test_a_merged_span_has_its_widest_parts_type():
    assert merge([Span(0, 4, "PERSON"), Span(2, 12, "EMAIL"), Span(5, 7, "URL")]) == [Span(0, 12, "EMAIL")]


def test_a_special_tokens_spelling_is_plain_text():
    assert 0 not in tokenize(words(), f"Note {tiny.END} her code").ids


@pytest.mark.parametrize(
    ("value", "entity_type", "kind"),
    [
        ("555-0142", None, Kind.IDENTIFIER),
        ("+44 (0) 20 7946 0958", None, Kind.IDENTIFIER),
        ("mira.vale@example.org", None, Kind.IDENTIFIER),
        ("DE89\u00a03704\u00a00044", None, Kind.IDENTIFIER),
        ("zoë@example.org", None, Kind.IDENTIFIER),
        ("５５５-０１４２", None, Kind.IDENTIFIER),
        ("QX-77120", "SOMETHING_NEW", Kind.IDENTIFIER),
        ("hunter", "password", Kind.IDENTIFIER),
        ("Mira Vale", None, Kind.NAME),
        ("3 May 1980", "DATE_TIME", Kind.DATE),
        ("was treated for asthma in 2019", None, Kind.WORDS),
    ],
)
def test_kinds(value, entity_type, kind):
    assert kind_of(Span(0, len(value), entity_type), value) is kind


def test_identifiers_are_found_inside_a_wider_span():
    text = "Write to Mira Vale <mira.vale@example.org>, or tel:555 0142."
    assert [span.of(text) for span in identifiers([Span(0, len(text))], text)] == [
        "mira.vale@example.org",
        "555 0142",
    ]
