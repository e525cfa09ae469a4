"""A text's tokens, and which of them a span covers."""

from bisect import bisect_left, bisect_right
from collections.abc import Mapping
from dataclasses import dataclass, field

from transformers import PreTrainedTokenizerBase

from forgetd_worker.text.spans import Span


@dataclass(frozen=True)
class Content:
    """Where a message lies in a chat's text, without the white space at its ends: templates may trim that."""

    span: Span
    indent: int  # how much of it opens the message


@dataclass(frozen=True)
class Tokens:
    """`ids[lead + i]` covers the characters `starts[i]` to `ends[i]`; any others are added special tokens."""

    text: str
    ids: tuple[int, ...]
    lead: int
    starts: tuple[int, ...]
    ends: tuple[int, ...]
    contents: Mapping[int, Content] = field(default_factory=dict, hash=False)  # by the message's number

    def positions(self, span: Span | None = None, *, message: int | None = None) -> range:
        """The tokens of a span of the text, or of that message's content. With no span, of all of it."""
        if message is not None and message not in self.contents:
            raise LookupError(f"Message {message} is absent, or the chat template drops or rewrites it")
        content = Content(Span(0, len(self.text)), 0) if message is None else self.contents[message]
        whole, shift = content.span, content.span.start - content.indent
        start = whole.start if span is None else max(span.start + shift, whole.start)
        end = whole.end if span is None else min(span.end + shift, whole.end)
        return self.overlapping(Span(start, end)) if start < end else range(0)

    def mask(self, span: Span | None = None, *, message: int | None = None) -> list[bool]:
        """For each of `ids`, whether it is among those `positions`."""
        chosen = self.positions(span, message=message)
        return [position in chosen for position in range(len(self.ids))]

    def overlapping(self, span: Span) -> range:
        """Offsets include a leading space, and one character may be several tokens: so select by overlap."""
        first, end = bisect_right(self.ends, span.start), bisect_left(self.starts, span.end)
        return range(self.lead + first, self.lead + end)

    def characters(self, positions: range) -> Span:
        first = min(max(positions.start - self.lead, 0), len(self.starts) - 1)
        last = min(max(positions.stop - self.lead - 1, 0), len(self.starts) - 1)
        return Span(self.starts[first], self.ends[last])


def tokenize(
    tokenizer: PreTrainedTokenizerBase,
    text: str,
    *,
    read_controls: bool = False,
    add_special_tokens: bool = True,
) -> Tokens:
    """Tokenize a text whole. The spelling of a control token stays plain text, unless `read_controls`."""
    encoded = tokenizer(
        text,
        return_offsets_mapping=True,
        return_special_tokens_mask=True,
        split_special_tokens=not read_controls,
        add_special_tokens=add_special_tokens,
        truncation=False,
        verbose=False,
    )
    added = list(encoded["special_tokens_mask"])
    starts: list[int] = []
    ends: list[int] = []
    for (start, end), is_added in zip(encoded["offset_mapping"], added, strict=True):
        if not is_added:
            # A tokenizer that trims offsets leaves a token of spaces none: give it what it skipped.
            starts.append(min(start, ends[-1] if ends else 0) if start == end else start)
            ends.append(end)
    lead = added.index(0) if starts else len(added)
    return Tokens(text, tuple(encoded["input_ids"]), lead, tuple(starts), tuple(ends))
