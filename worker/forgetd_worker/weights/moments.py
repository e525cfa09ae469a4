"""Second moments, and their inverses, as the strips of a lower triangle: about half the memory and work."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import torch
from torch.linalg import cholesky_ex, solve_triangular

from forgetd_worker.weights.onednn import fixed_layer

_MOST_STRIPS, _FEWEST_ROWS = 8, 256
_ROWS_AT_ONCE = 2048  # that are held in float32


@dataclass(frozen=True, eq=False)
class Moment:
    """A symmetric matrix in float32: in half precision it would not be positive definite."""

    strips: Sequence[torch.Tensor]  # some of its rows each, up to the end of their square on the diagonal

    @classmethod
    def zero(cls, size: int, device: torch.device) -> "Moment":
        return cls([torch.zeros(end - start, end, device=device) for start, end in _bounds(size)])

    @classmethod
    def of(cls, matrix: torch.Tensor) -> "Moment":
        return cls([matrix[start:end, :end].clone() for start, end in _bounds(len(matrix))])

    def matrix(self) -> torch.Tensor:
        whole = self.strips[0].new_empty(size := self.strips[-1].shape[1], size)
        for strip, start, end in _placed(self.strips):
            whole[:end, start:end], whole[start:end, :end] = strip.T, strip
        return whole

    def mean_diagonal(self) -> float:
        return float(torch.cat([strip.diagonal(start) for strip, start, _ in _placed(self.strips)]).mean())

    def copy(self) -> "Moment":
        return Moment([strip.clone() for strip in self.strips])

    def add_(self, other: "Moment", weight: float = 1.0) -> "Moment":
        for strip, more in zip(self.strips, other.strips, strict=True):
            strip.add_(more, alpha=weight)
        return self

    def add_rows_(self, rows: torch.Tensor, weight: float = 1.0) -> "Moment":
        """The sum of their outer products."""
        for part in map(torch.Tensor.float, rows.split(_ROWS_AT_ONCE)):
            for strip, start, end in _placed(self.strips):
                strip.addmm_(part[:, start:end].T, part[:, :end], alpha=weight)
        return self

    def inverse(self, damping: float) -> "Inverse | None":
        """With that added to its diagonal. None unless it is then positive definite."""
        factor = list[torch.Tensor]()
        for strip, start, _ in _placed(self.copy().strips):
            before, square = _substituted(factor, strip[:, :start]), strip[:, start:]
            square.addmm_(before, before.T, alpha=-1).diagonal().add_(damping)
            root, failed = cholesky_ex(square)
            if failed:
                return None
            square.copy_(root)
            factor.append(strip)
        return Inverse(factor)


Moments = dict[str, Moment]  # by projection


@dataclass(frozen=True, eq=False)
class Inverse:
    """Only the Cholesky factor is kept. To invert that would take longer than most jobs' uses of it."""

    strips: Sequence[torch.Tensor]

    def times(self, rows: torch.Tensor) -> torch.Tensor:
        solved = _substituted(self.strips, rows.to(torch.float32, copy=True))
        for strip, start, end in _placed(self.strips[::-1]):
            own = solve_triangular(strip[:, start:], solved[:, start:end], upper=False, left=False)
            solved[:, :start].addmm_(solved[:, start:end].copy_(own), strip[:, :start], alpha=-1)
        return solved

    def rounded_times(self, rows: torch.Tensor) -> torch.Tensor:
        """In bfloat16. It pays once there have been more rows than the matrix has."""
        return self._rounded(rows.bfloat16()).float()

    @cached_property
    def _rounded(self) -> Callable[[torch.Tensor], torch.Tensor]:
        lots = torch.eye(self.strips[-1].shape[1], dtype=torch.bfloat16).split(_ROWS_AT_ONCE)
        return fixed_layer(torch.cat([self.times(lot).bfloat16() for lot in lots]))

    def moment(self) -> Moment:
        """With its damping."""
        return Moment(
            [
                torch.cat([strip[:, : own.shape[1]] @ own.T for own in self.strips[: at + 1]], dim=1)
                for at, strip in enumerate(self.strips)
            ]
        )


def _substituted(factor: Sequence[torch.Tensor], rows: torch.Tensor) -> torch.Tensor:
    """Overwrites the rows with their product by the inverse of the factor's transpose."""
    for strip, start, end in _placed(factor):
        own = rows[:, start:end].addmm_(rows[:, :start], strip[:, :start].T, alpha=-1)
        own.copy_(solve_triangular(strip[:, start:].T, own, upper=True, left=False))
    return rows


def _bounds(size: int) -> list[tuple[int, int]]:
    height = max(math.ceil(size / _MOST_STRIPS), _FEWEST_ROWS)
    return [(start, min(start + height, size)) for start in range(0, size, height)]


def _placed(strips: Sequence[torch.Tensor]) -> Iterator[tuple[torch.Tensor, int, int]]:
    return ((strip, strip.shape[1] - len(strip), strip.shape[1]) for strip in strips)
