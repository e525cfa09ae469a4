"""Where training should leave a secret's tokens: as probable as a stranger's, neither more nor less."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch

from forgetd_worker.weights.language_model import Row

NOBODY = -1  # the owner of a goal that no request of the job asked for
_MARGIN, _SLACK = 1.5, 0.5  # nats below the likeliest other token; nats by which a ceiling may be missed
_CEILING = 0.6  # of the level that a token would have if all had the same
_SUREST_RIVAL = 1.5  # log-odds
_SAFE = 3.0  # log-odds
_WIDEST = 200.0  # nats


@dataclass(frozen=True)
class Goal:
    owner: int
    row: Row
    own: Sequence[int]  # the positions to move; the others are the value's form
    log_prob: float | None  # of the whole value; None asks only that no token is the likeliest
    tolerance: float = 0.0
    firm: bool = False  # No own token may stay the likeliest, whatever that does to the sum.
    unsure: bool = False  # Nor may a wrong one become certain, which Min-K%++ would see.

    def gaps(self, odds: torch.Tensor, rivals: torch.Tensor) -> list[torch.Tensor]:
        """What training should bring to 0; nothing once the goal is met.

        `odds` are the tokens' log-odds, and `rivals` the log of the best other token's share of the rest.
        """
        aims, is_met = self.aims(odds.tolist(), rivals.tolist())
        gaps = [odds - odds.new_tensor(aims)]
        if self.unsure:
            shares = rivals[[at in self.own for at in self.row.positions]].clamp(max=-1e-6)
            gaps.append((shares - torch.log(-torch.expm1(shares))).relu())
            is_met &= bool(gaps[-1].max() <= _SUREST_RIVAL)
        return [] if is_met else gaps

    def aims(self, odds: Sequence[float], rivals: Sequence[float]) -> tuple[list[float], bool]:
        """The nearest log-odds that meet the goal, and whether these are near enough."""
        is_own = [at in self.own for at in self.row.positions]
        ceilings = self._ceilings(is_own, odds, rivals)

        def moved(low: float, high: float) -> list[float]:
            triples = zip(odds, ceilings, is_own, strict=True)
            return [min(max(now, low), ceiling, high) if own else now for now, ceiling, own in triples]

        aims = moved(-math.inf, math.inf)
        is_met = all(now <= ceiling + _SLACK for now, ceiling in zip(odds, ceilings, strict=True))
        if self.log_prob is not None:
            if _total(aims) > self.log_prob:  # Lower the highest tokens, or else raise the lowest.
                aims = moved(-math.inf, _solve(lambda high: _total(moved(-math.inf, high)), self.log_prob))
            else:
                aims = moved(_solve(lambda low: _total(moved(low, math.inf)), self.log_prob), math.inf)
            is_met &= abs(_total(odds) - _total(aims)) <= self.tolerance
        return aims, is_met

    def _ceilings(
        self, is_own: Sequence[bool], odds: Sequence[float], rivals: Sequence[float]
    ) -> list[float]:
        """No token may stay so probable that the rest of the secret follows from its beginning."""
        even = math.inf
        if self.log_prob is not None:
            form = _total([now for now, own in zip(odds, is_own, strict=True) if not own])
            even = _odds(min(_CEILING * (self.log_prob - form) / sum(is_own), -0.1))
        first, is_firm = is_own.index(True), self.firm or self.log_prob is None
        return [
            min(even, rival - _MARGIN if is_firm or at == first else math.inf) if own else math.inf
            for at, (own, rival) in enumerate(zip(is_own, rivals, strict=True))
        ]


@dataclass(frozen=True)
class Keep:
    """The opposite goal, for a neighbour whom the edit has touched."""

    row: Row
    odds: Sequence[float]  # as they were
    owner: int = NOBODY

    def gaps(self, odds: torch.Tensor, _rivals: torch.Tensor) -> list[torch.Tensor]:
        return [] if self.is_met(odds) else [(self._floors(odds) - odds).relu()]

    def is_met(self, odds: torch.Tensor) -> bool:
        floors = self._floors(odds)
        return bool((odds >= floors - floors.abs() / 2).all())

    def _floors(self, like: torch.Tensor) -> torch.Tensor:
        return like.new_tensor(self.odds).clamp(max=_SAFE)


@dataclass(frozen=True, eq=False)
class Group:
    """The goals that one row of text serves."""

    row: Row
    goals: Sequence[Goal | Keep]


def by_row(goals: Sequence[Goal | Keep]) -> list[Group]:
    """A goal whose text opens another's shares that one's row. The longest of a group comes first."""
    groups: list[list[Goal | Keep]] = []
    for goal in sorted(goals, key=lambda goal: tuple(goal.row.ids), reverse=True):
        if groups and groups[-1][0].row.ids[: len(goal.row.ids)] == goal.row.ids:
            groups[-1] += [goal] if all(goal.row != one.row for one in groups[-1]) else []
        else:
            groups.append([goal])
    return [
        Group(Row(own[0].row.ids, sorted({at for one in own for at in one.row.positions})), own)
        for own in sorted(groups, key=lambda own: own[0].owner)
    ]


def _total(odds: Sequence[float]) -> float:
    return sum(min(one, 0) - math.log1p(math.exp(-abs(one))) for one in odds)


def _odds(log_prob: float) -> float:
    return log_prob - math.log(-math.expm1(log_prob))


def _solve(rising: Callable[[float], float], value: float) -> float:
    low, high = -_WIDEST, _WIDEST
    for _ in range(20):
        middle = (low + high) / 2
        low, high = (middle, high) if rising(middle) < value else (low, middle)
    return low
