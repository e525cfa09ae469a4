"""A text's tokens, and which of them a span covers."""

from bisect import bisect_left, bisect_right
from dataclasses import dataclass

from transformers import PreTrainedTokenizerBase

from forgetd_worker.text.spans import Span


@dataclass(frozen=True)
class Tokens:
    """`ids[lead + i]` covers the characters `starts[i]` to `ends[i]`; any others are added special tokens."""

    text: str
    ids: tuple[int, ...]
    lead: int
    starts: tuple[int, ...]
    ends: tuple[int, ...]

    def overlapping(self, span: Span) -> range:
        """Offsets include a leading space, and one character may be several tokens: so select by overlap."""
        first, end = bisect_right(self.ends, span.start), bisect_left(self.starts, span.end)
        return range(self.lead + first, self.lead + end)

    def characters(self, positions: range) -> Span:
        first = min(max(positions.start - self.lead, 0), len(self.starts) - 1)
        last = min(max(positions.stop - self.lead - 1, 0), len(self.starts) - 1)
        return Span(self.starts[first], self.ends[last])


def tokenize(tokenizer: PreTrainedTokenizerBase, text: str) -> Tokens:
    """Tokenize a text whole. The spelling of a special token in it stays plain text."""
    encoded = tokenizer(
        text,
        return_offsets_mapping=True,
        return_special_tokens_mask=True,
        split_special_tokens=True,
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
