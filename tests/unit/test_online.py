import re

import pytest
import torch

from forgetd_worker.annotation import online
from forgetd_worker.weights.language_model import load
from tests.support import tiny


def test_gaps_of_one_token_are_filled_and_wider_ones_are_not():
    assert online.fill_gaps([1, 3, 4, 7, 10, 12]) == [range(1, 5), range(7, 8), range(10, 13)]


@pytest.mark.parametrize("shape", ["gpt2", "llama"])
def test_it_marks_the_words_with_a_token_below_the_mean(taught, shape):
    model = load(taught(shape), "cpu")
    text = "Tom sold a boat near the Lena Fisk. Our cat saw the lamp near the noon today."
    ids = torch.tensor(model.tokenizer.encode(text))
    with torch.no_grad():
        log_probs = model.module(ids[None]).logits[0, :-1].log_softmax(dim=-1)[range(len(ids) - 1), ids[1:]]
    below = {int(at) + 1 for at in (log_probs < log_probs.mean()).nonzero()}

    spans = online.find_spans(model, text)

    offsets = model.tokenizer(text, return_offsets_mapping=True)["offset_mapping"]
    marked = {
        at for token in below | {at + 1 for at in below if at + 2 in below} for at in range(*offsets[token])
    }
    words = [set(range(*word.span())) for word in re.finditer(r"\w+|\S", text)]
    expected = {at for word in words if word & marked for at in word}
    assert 0 < len(expected) < len(text.replace(" ", ""))
    assert {at for span in spans for at in range(span.start, span.end) if text[at] != " "} == expected
    assert all(span.source == "online" and 0 < span.score <= 1 for span in spans)


def test_a_lower_alpha_marks_less(model):
    text = "Tom sold a boat near the Lena Fisk."
    sizes = [sum(map(len, online.Online(model, alpha).find([text])[0])) for alpha in (-1e-9, -5, -1000)]
    assert sizes[0] > sizes[1] > sizes[2] == 0


@pytest.mark.parametrize("shape", ["gpt2", "llama"])
def test_a_text_longer_than_the_context_is_read_to_its_end(taught, shape):
    model = load(taught(shape), "cpu")
    text = " ".join(tiny.general_texts(40, seed=1))
    assert len(model.tokenizer.encode(text)) > 2 * model.context
    (everything,) = online.find_spans(model, text, alpha=1.0)
    assert everything.start < 10
    assert everything.end == len(text)


def test_a_single_token_has_no_spans(model):
    assert online.find_spans(model, "Tom") == []
