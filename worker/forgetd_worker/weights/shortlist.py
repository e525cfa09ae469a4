"""The exact greedy token of a float32 model on a CPU, for half of what its output layer costs.

The whole vocabulary is scored in bfloat16, and each logit is raised by the most that rounding can have taken
from it (Cauchy-Schwarz). A token whose ceiling is below another's true logit cannot win. The rest, a few
hundred for a whole batch, are scored again in float32.
"""

from collections.abc import Callable

import torch
from torch import nn

from forgetd_worker.weights.devices import has_bfloat16
from forgetd_worker.weights.language_model import LanguageModel
from forgetd_worker.weights.onednn import fixed_layer, product

_ROUNDING, _FLOAT32_ROUNDING = 2**-8, 2**-23  # relative
_ALIGNMENT = 32  # columns


class Shortlist:
    """It is valid until the weights change."""

    def __init__(self, head: nn.Linear) -> None:
        self._head, self._weight = head, head.weight.data
        self._mean = self._weight.mean(dim=0)  # It shifts all of a row's logits alike, so it can be left out.
        centred = self._weight - self._mean
        rounded, norms = centred.bfloat16(), centred.norm(dim=1)
        sums = 2 * centred.shape[1] * _FLOAT32_ROUNDING * (norms + self._mean.norm())
        self._rough = fixed_layer(_widened(rounded, norms, centred.sub_(rounded).norm(dim=1) + sums))

    def tokens(self, states: torch.Tensor) -> torch.Tensor:
        """Ascending; each row's greedy token is among them."""
        rounded = states.bfloat16()
        left = _widened(rounded, (states - rounded).norm(dim=1), rounded.float().norm(dim=1))
        ceilings = self._rough(left)
        leaders = _reaching(ceilings, ceilings.amax(dim=1))
        reached = (states @ (self._weight[leaders] - self._mean).T).amax(dim=1)
        return _reaching(ceilings, reached - 4 * _ROUNDING * reached.abs())  # Both sides are rounded again.

    def greedy(self, run: Callable[[], torch.Tensor]) -> torch.Tensor:
        """`run` gives the model's logits for one token of each row. Meanwhile they cover the shortlist."""
        listed = []

        def forward(states: torch.Tensor) -> torch.Tensor:
            listed.append(self.tokens(states[:, -1]))
            return product(states[:, -1], self._weight[listed[0]].T)[:, None]

        self._head.forward = forward  # type: ignore[method-assign, assignment]
        try:
            best = run().argmax(dim=-1)
        finally:
            del self._head.forward
        return listed[0][best]


def _reaching(ceilings: torch.Tensor, floors: torch.Tensor) -> torch.Tensor:
    """The tokens that are not below the floor in some row."""
    return (ceilings - floors.bfloat16()[:, None]).amax(dim=0).lt(0).logical_not().nonzero()[:, 0]


def _widened(rounded: torch.Tensor, *norms: torch.Tensor) -> torch.Tensor:
    """The norms as further columns, rounded up, so that a product of two such matrices adds its own bound."""
    columns = (torch.stack(norms, dim=1) * (1 + 4 * _ROUNDING)).bfloat16()
    return torch.cat([rounded, nn.functional.pad(columns, (0, _ALIGNMENT - len(norms)))], dim=1)


@torch.no_grad()
def shortlist_for(model: LanguageModel) -> Shortlist | None:
    """None unless it would pay, and the model's logits are just what its output layer gives."""
    head = model.module.get_output_embeddings()
    if not isinstance(head, nn.Linear) or "forward" in vars(head) or head.bias is not None:
        return None
    if not (head.weight.is_cpu and head.weight.dtype == torch.float32 and has_bfloat16(model.device)):
        return None
    given: list[torch.Tensor] = []
    with head.register_forward_hook(lambda _head, _inputs, output: given.append(output.clone())):
        logits = model.module(input_ids=torch.tensor([[1, 2]]), use_cache=False).logits
    return Shortlist(head) if len(given) == 1 and torch.equal(given[0], logits) else None
