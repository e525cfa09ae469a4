"""Losses. Each takes log-probabilities and never sees a model."""

import torch


def ascent_loss(log_probs: torch.Tensor) -> torch.Tensor:
    """Minimising the log-probability is gradient ascent on the usual training loss."""
    return log_probs.sum()
