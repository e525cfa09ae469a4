"""Plain text, as a sample for each line, for each paragraph, or for the whole file."""

from collections.abc import Iterator
from typing import Literal

from forgetd.fields import MOST_CHARACTERS
from forgetd.files.decoding import lines
from forgetd.files.refusals import invalid

Split = Literal["lines", "paragraphs", "none"]


def text_samples(utf8: bytes, split: Split) -> Iterator[tuple[str, object]]:
    held, start, size = list[str](), 0, 0
    for number, ended in enumerate(lines(utf8), start=1):
        line = ended.rstrip("\r\n").removeprefix("\ufeff")
        is_blank = not line.strip()
        if held and (split == "lines" or (split == "paragraphs" and is_blank)):
            yield _sample(start, held)
            held = []
        if not held:
            start, size = number, -1
        if held or not is_blank:
            held.append(line)
            if (size := size + len(line) + 1) > MOST_CHARACTERS and not is_blank:
                raise invalid(
                    f"Line {start} starts a text of more than {MOST_CHARACTERS:,} characters. "
                    "Divide it, or choose another `split`"
                )
    if held:
        yield _sample(start, held)


def _sample(start: int, held: list[str]) -> tuple[str, str]:
    return f"Line {start}", "\n".join(held).rstrip()
