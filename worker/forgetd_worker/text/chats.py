"""A chat sample's tokens: those of the model's template, with offsets in the chat's transcript."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from itertools import pairwise

from transformers import PreTrainedTokenizerBase

from forgetd.chats import NO_TEMPLATE, Transcript
from forgetd.errors import InvalidInputError, JobError
from forgetd_worker.text.rendering import Content, Message, Tokens, render

_REFUSES = "The model's chat template refuses these messages"
_REWRITES = "The model's chat template drops, moves or rewrites a message. Leave it out, or send it as `text`"


def chat_tokens(
    tokenizer: PreTrainedTokenizerBase, chat: Sequence[Message], transcript: Transcript
) -> Tokens:
    """`transcript` is of the last messages of `chat`: a system prompt may come before them.

    A token outside their contents has no width and lies at the end of the message before it, where no span
    of a message can overlap it.
    """
    tokens, contents = _rendered(tokenizer, chat, len(chat) - len(transcript.contents))
    spans = [content.span for content in contents]
    shifts = [
        own.start + content.indent - content.span.start
        for own, content in zip(transcript.contents, contents, strict=True)
    ]
    starts, ends = [], []
    for start, end in zip(tokens.starts, tokens.ends, strict=True):
        first = bisect_right(spans, start, key=lambda span: span.end)
        last = bisect_left(spans, end, key=lambda span: span.start) - 1
        if first <= last:
            starts.append(max(start, spans[first].start) + shifts[first])
            ends.append(min(end, spans[last].end) + shifts[last])
        else:
            starts.append(edge := transcript.contents[first - 1].stop if first else 0)
            ends.append(edge)
    plain = render(tokenizer, transcript.text[:1])  # It shows whether the model expects a BOS.
    lead = plain.lead if tokens.ids[: plain.lead] == plain.ids[: plain.lead] else 0
    return Tokens(transcript.text, tokens.ids, lead, tuple(starts[lead:]), tuple(ends[lead:]))


def _rendered(
    tokenizer: PreTrainedTokenizerBase, chat: Sequence[Message], added: int
) -> tuple[Tokens, list[Content]]:
    """With the place of each message but the first `added`."""
    if not tokenizer.chat_template:
        raise JobError("no_chat_template", f"{NO_TEMPLATE}.")
    try:
        tokens = render(tokenizer, chat, open_reply=False)
    except InvalidInputError:
        advice = " after the model's `system_prompt`" * added + "; check their roles and order."
        raise JobError("chat_template_refused", _REFUSES + advice) from None
    contents = [tokens.contents[index] for index in range(added, len(chat)) if index in tokens.contents]
    is_in_order = all(one.span.end <= other.span.start for one, other in pairwise(contents))
    if len(contents) < len(chat) - added or not is_in_order:
        raise JobError("chat_template_refused", f"{_REWRITES}.")
    return tokens, contents
