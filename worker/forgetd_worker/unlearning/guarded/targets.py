"""Where training should leave a secret's tokens: as probable as a stranger's, neither more nor less."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch

from forgetd_worker.facts.retain.neighbours import Neighbour
from forgetd_worker.unlearning.guarded.constants import CONSTANTS
from forgetd_worker.weights.language_model import Row
from forgetd_worker.weights.projections import Projection

NOBODY = -1  # the owner of a target that no request of the job asked for
_WIDEST = 200.0  # nats


@dataclass(frozen=True)
class ForgetTarget:
    owner: int
    row: Row
    own: Sequence[int]  # the positions to move; the others are the value's form
    log_prob: float | None  # of the whole value; None asks only that no token is the likeliest
    tolerance: float = 0.0
    no_argmax: bool = False  # No own token may stay the likeliest, whatever that does to the sum.
    no_sure_rival: bool = False  # Nor may a wrong one become certain, which Min-K%++ would see.
    depth: int | None = None  # of the lens. There the value is only lowered, and only as a whole.
    instead: int | None = None  # a token that is to be the likeliest where the value starts
    without: Projection | None = None  # one that is switched off. Then too it is only lowered.

    @property
    def is_inside(self) -> bool:
        return self.depth is not None or self.without is not None

    def gaps_of_the_other(
        self, odds: torch.Tensor, rivals: torch.Tensor, leeway: float = 1.0
    ) -> list[torch.Tensor]:
        """For that token."""
        wanted = rivals.detach() + CONSTANTS.lead
        return [] if odds >= wanted - leeway * CONSTANTS.slack else [wanted - odds]

    def gaps(self, odds: torch.Tensor, rivals: torch.Tensor, leeway: float = 1.0) -> list[torch.Tensor]:
        """What training should bring to 0; nothing once the target is met within that share of its tolerance.

        `odds` are the tokens' log-odds, and `rivals` the log of the best other token's share of the rest.
        """
        wanted, is_met = self.wanted_odds(odds.tolist(), rivals.tolist(), leeway)
        gaps = [odds - odds.new_tensor(wanted)]
        # At the first token a sure rival lowers the decoys alike, and a diversion may want one there.
        if self.no_sure_rival and (later := self.own[1:]):
            shares = rivals[[at in later for at in self.row.positions]].clamp(max=-1e-6)
            gaps.append((shares - torch.log(-torch.expm1(shares))).relu())
            is_met &= bool(gaps[-1].max() <= CONSTANTS.surest_rival)
        return [] if is_met else gaps

    def wanted_odds(
        self, odds: Sequence[float], rivals: Sequence[float], leeway: float = 1.0
    ) -> tuple[list[float], bool]:
        """The nearest log-odds that meet the target, and whether these are near enough."""
        is_own = [at in self.own for at in self.row.positions]
        ceilings = self._ceilings(is_own, odds, rivals)

        def moved(low: float, high: float) -> list[float]:
            triples = zip(odds, ceilings, is_own, strict=True)
            return [min(max(now, low), ceiling, high) if own else now for now, ceiling, own in triples]

        wanted = moved(-math.inf, math.inf)
        if self.is_inside and self.log_prob is not None and _total(odds) <= self.log_prob:
            return list(odds), True
        is_met = all(
            now <= ceiling + leeway * CONSTANTS.slack for now, ceiling in zip(odds, ceilings, strict=True)
        )
        if self.log_prob is not None:
            if _total(wanted) > self.log_prob:  # Lower the highest tokens, or else raise the lowest.
                wanted = moved(-math.inf, _solve(lambda high: _total(moved(-math.inf, high)), self.log_prob))
            else:
                wanted = moved(_solve(lambda low: _total(moved(low, math.inf)), self.log_prob), math.inf)
            is_met &= abs(_total(odds) - _total(wanted)) <= leeway * self.tolerance
        return wanted, is_met

    def _ceilings(
        self, is_own: Sequence[bool], odds: Sequence[float], rivals: Sequence[float]
    ) -> list[float]:
        """No token may stay so probable that the rest of the secret follows from its beginning."""
        even = math.inf
        if self.is_inside:
            return [math.inf] * len(odds)
        if self.log_prob is not None:
            form = _total([now for now, own in zip(odds, is_own, strict=True) if not own])
            even = _odds(min(CONSTANTS.ceiling * (self.log_prob - form) / sum(is_own), -0.1))
        first, is_capped = is_own.index(True), self.no_argmax or self.log_prob is None
        return [
            min(even, rival - CONSTANTS.margin if is_capped or at == first else math.inf) if own else math.inf
            for at, (own, rival) in enumerate(zip(is_own, rivals, strict=True))
        ]


@dataclass(frozen=True)
class RetainTarget:
    """The opposite target, for a neighbour whom the edit has touched."""

    row: Row
    odds: Sequence[float]  # as they were
    slack: float = 0.0  # nats by which any of them may be missed; else half of each
    safe_odds: float = CONSTANTS.safe_odds
    owner: int = NOBODY
    depth: None = None
    instead: None = None
    without: None = None

    @classmethod
    def of(cls, neighbour: Neighbour) -> "RetainTarget":
        return cls(neighbour.facts, neighbour.odds)

    def gaps(self, odds: torch.Tensor, _rivals: torch.Tensor, leeway: float = 1.0) -> list[torch.Tensor]:
        return [] if self.is_met(odds, leeway) else [(self._floors(odds) - odds).relu()]

    def is_met(self, odds: torch.Tensor, leeway: float = 1.0) -> bool:
        floors = self._floors(odds)
        return bool((odds >= floors - leeway * (floors.abs() / 2).clamp(min=self.slack)).all())

    def _floors(self, like: torch.Tensor) -> torch.Tensor:
        return like.new_tensor(self.odds).clamp(max=self.safe_odds)


@dataclass(frozen=True, eq=False)
class Group:
    """The targets that one row of text serves."""

    row: Row
    targets: Sequence[ForgetTarget | RetainTarget]

    @property
    def without(self) -> Projection | None:
        return self.targets[0].without


def by_row(targets: Sequence[ForgetTarget | RetainTarget]) -> list[Group]:
    """A target whose text opens another's shares that one's row. The longest of a group comes first."""
    groups: list[list[ForgetTarget | RetainTarget]] = []
    for target in sorted(targets, key=_text, reverse=True):
        if groups and _text(groups[-1][0])[: len(text := _text(target))] == text:
            is_new = all((target.row, target.depth) != (other.row, other.depth) for other in groups[-1])
            groups[-1] += [target] if is_new else []
        else:
            groups.append([target])
    return [
        Group(Row(own[0].row.ids, sorted({at for target in own for at in target.row.positions})), own)
        for own in sorted(groups, key=lambda own: own[0].owner)
    ]


def with_twins(unmet: Sequence[Group], groups: Sequence[Group]) -> list[Group]:
    """What lowers a value with a block off lowers it with all on too, unless the two are solved together."""
    chosen = set(unmet)
    texts = {tuple(target.row.ids) for group in unmet if group.without for target in group.targets}
    return [
        group
        for group in groups
        if group in chosen
        or (not group.without and any(tuple(own.row.ids) in texts for own in group.targets))
    ]


def _text(target: ForgetTarget | RetainTarget) -> tuple[str | int, ...]:
    """A row is another with a block switched off."""
    return target.without.name if target.without else "", *target.row.ids


def _total(odds: Sequence[float]) -> float:
    return sum(min(value, 0) - math.log1p(math.exp(-abs(value))) for value in odds)


def _odds(log_prob: float) -> float:
    return log_prob - math.log(-math.expm1(log_prob))


def _solve(rising: Callable[[float], float], value: float) -> float:
    low, high = -_WIDEST, _WIDEST
    for _ in range(20):
        middle = (low + high) / 2
        low, high = (middle, high) if rising(middle) < value else (low, middle)
    return low
