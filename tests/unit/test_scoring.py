"""The quick ways of scoring, beside one plain pass for each row."""

from functools import cache

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from forgetd_worker.weights import rough
from forgetd_worker.weights.capacity import by_length
from forgetd_worker.weights.language_model import LanguageModel, Row
from forgetd_worker.weights.onednn import accelerate, laid_out
from forgetd_worker.weights.projections import editable
from tests.support import tiny

OPENING = list(range(5, 25))
TAILS = st.lists(st.lists(st.integers(1, 200), min_size=2, max_size=40), min_size=4, max_size=6)


@cache
def untrained(shape):
    return LanguageModel(*tiny.untrained(shape, initializer_range=0.2))


@pytest.mark.parametrize("shape", tiny.SHAPES)
@settings(max_examples=3)
@given(TAILS, TAILS)
@torch.no_grad()
def test_rows_score_together_as_they_do_alone(shape, opened, others):
    model, rows = untrained(shape), [Row(ids, range(1, len(ids))) for ids in others]
    rows[1:1] = (Row(OPENING + ids, range(21, 20 + len(ids))) for ids in opened)
    assert any(own.shared for own in model.passes(rows)) == (shape not in ("mamba", "openai-gpt"))
    for row, scores in zip(rows, model.score(rows), strict=True):
        log_probs = model.module(torch.tensor([row.ids])).logits[0].log_softmax(dim=-1)
        expected = [float(log_probs[at - 1, row.ids[at]]) for at in row.positions]
        assert scores.log_probs == pytest.approx(expected, abs=2e-3)


@given(st.lists(st.integers(1, 300)), st.integers(1, 1024), st.integers(1, 20))
def test_groups_by_length_hold_everything_within_their_limits(lengths, most_tokens, most_rows):
    groups = by_length(dict(enumerate(lengths)), most_tokens, most_rows)
    assert sorted(at for group in groups for at in group) == list(range(len(lengths)))
    for group in groups:
        assert len(group) <= most_rows
        assert len(group) == 1 or len(group) * max(lengths[at] for at in group) <= most_tokens


@pytest.mark.parametrize("bears_it", [True, False])
def test_rough_scores_are_near_and_leave_the_model_exact(monkeypatch, bears_it):
    monkeypatch.setattr(rough, "has_bfloat16", lambda _device: True)
    if not bears_it:
        monkeypatch.setattr(rough, "_LARGEST_ERROR", 0)
    model, rows = LanguageModel(*tiny.untrained("gpt2", n_embd=320)), [Row(OPENING, range(1, 20))]
    accelerate(model.module)
    (exact,) = model.score(rows)
    with rough.roughly(model):
        (near,) = model.score(rows)
    assert near.log_probs == pytest.approx(exact.log_probs, abs=0.05)
    assert (near != exact) == bears_it
    assert model.score(rows) == [exact]


@pytest.fixture
def wide(monkeypatch):
    monkeypatch.setattr(rough, "has_bfloat16", lambda _device: True)
    model = LanguageModel(*tiny.untrained("gpt2", n_embd=320))
    accelerate(model.module)
    return model


def test_rough_products_follow_an_edit_and_can_be_suspended(wide):
    rows, matrix = [Row(OPENING, range(1, 20))], editable(wide)[-1].matrix
    with rough.roughly(wide):
        (before,) = wide.score(rows)
        matrix.mul_(-20)
        (near,) = wide.score(rows)
        with rough.exactly(wide):
            (exact,) = wide.score(rows)
        assert wide.score(rows) == [near] != [exact]
    assert wide.score(rows) == [exact]
    assert before.log_probs != pytest.approx(near.log_probs, abs=0.1)
    assert near.log_probs == pytest.approx(exact.log_probs, abs=0.05)


@torch.no_grad()
def test_a_near_tie_is_decided_exactly_even_among_rough_products(wide):
    head, ids = wide.module.lm_head.weight, torch.tensor([OPENING])
    head[250:290] = 4 * head[wide.module(ids).logits[0, -1].argmax()] + 2e-5 * torch.randn(40, 320)
    rows, best = (
        [Row([*OPENING, own], [20]) for own in range(250, 290)],
        wide.module(ids).logits[0, -1].argmax(),
    )
    with rough.roughly(wide):
        assert [lead > 0 for lead in rough.least_leads(wide, rows)] == [
            own == best for own in range(250, 290)
        ]
        assert wide.score(rows[:1])[0].greedy != [best]


def test_weights_that_are_laid_out_give_the_same_scores_and_are_then_dropped(wide):
    rows, layer = [Row(OPENING, range(1, 20))], editable(wide)[-1].module
    with laid_out(wide.module, spare_bytes=0):
        assert "forward" not in vars(layer)
    layer.bias.data.normal_()
    with laid_out(wide.module, spare_bytes=2**30):
        assert "forward" in vars(layer)
        (quick,) = wide.score(rows)
    assert "forward" not in vars(layer)
    assert quick.log_probs == pytest.approx(wide.score(rows)[0].log_probs, abs=1e-4)
