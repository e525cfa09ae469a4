"""Activation checkpointing. That of transformers works only in training mode, which turns dropout on."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from torch import nn
from torch.utils.checkpoint import checkpoint

from forgetd_worker.weights.devices import blocks


@contextmanager
def checkpointing(module: nn.Module) -> Iterator[None]:
    """A block keeps only its input, and runs again in the backward pass."""
    own = {block: vars(block).get("forward") for _, block in blocks(module)}  # A device map sets one.
    for block in own:
        block.forward = partial(checkpoint, block.forward, use_reentrant=False, preserve_rng_state=False)
    try:
        yield
    finally:
        for block, forward in own.items():
            del block.forward
            if forward:
                block.forward = forward
