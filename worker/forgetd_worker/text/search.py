"""Looking for many strings in one pass over a text."""

from collections.abc import Iterable, Iterator

from ahocorasick_rs import AhoCorasick, Implementation


class StringSearch:
    """The library lists every overlapping match at once: for `a`, `aa`, `aaa` and so on, their number
    times the text's length. So it gets only the strings that end with no other, of which one at most ends
    at any offset, and the longer ones are looked up there on demand.
    """

    def __init__(self, strings: Iterable[str]) -> None:
        self._strings = set(strings) - {""}
        lengths: dict[str, set[int]] = {}  # of the strings that share each shortest ending
        ending = ""
        for string in sorted(map(_without_surrogates, self._strings), key=lambda string: string[::-1]):
            ending = ending if ending and string.endswith(ending) else string
            lengths.setdefault(ending, set()).add(len(string))
        self._lengths = [sorted(shared, reverse=True) for shared in lengths.values()]
        self._automaton = AhoCorasick(lengths, implementation=Implementation.ContiguousNFA)

    def endings(self, text: str) -> Iterator[tuple[int, Iterator[str]]]:
        """Each offset at which some strings may end, with those that do, the longest first."""
        valid = _without_surrogates(text)
        for index, _, end in self._automaton.find_matches_as_indexes(valid, overlapping=True):
            yield end, self._ending_at(text, end, self._lengths[index])

    def _ending_at(self, text: str, end: int, lengths: Iterable[int]) -> Iterator[str]:
        tails = (text[end - length : end] for length in lengths if length <= end)
        return (tail for tail in tails if tail in self._strings)


def _without_surrogates(text: str) -> str:
    """The library takes only valid Unicode. Every offset stays the same."""
    return text.encode(errors="replace").decode()
