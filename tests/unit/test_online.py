import pytest
import torch

from forgetd_worker.annotation import online
from forgetd_worker.text.encoding import encode
from forgetd_worker.weights.language_model import load
from tests.support import tiny


def test_gaps_of_one_token_are_filled_and_wider_ones_are_not():
    assert online.fill_gaps([1, 3, 4, 7, 10, 12]) == [range(1, 5), range(7, 8), range(10, 13)]


@pytest.mark.parametrize("shape", ["gpt2", "llama"])
def test_it_marks_the_tokens_below_the_mean(taught, shape):
    model = load(taught(shape), "cpu")
    text = "Tom sold a boat near the Lena Fisk. Our cat saw the lamp near the noon today."
    ids = torch.tensor(model.tokenizer.encode(text))
    with torch.no_grad():
        log_probs = model.module(ids[None]).logits[0, :-1].log_softmax(dim=-1)[range(len(ids) - 1), ids[1:]]
    below = {int(at) + 1 for at in (log_probs < log_probs.mean()).nonzero()}

    spans = online.find_spans(model, text)

    filled = below | {at + 1 for at in below if at + 2 in below}
    assert 0 < len(filled) < len(ids) - 1
    assert set(encode(model.tokenizer, text, spans).windows[0].sensitive) == filled
    assert {span.source for span in spans} == {"online"}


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
