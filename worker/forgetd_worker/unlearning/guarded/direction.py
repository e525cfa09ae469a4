"""One projection's preconditioned gradient for each row, kept as a sum over tokens until it is applied."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch

from forgetd_worker.unlearning.guarded.constants import CONSTANTS
from forgetd_worker.unlearning.guarded.metric import Metric
from forgetd_worker.weights.language_model import checked
from forgetd_worker.weights.onednn import product, rounded_product

# Of one projection: its inputs, the gradient at its outputs, and the stream.
Tokens = tuple[torch.Tensor, ...]


@dataclass(frozen=True)
class Direction:
    """`sizes` are the rows'. They, `owners` and the results for rows lie on the model's first device."""

    kept: torch.Tensor  # for each token, whether it has a part in the gradient. The rest is of those that do.
    owners: torch.Tensor  # their rows
    left: torch.Tensor  # tokens by inputs
    right: torch.Tensor  # tokens by outputs
    reach: torch.Tensor  # how much each token's part acts on each token
    gram: torch.Tensor  # how much each row's part acts on each row's loss
    stream: torch.Tensor  # each token's norm in the residual stream
    times: Callable[[torch.Tensor, torch.Tensor], torch.Tensor]

    @classmethod
    def of(
        cls, parts: Sequence[Tokens], metric: Metric, owners: torch.Tensor, *, is_rounded: bool = False
    ) -> "Direction":
        """`owners` has each token's row, in order."""
        inputs, outputs, stream = (torch.cat(own).float() for own in zip(*parts, strict=True))
        right, member = metric.outputs.times(outputs), torch.nn.functional.one_hot(owners).float()
        energy = checked((outputs * right).sum(dim=-1)).to(owners.device)
        least = CONSTANTS.least_part * (inputs.shape[1] >= CONSTANTS.fewest_inputs_to_prune)
        kept = energy >= least * (member * energy[:, None]).amax(dim=0)[owners]
        inputs, outputs, stream, right = (
            own[kept.to(own.device)] for own in (inputs, outputs, stream, right)
        )
        times = rounded_product if is_rounded else product
        left = metric.inputs.rounded_times(inputs) if is_rounded else metric.inputs.times(inputs)
        reach = times(inputs, left.T)
        gram = member[kept].T @ times(outputs, right.T).mul_(reach).to(owners.device) @ member[kept]
        return cls(kept, owners[kept], left, right, reach, gram, stream.norm(dim=-1), times)

    def shifts(self, sizes: torch.Tensor) -> torch.Tensor:
        """How far each token would move, as a share of its norm."""
        moved = self.times(self.reach * self._by_token(sizes), self.right).norm(dim=-1) / self.stream
        return sizes.new_zeros(len(self.kept)).masked_scatter_(self.kept, moved.to(sizes.device))

    def change(self, sizes: torch.Tensor) -> torch.Tensor:
        return self.times(self.left.T, self.right * self._by_token(sizes)[:, None])

    def _by_token(self, sizes: torch.Tensor) -> torch.Tensor:
        return sizes[self.owners].to(self.left.device)
