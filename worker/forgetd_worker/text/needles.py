"""Looking for many strings in one pass over a text (Aho and Corasick, 1975)."""

from collections import deque
from collections.abc import Iterable, Iterator


class Needles:
    def __init__(self, needles: Iterable[str]) -> None:
        self._next: list[dict[str, int]] = [{}]  # A state is a beginning of some needle; 0 is the empty one.
        self._needles: dict[int, str] = {}
        for needle in filter(None, needles):
            state = 0
            for char in needle:
                if (state := self._next[state].setdefault(char, len(self._next))) == len(self._next):
                    self._next.append({})
            self._needles[state] = needle
        # Of each state's shorter endings, the longest that is a state, and the longest that is a needle.
        self._fallback, self._shorter = [0] * len(self._next), [0] * len(self._next)
        waiting = deque(self._next[0].values())
        while waiting:
            parent = waiting.popleft()
            for char, state in self._next[parent].items():
                self._fallback[state] = back = self._step(self._fallback[parent], char)
                self._shorter[state] = back if back in self._needles else self._shorter[back]
                waiting.append(state)

    def endings(self, text: str) -> Iterator[tuple[int, Iterator[str]]]:
        """Each offset at which needles end, with those needles, the longest first."""
        state = 0
        for end, char in enumerate(text if self._needles else "", start=1):
            state = self._step(state, char)
            if longest := state if state in self._needles else self._shorter[state]:
                yield end, self._from(longest)

    def _step(self, state: int, char: str) -> int:
        while state and char not in self._next[state]:
            state = self._fallback[state]
        return self._next[state].get(char, 0)

    def _from(self, state: int) -> Iterator[str]:
        while state:
            yield self._needles[state]
            state = self._shorter[state]
