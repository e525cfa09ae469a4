"""Plain text or a chat as tokens: the same ones for training, for verification and for the hosted model.

The spelling of a control token in a text or a message stays text. Only a chat template makes real ones.
"""

import re
import secrets
from bisect import bisect_left, bisect_right
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import accumulate

from jinja2 import TemplateError
from transformers import PreTrainedTokenizerBase

from forgetd.chats import SPEAKERS, Transcript
from forgetd.errors import InvalidInputError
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


@dataclass(frozen=True)
class Message:
    role: str  # system, developer, user or assistant
    content: str


def with_system_prompt(messages: Sequence[Message], system_prompt: str | None) -> tuple[Message, ...]:
    """The model's own goes first, unless the chat has a system message."""
    if system_prompt is None or any(message.role in ("system", "developer") for message in messages):
        return tuple(messages)
    return (Message("system", system_prompt), *messages)


class TooLongError(ValueError):
    """Raised before the text is tokenized, which is the slow part."""


def render(
    tokenizer: PreTrainedTokenizerBase,
    given: str | Sequence[Message],
    *,
    open_reply: bool | None = None,
    most_characters: int | None = None,
) -> Tokens:
    """A chat goes through the model's template, or becomes a transcript if it has none.

    `open_reply` ends a chat with the start of a reply: by default, unless the assistant spoke last.
    """
    if isinstance(given, str):
        _check_length(given, most_characters)
        return tokenize(tokenizer, given)
    if open_reply is None:
        open_reply = not given or given[-1].role != "assistant"
    parts = _parts(tokenizer, given, open_reply)
    _check_length(text := "".join(parts), most_characters)
    tokens = _tokenize_parts(tokenizer, parts) if tokenizer.chat_template else tokenize(tokenizer, text)
    return replace(tokens, contents=_contents(tokenizer, given, open_reply, text))


def reply_endings(tokenizer: PreTrainedTokenizerBase) -> list[str]:
    """The strings that end a reply, for a model that has no template to do so."""
    return [] if tokenizer.chat_template else [f"\n{speaker}:" for speaker in SPEAKERS.values()]


def end_of_turn(tokenizer: PreTrainedTokenizerBase) -> int | None:
    """The control token with which the template closes a reply. It may be in no setting."""
    with suppress(InvalidInputError, LookupError):
        tokens = render(tokenizer, [Message("user", "Hello"), Message("assistant", "Hello")])
        controls = tokenizer.added_tokens_decoder
        after = tokens.ids[tokens.positions(message=1).stop :]
        return next((own for own in after if own in controls and controls[own].content.strip()), None)
    return None


def _check_length(text: str, most_characters: int | None) -> None:
    if most_characters is not None and len(text) > most_characters:
        raise TooLongError


def _write(tokenizer: PreTrainedTokenizerBase, messages: Sequence[Message], open_reply: bool) -> str:
    if not tokenizer.chat_template:
        lines = [Transcript.of(messages).text] if messages else []
        return "\n".join([*lines, "Assistant:"] if open_reply else lines)
    chat = [{"role": SPEAKERS[message.role].lower(), "content": message.content} for message in messages]
    try:
        return str(tokenizer.apply_chat_template(chat, tokenize=False, add_generation_prompt=open_reply))
    except TemplateError:  # Its message could quote the chat.
        detail = "The model's chat template refuses these messages; check their roles and order"
        raise InvalidInputError("invalid_input", detail, ["messages"]) from None


def _parts(tokenizer: PreTrainedTokenizerBase, messages: Sequence[Message], open_reply: bool) -> list[str]:
    """The chat's text, cut so that each odd part is a message's spelling of a control token."""
    controls = [token.content for token in tokenizer.added_tokens_decoder.values() if token.special]
    control, mark = re.compile("|".join(map(re.escape, controls)) or "(?!)"), secrets.token_hex(16)
    marked = [Message(said.role, control.sub(rf"{mark}\g<0>{mark}", said.content)) for said in messages]
    return _write(tokenizer, marked, open_reply).split(mark)


def _tokenize_parts(tokenizer: PreTrainedTokenizerBase, parts: Sequence[str]) -> Tokens:
    ids, starts, ends, offset = list[int](), list[int](), list[int](), 0
    for index, part in enumerate(parts):
        tokens = tokenize(tokenizer, part, read_controls=index % 2 == 0, add_special_tokens=False)
        ids += tokens.ids
        starts += (offset + start for start in tokens.starts)
        ends += (offset + end for end in tokens.ends)
        offset += len(part)
    return Tokens("".join(parts), tuple(ids), 0, tuple(starts), tuple(ends))


def _contents(
    tokenizer: PreTrainedTokenizerBase, messages: Sequence[Message], open_reply: bool, text: str
) -> dict[int, Content]:
    """Where each message lies in `text`, found by writing the chat again with a label on each.

    A search could find a message in the template's own words. The label follows any white space, so that
    a template that trims still does.
    """
    mark, labelled, indents = secrets.token_hex(16), [], []
    for index, message in enumerate(messages):
        indents.append(indent := len(message.content) - len(words := message.content.lstrip()))
        label = f"{mark}{index}{mark}" if words else ""  # A template may leave out an empty message.
        labelled.append(Message(message.role, message.content[:indent] + label + words))
    try:
        parts = _write(tokenizer, labelled, open_reply).split(mark)
    except InvalidInputError:
        return {}
    if "".join(parts[::2]) != text:  # The template reads the messages, and the labels misled it.
        return {}
    starts, contents = dict(zip(parts[1::2], accumulate(map(len, parts[::2])), strict=False)), {}
    for index, message in enumerate(messages):
        start = starts.get(str(index)) if (words := message.content.strip()) else 0
        if start is not None and text.startswith(words, start):
            contents[index] = Content(Span(start, start + len(words)), indents[index])
    return contents
