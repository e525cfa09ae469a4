import torch
from hypothesis import given
from hypothesis import strategies as st

from forgetd_worker.weights.odds import odds_of


@given(st.integers(0, 2**16), st.integers(1, 6), st.floats(0.1, 40))
def test_odds_and_their_gradient_are_those_of_the_plain_formula(seed, rows, spread):
    draws = torch.Generator().manual_seed(seed)
    logits = (spread * torch.randn(rows, 9, generator=draws, dtype=torch.float64)).requires_grad_()
    tokens, weights = torch.randint(9, (rows, 1), generator=draws), torch.randn(2, rows, generator=draws)
    others = logits.scatter(1, tokens, -torch.inf)
    plain = torch.stack([logits.gather(1, tokens)[:, 0], others.amax(dim=-1)]) - others.logsumexp(dim=-1)
    found = torch.stack(odds_of(logits, tokens[:, 0]))
    torch.testing.assert_close(found, plain)
    torch.testing.assert_close(
        *(torch.autograd.grad((own * weights).sum(), logits) for own in (found, plain))
    )
