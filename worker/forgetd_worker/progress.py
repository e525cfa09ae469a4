"""How long work says where it is, and how it gets interrupted."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from typing import TypeVar

Item = TypeVar("Item")
_interrupt: ContextVar[Callable[[], None] | None] = ContextVar("interrupt", default=None)


@contextmanager
def interrupted_by(check: Callable[[], None]) -> Iterator[None]:
    """`check` runs before every pass through a model, and may raise to stop the work."""
    token = _interrupt.set(check)
    try:
        yield
    finally:
        _interrupt.reset(token)


def allow_interruption() -> None:
    if check := _interrupt.get():
        check()


def interruptibly(items: Iterable[Item]) -> Iterator[Item]:
    """For long work that runs no language model."""
    for item in items:
        allow_interruption()
        yield item


def _ignore(phase: str, done: float) -> None:
    """Nobody is listening, as in a notebook."""


@dataclass(frozen=True)
class Progress:
    """A stretch of a job's progress bar. Only the flow and the long loops report to it."""

    listener: Callable[[str, float], None] = _ignore
    name: str = ""
    start: float = 0.0
    end: float = 1.0

    def __call__(self, done: float) -> None:
        self.listener(self.name, self._at(done))

    def part(self, start: float, end: float) -> "Progress":
        return replace(self, start=self._at(start), end=self._at(end))

    def named(self, phase: str) -> "Progress":
        return replace(self, name=phase)

    def phase(self, name: str, start: float, end: float) -> "Progress":
        entered = self.part(start, end).named(name)
        entered(0)
        return entered

    def each(self, items: Sequence[Item]) -> Iterator[tuple[Item, "Progress"]]:
        """Every item, with an equal share of this stretch."""
        for index, item in enumerate(items):
            share = self.part(index / len(items), (index + 1) / len(items))
            share(0)
            yield item, share

    def timed_by(self, stopwatch: "Stopwatch") -> "Progress":
        def listen(phase: str, done: float) -> None:
            stopwatch(phase, done)
            self.listener(phase, done)

        return replace(self, listener=listen)

    def _at(self, done: float) -> float:
        return self.start + (self.end - self.start) * done


@dataclass
class Stopwatch:
    """A listener that adds up the time spent in each phase."""

    seconds: dict[str, float] = field(default_factory=dict)
    _phase: str | None = None
    _since: float = 0.0

    def __call__(self, phase: str, _done: float) -> None:
        moment = time.perf_counter()
        if self._phase:
            self.seconds[self._phase] = self.seconds.get(self._phase, 0.0) + moment - self._since
        self._phase, self._since = phase, moment


SILENT = Progress()
