from functools import cache

import pytest
from hypothesis import given
from hypothesis import strategies as st
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors, trainers
from transformers import PreTrainedTokenizerFast

from forgetd_worker.text.encoding import encode, plan_windows
from forgetd_worker.text.kinds import Kind, identifiers, kind_of, secrets
from forgetd_worker.text.rendering import tokenize
from forgetd_worker.text.spans import Span, merge
from tests.support import tiny

words = cache(tiny.tokenizer)


@st.composite
def marked_texts(draw, max_size=60, letters="ab Tom5-.\né佐🎉"):
    text = draw(st.text(st.sampled_from(letters), min_size=2, max_size=max_size))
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


@cache
def of_kind(kind):
    """Tokenizers that place their offsets as other families of models do."""
    if kind == "trimmed":  # RoBERTa, GPT-NeoX
        core = Tokenizer.from_str(words().backend_tokenizer.to_str())
        core.post_processor = processors.ByteLevel(trim_offsets=True)
    elif kind == "metaspace":  # Llama, T5
        core = Tokenizer(models.BPE(unk_token="?"))
        core.normalizer, core.pre_tokenizer = normalizers.NFKC(), pre_tokenizers.Metaspace()
        core.train_from_iterator(["ab Tom 5-. ab Tom"], trainers.BpeTrainer(special_tokens=["?"]))
    else:  # BERT, which drops spaces and accents, and closes a text with a token of its own
        core = Tokenizer(models.WordPiece(unk_token="?"))
        core.normalizer, core.pre_tokenizer = normalizers.BertNormalizer(), pre_tokenizers.BertPreTokenizer()
        core.train_from_iterator(["ab Tom 5-."], trainers.WordPieceTrainer(special_tokens=["?", "<", ">"]))
        core.post_processor = processors.BertProcessing((">", 2), ("<", 1))
    return PreTrainedTokenizerFast(tokenizer_object=core)


@pytest.mark.parametrize("kind", ["trimmed", "metaspace", "wordpiece"])
@given(marked=marked_texts(letters="ab Tom5-.  \n\t\u00a0e\u0301ﬁ½佐🎉"))
def test_other_tokenizers_miss_no_token_of_a_span_and_add_only_blanks(kind, marked):
    text, spans = marked
    offsets = of_kind(kind)(text, return_offsets_mapping=True)["offset_mapping"]
    tokens = tokenize(of_kind(kind), text)
    for span in spans:
        found = set(tokens.overlapping(span))
        wanted = {t for t, (a, b) in enumerate(offsets) if max(a, span.start) < min(b, span.end)}
        assert wanted <= found
        assert all(offsets[t][0] == offsets[t][1] > 0 for t in found - wanted)


@given(marked_texts(max_size=200), st.booleans(), st.integers(16, 40))
def test_each_secret_is_tested_in_one_window_and_its_tokens_spell_it(marked, bos, context):
    (text, spans), tokenizer = marked, words(bos=bos)
    sample = encode(tokenizer, text, spans, context=context)
    wanted = [index for index, span in enumerate(secrets(spans, text)) if span] if sample.windows else []
    found = [(window, one) for window in sample.windows for one in window.secrets if one.index in wanted]
    assert sorted(one.index for _, one in found) == wanted
    for window, one in found:
        spelt = tokenizer.decode([window.ids[at] for at in one.positions])
        assert one.span.of(text)[1:] in spelt  # A window may open in the middle of a character.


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
