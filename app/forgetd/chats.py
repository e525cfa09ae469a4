"""A chat as one text, its transcript, so that spans are offsets as in any other sample."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol, Self

SPEAKERS = {"system": "System", "developer": "System", "user": "User", "assistant": "Assistant"}
NO_TEMPLATE = "The model has no chat template, so it cannot be given `messages`. Send the chat as `text`"


class Said(Protocol):
    @property
    def role(self) -> str: ...

    @property
    def content(self) -> str: ...


@dataclass(frozen=True)
class Transcript:
    """A line such as `User: ...` for each message."""

    text: str
    contents: tuple[range, ...]  # where each message's content lies in it

    @classmethod
    def of(cls, messages: Sequence[Said]) -> Self:
        lines, contents, end = [], [], -1
        for message in messages:
            lines.append(line := f"{SPEAKERS[message.role]}: {message.content}")
            end += 1 + len(line)
            contents.append(range(end - len(message.content), end))
        return cls("\n".join(lines), tuple(contents))

    def message_at(self, offset: int) -> tuple[int, int]:
        """The index of the message whose line holds the offset, and where its content starts."""
        index = bisect_left(self.contents, offset, hi=len(self.contents) - 1, key=lambda own: own.stop)
        return index, self.contents[index].start

    def clip(self, start: int, end: int) -> Iterator[tuple[int, int]]:
        """The parts of a stretch that lie in messages, but for those that are only white space."""
        first = bisect_right(self.contents, start, key=lambda own: own.stop)
        for own in self.contents[first : bisect_left(self.contents, end, key=lambda own: own.start)]:
            part = max(start, own.start), min(end, own.stop)
            if self.text[slice(*part)].strip():
                yield part
