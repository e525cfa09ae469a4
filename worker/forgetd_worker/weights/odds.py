"""Tokens' log-odds, which unlike their log-probabilities still have a gradient where the model is sure."""

from typing import Any

import torch

from forgetd_worker.weights.language_model import checked, likeliest


def odds_of(logits: torch.Tensor, tokens: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """With the log of the best other token's share of the rest."""
    odds, rivals = _Odds.apply(logits, tokens.to(logits.device)[:, None])  # type: ignore[no-untyped-call]
    return checked(odds), rivals


class _Odds(torch.autograd.Function):
    """Autograd would go over the whole vocabulary a dozen times, which costs more than the output layer."""

    @staticmethod
    def forward(context: Any, logits: torch.Tensor, tokens: torch.Tensor) -> tuple[torch.Tensor, ...]:
        others = logits.scatter(1, tokens, -torch.inf)
        best, shares = likeliest(others)[:, None], others.softmax(dim=-1)
        context.save_for_backward(shares, tokens, best)
        rivals = shares.gather(1, best).log()
        return (logits.gather(1, tokens) - others.gather(1, best) + rivals)[:, 0], rivals[:, 0]

    @staticmethod
    def backward(context: Any, *gradients: torch.Tensor) -> tuple[torch.Tensor, None]:
        (shares, tokens, best), (odds, rivals) = context.saved_tensors, (own[:, None] for own in gradients)
        return (shares * -(odds + rivals)).scatter_add_(1, tokens, odds).scatter_add_(1, best, rivals), None
