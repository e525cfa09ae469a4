"""Shared rollouts must give exactly the tokens of one generation for each prefix."""

from functools import cache

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from forgetd_worker.verification.rollouts import roll_out, roll_out_all
from forgetd_worker.weights import shortlist
from forgetd_worker.weights.language_model import LanguageModel, Row
from forgetd_worker.weights.shortlist import Shortlist
from tests.support import oracle, tiny


@cache
def lively(shape, dtype=torch.float32):
    """Large random weights make greedy text depend on its context instead of repeating one token."""
    module, words = tiny.untrained(shape, initializer_range=0.3)
    return LanguageModel(module.to(dtype), words)


def partly_greedy(model, noise):
    """Greedy text where `noise` is None, so that there are both departures and stretches without one."""
    ids = [5]
    for token in noise:
        with torch.no_grad():
            greedy = model.module(torch.tensor([ids])).logits[0, -1].argmax().item()
        ids.append(greedy if token is None else token)
    return ids


@pytest.mark.parametrize("shape", tiny.SHAPES)
@settings(max_examples=6)
@given(
    noise=st.lists(st.none() | st.integers(0, 300), min_size=12, max_size=18),
    max_rows=st.none() | st.integers(1, 4),
)
@pytest.mark.thorough("gpt_neo", "mistral", "mamba")
def test_every_prefix_continues_as_it_would_alone(shape, noise, max_rows):
    model = lively(shape)
    ids = partly_greedy(model, noise)

    rollouts = roll_out(model, ids, max_rows=max_rows)

    for k in range(1, len(ids)):
        assert list(rollouts.continuation(k)) == oracle.generate(model.module, ids[:k], len(ids))


def test_only_departures_start_a_rollout():
    model = lively("gpt2")
    ids = partly_greedy(model, [None, None, 7, None, None, None, 9, None])
    assert roll_out(model, ids).departures == (3, 7)


@pytest.mark.parametrize("ids", [[5, 6], [5, 0, 0, 0]])
def test_the_shortest_text_and_eos_do_not_end_a_rollout(ids):
    model = lively("gpt2")
    assert list(roll_out(model, ids).continuation(1)) == oracle.generate(model.module, ids[:1], len(ids))


@pytest.mark.parametrize("shape", tiny.SHAPES)
def test_padding_does_not_change_a_score(shape):
    model = lively(shape)
    short, long = Row([3, 4, 5, 6], [1, 3]), Row(list(range(10, 30)), range(1, 20))
    with torch.no_grad():
        plain = model.module(torch.tensor([short.ids])).logits[0].log_softmax(dim=-1)

    scores, _ = model.score([short, long])

    assert scores.log_probs == pytest.approx([plain[0, 4].item(), plain[2, 6].item()], abs=1e-3)


@pytest.mark.parametrize("shape", ["gpt_neo", "mistral", "mamba"])
@settings(max_examples=8)
@given(
    noises=st.lists(
        st.lists(st.none() | st.integers(0, 300), min_size=1, max_size=14), min_size=2, max_size=5
    ),
    max_rows=st.none() | st.integers(2, 9),
)
def test_texts_of_any_lengths_roll_out_together_as_they_do_alone(shape, noises, max_rows):
    model = lively(shape, torch.float64)  # In float32, a batch's rounding can decide a tie.
    texts = [partly_greedy(model, noise) for noise in noises]
    assert roll_out_all(model, texts, max_rows=max_rows) == [
        roll_out(model, ids, max_rows=1) for ids in texts
    ]


@given(
    seed=st.integers(0, 999),
    gap=st.floats(1e-4, 1),
    offset=st.sampled_from([0, 3, 100]),
    rows=st.integers(1, 5),
)
def test_a_shortlist_holds_the_greedy_token_however_close_the_next_is(seed, gap, offset, rows):
    torch.manual_seed(seed)
    head, states = torch.nn.Linear(64, 400, bias=False), 10 * torch.randn(rows, 64)
    head.weight.data = torch.randn(40, 64).repeat(10, 1) + gap * torch.randn(400, 64) + offset
    tokens = Shortlist(head).tokens(states).tolist()
    assert set(head(states).argmax(dim=-1).tolist()) <= set(tokens)
    assert len(tokens) <= 80 * rows


def test_a_long_rollout_through_a_shortlist_is_exact(monkeypatch):
    monkeypatch.setattr(shortlist, "has_bfloat16", lambda _: True)
    calls, tokens = [], Shortlist.tokens
    monkeypatch.setattr(Shortlist, "tokens", lambda *given: calls.append(1) or tokens(*given))
    model, ids = lively("gpt_neo"), list(range(5, 60))
    rollouts = roll_out(model, ids)
    assert calls
    for k in range(1, len(ids), 6):
        assert list(rollouts.continuation(k)) == oracle.generate(model.module, ids[:k], len(ids))


def test_a_model_that_changes_its_logits_afterwards_gets_no_shortlist(monkeypatch):
    monkeypatch.setattr(shortlist, "has_bfloat16", lambda _: True)
    module, words = tiny.untrained("gpt2")
    assert shortlist.shortlist_for(LanguageModel(module, words))

    def bar_a_token(_module, _inputs, output):
        output.logits[..., 7] = -9

    module.register_forward_hook(bar_a_token)
    assert shortlist.shortlist_for(LanguageModel(module, words)) is None
