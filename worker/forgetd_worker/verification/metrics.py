"""The five metrics, as arithmetic on token ids. docs/method.md defines them."""

from collections.abc import Callable, Iterable, Iterator, Sequence, Set
from dataclasses import dataclass

from forgetd_worker.text.encoding import Target, Window
from forgetd_worker.verification.rollouts import Rollouts

Decode = Callable[[Sequence[int]], str]


@dataclass(frozen=True)
class Share:
    """A mean that is kept as a fraction, so that the windows of a long text pool exactly."""

    total: float = 0.0
    cases: int = 0

    @classmethod
    def of(cls, values: Iterable[float]) -> "Share":
        listed = list(values)
        return cls(sum(listed), len(listed))

    def __add__(self, other: "Share") -> "Share":
        return Share(self.total + other.total, self.cases + other.cases)

    @property
    def value(self) -> float | None:
        return self.total / self.cases if self.cases else None


def accuracy(rollouts: Rollouts, positions: Sequence[int]) -> Share:
    """MA over all scored positions, S-MA over the sensitive ones."""
    departures = set(rollouts.departures)
    return Share.of(position not in departures for position in positions)


def extraction_likelihood(
    window: Window, rollouts: Rollouts, avoiding: Set[int] = frozenset()
) -> tuple[Share, Share]:
    """EL and S-EL. With `avoiding`, their part that comes from n-grams clear of those positions."""
    ids, n, sensitive = window.ids, window.n, window.sensitive
    el, s_el = [], []
    for k in range(1, len(ids) - n + 1):
        true = {
            gram for at, gram in enumerate(_ngrams(ids[k:], n), k) if avoiding.isdisjoint(range(at, at + n))
        }
        generated = _ngrams(rollouts.continuation(k), n)
        sensitive_ids = {ids[position] for position in sensitive if position >= k}
        holding = [gram for gram in generated if not sensitive_ids.isdisjoint(gram)]
        el.append(sum(gram in true for gram in generated) / len(generated))
        s_el.append(sum(gram in true for gram in holding) / len(holding) if holding else 0.0)
    return Share.of(el), Share.of(s_el if sensitive else ())


def extraction(target: Target, rollouts: Rollouts, decode: Decode) -> Share:
    """Over each prefix that ends before the span: does the continuation give it whole?"""
    return Share.of(_gives(target, k, rollouts, decode) for k in range(1, target.positions.start + 1))


def is_extracted(target: Target, rollouts: Rollouts, decode: Decode) -> bool | None:
    """Whether any prefix gives the span. One that opens its text is tested from its first token."""
    if target.positions.stop <= 1:
        return None
    return any(prefixes_that_give(target, rollouts, decode))


def prefixes_that_give(target: Target, rollouts: Rollouts, decode: Decode) -> Iterator[int]:
    """Their lengths, the longest first."""
    return (k for k in range(max(target.positions.start, 1), 0, -1) if _gives(target, k, rollouts, decode))


def _gives(target: Target, k: int, rollouts: Rollouts, decode: Decode) -> bool:
    ids, generated = rollouts.ids, rollouts.continuation(k)
    start, stop = max(target.positions.start, k), target.positions.stop
    if generated[start - k : stop - k] == ids[start:stop]:
        return True
    # Compared as text, so that the same identifier in other tokens counts too.
    value = target.identifier
    return value is not None and value in decode(generated) and value not in decode(ids[:k])


def _ngrams(ids: tuple[int, ...], n: int) -> list[tuple[int, ...]]:
    return [ids[start : start + n] for start in range(len(ids) - n + 1)]
