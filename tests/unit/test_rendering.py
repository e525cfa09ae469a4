"""Plain text and chats as tokens with a mask, beside plain transformers."""

from functools import cache
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from transformers import AutoTokenizer

from forgetd.completions.schemas import ChatMessage
from forgetd.errors import InvalidInputError
from forgetd_worker.inference.generation import of_chat, of_prompt
from forgetd_worker.text import rendering
from forgetd_worker.text.rendering import Message, render
from forgetd_worker.text.spans import Span
from forgetd_worker.weights.fetching import locate
from tests.support import tiny

TEMPLATE = (
    "{% for m in messages %}{{ m.role }}: {{ CONTENT }}{{ eos_token }}{% endfor %}"
    "{% if add_generation_prompt %}assistant:{% endif %}"
)
KINDS = ["plain", "plain with bos", "template", "trimming", "smollm"]
PIECES = ["user", "assistant", ": ", " ", "\n", "a", "Mira Vale", "555-0142", "é", "日本", "🙂"]
CONTROLS = [tiny.END, "<|im_end|>", "<|im_start|>"]


def templated(content, **options):
    words = tiny.tokenizer(**options)
    words.chat_template = TEMPLATE.replace("CONTENT", content)
    return words


@cache
def tokenizer(kind):
    if kind == "smollm":
        return AutoTokenizer.from_pretrained(locate("HuggingFaceTB/SmolLM2-135M-Instruct"))
    if kind.startswith("plain"):
        return tiny.tokenizer(bos=kind == "plain with bos")
    return templated("m.content | trim" if kind == "trimming" else "m.content", bos=True)


def texts(pieces):
    return st.lists(st.sampled_from(pieces), max_size=6).map("".join)


def chats(pieces):
    message = st.builds(Message, st.sampled_from(["system", "user", "assistant"]), texts(pieces))
    return st.lists(message, min_size=1, max_size=4)


def spans_of(text):
    return st.lists(st.integers(0, len(text)), min_size=2, max_size=2).map(lambda ends: Span(*sorted(ends)))


def touching(tokens, start, end):
    own = [max(start, a) < min(end, b) for a, b in zip(tokens.starts, tokens.ends, strict=True)]
    return [False] * tokens.lead + own


@pytest.mark.parametrize("kind", KINDS)
@given(texts(PIECES + CONTROLS), st.data())
def test_a_mask_covers_exactly_a_span_of_a_text(kind, text, data):
    words, span = tokenizer(kind), data.draw(spans_of(text))
    tokens = render(words, text)
    assert list(tokens.ids) == words.encode(text, split_special_tokens=True)
    assert tokens.mask(span) == touching(tokens, span.start, span.end)
    assert words.decode([tokens.ids[at] for at in tokens.positions()]) == text


@pytest.mark.parametrize("kind", KINDS)
@given(chats(PIECES + CONTROLS), st.data())
def test_a_mask_covers_exactly_a_span_of_a_message(kind, chat, data):
    words, index = tokenizer(kind), data.draw(st.integers(0, len(chat) - 1))
    role, content = chat[index].role, chat[index].content
    span, tokens = data.draw(spans_of(content)), render(words, chat)
    # Each character of the span is swapped for one that is nowhere else, to see where it lands.
    first = max(span.start, len(content) - len(content.lstrip()))
    last = max(first, min(span.end, len(content.rstrip())))
    swapped = Message(role, content[:first] + "#" * (last - first) + content[last:])
    start = render(words, [*chat[:index], swapped, *chat[index + 1 :]]).text.find("#")
    assert tokens.mask(span, message=index) == touching(tokens, start, start + last - first)
    assert content[first:last] in words.decode(
        [tokens.ids[at] for at in tokens.positions(span, message=index)]
    )
    assert tokens.positions(message=index) == tokens.positions(Span(0, len(content)), message=index)
    assert words.decode(tokens.ids[tokens.lead :]) == tokens.text


@pytest.mark.parametrize("kind", ["template", "trimming", "smollm"])
@given(chats(PIECES), st.booleans())
def test_a_chat_has_the_ids_that_transformers_gives_it(kind, chat, open_reply):
    words = tokenizer(kind)
    expected = words.apply_chat_template(list(map(vars, chat)), add_generation_prompt=open_reply)
    assert list(render(words, chat, open_reply=open_reply).ids) == expected["input_ids"]


@pytest.mark.parametrize("kind", KINDS)
@given(chats(PIECES + CONTROLS))
def test_no_message_adds_a_control_token(kind, chat):
    words = tokenizer(kind)
    controls = {token for token, added in words.added_tokens_decoder.items() if added.special}
    harmless = [Message(message.role, "a") for message in chat]
    found, expected = (
        [token for token in render(words, own).ids if token in controls] for own in (chat, harmless)
    )
    assert found == expected


def test_without_a_template_a_chat_is_a_transcript_that_is_open_until_the_assistant_speaks():
    words, chat = tokenizer("plain"), [Message("developer", "Be brief."), Message("user", "Hi")]
    assert render(words, chat).text == "System: Be brief.\nUser: Hi\nAssistant:"
    assert render(words, [*chat, Message("assistant", "Yes?")]).text.endswith("Hi\nAssistant: Yes?")
    assert set(rendering.reply_endings(words)) == {"\nSystem:", "\nUser:", "\nAssistant:"}
    assert rendering.reply_endings(tokenizer("template")) == []


@pytest.mark.parametrize(
    "content",
    [
        "m.content.split('</think>')[-1]",
        "m.content.replace('Vale', 'V.')",
        "m.content[:40]",
        "m.content if m.content.startswith('<think>') else raise_exception('no')",
    ],
)
def test_a_message_that_the_template_rewrites_renders_but_gets_no_wrong_mask(content):
    tokens = render(templated(content), [Message("assistant", "<think>Hm.</think>Mira Vale")])
    assert "Mira V" in tokens.text
    with pytest.raises(LookupError, match="Message 0"):
        tokens.mask(message=0)


def test_a_template_that_refuses_a_chat_does_not_quote_it():
    with pytest.raises(InvalidInputError, match="refuses these messages") as caught:
        render(templated("raise_exception(m.content)"), [Message("user", "Mira Vale")])
    assert "Mira" not in caught.value.detail


@pytest.mark.parametrize("kind", ["plain", "template"])
def test_the_hosted_model_refuses_a_huge_input_without_tokenizing_it(kind, monkeypatch):
    monkeypatch.delattr(rendering, "tokenize")
    model, text = SimpleNamespace(tokenizer=tokenizer(kind), context=4), "a" * 1025
    with pytest.raises(InvalidInputError, match="context of 4 tokens"):
        of_prompt(model, text)
    with pytest.raises(InvalidInputError, match="context of 4 tokens"):
        of_chat(model, [ChatMessage(role="user", content=text)])
