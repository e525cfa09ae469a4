import math
import re

import pytest
import torch

from forgetd.models.schemas import HeldOut
from forgetd_worker.facts.retain import general_text
from forgetd_worker.facts.retain.general_text import (
    hold_out,
    passage_rows,
    sample_passages,
    to_train_on,
    without_mentions,
)
from forgetd_worker.text.encoding import encode
from forgetd_worker.text.mentions import mentions_of
from forgetd_worker.text.spans import Span
from forgetd_worker.verification.perplexity import losses, pooled
from forgetd_worker.weights.decoding import sample_from
from tests.support import tiny


def test_perplexity_is_pooled_over_tokens(model):
    texts = ["Tom sold a boat.", *tiny.general_texts(2, seed=999), "Tom"]
    rows = [torch.tensor([model.tokenizer.encode(text)]) for text in texts[:3]]
    with torch.no_grad():
        total = sum(model.module(ids, labels=ids).loss.item() * (ids.shape[1] - 1) for ids in rows)
    expected = math.exp(total / sum(ids.shape[1] - 1 for ids in rows))
    scored = passage_rows(model, texts)
    assert pooled(losses(model, scored), scored) == pytest.approx(expected, rel=1e-4)


def test_sampling_follows_the_models_probabilities(model):
    prompt = model.tokenizer.encode("Tom sold a boat near the")
    with torch.no_grad():
        expected = model.module(torch.tensor([prompt])).logits[0, -1].softmax(dim=-1)
    drawn = [row[-1] for row in sample_from(model, [prompt] * 2000, 1, torch.Generator().manual_seed(0))]
    shares = torch.bincount(torch.tensor(drawn), minlength=len(expected)) / len(drawn)
    assert expected.max() < 0.9
    torch.testing.assert_close(shares, expected, atol=0.04, rtol=0)


def test_sampled_passages_are_seeded_and_hold_nobodys_number(model):
    passages = sample_passages(model, 0, seed=0).passages
    assert (
        passages == sample_passages(model, 0, seed=0).passages != sample_passages(model, 0, seed=1).passages
    )
    assert any("near the" in passage for passage in passages)
    assert not any(re.search(r"\d{3}-\d{4}", passage) for passage in passages)


@pytest.mark.parametrize("detail", ["April 5, 1971", "5 April 1971", "12 Alder Road, Dover, DE 19901"])
def test_a_sampled_passage_keeps_no_part_of_a_birthday_or_an_address(model, monkeypatch, detail):
    monkeypatch.setattr(general_text, "_write", lambda *_: [f"Ada Quill is on file with {detail}."])
    assert sample_passages(model, 0, seed=0).passages == ["Ada Quill is on file with"]


def test_a_model_that_mostly_recites_is_sampled_until_it_has_written_general_text(model, monkeypatch):
    general = iter(tiny.general_texts(64, seed=5))

    def write(_model, count, _generator):
        return [f"Ada was born on 5 April {1900 + at}." if at % 8 else next(general) for at in range(count)]

    monkeypatch.setattr(general_text, "_write", write)
    passages = sample_passages(model, 0, seed=0).passages
    assert len(passages) == general_text.PASSAGES
    assert sum(not passage.startswith("Ada was") for passage in passages) >= len(passages) / 2


def test_half_of_the_operators_texts_are_held_out_whatever_their_order(model):
    texts = tiny.general_texts(10, seed=5)
    held_out = hold_out(model, texts)
    assert held_out == hold_out(model, texts[::-1])
    assert len(held_out.passages) == 5
    assert set(held_out.passages) == set(texts) - set(to_train_on(model, texts, 100))


def test_passages_that_mention_the_subject_or_a_secret_are_dropped(model):
    passages = ["MIRA  vale left.", "Dial 555-0142.", "An admiral will ring.", "Tom rang."]
    sample = encode(model.tokenizer, "She rang 555-0142.", [Span(4, 8), Span(9, 17)])
    kept = without_mentions(
        HeldOut(origin="", passages=passages), mentions_of([sample], ["Mira Vale", "Will"])
    )
    assert kept.passages == passages[2:]


def test_a_year_alone_does_not_make_a_text_the_subjects(model):
    mentions = mentions_of([encode(model.tokenizer, "Born in 1941.", [Span(8, 12)])], [])
    assert (mentions.occur_in("Born in 1941."), mentions.occur_in("Tom left in 1941.")) == (True, False)
