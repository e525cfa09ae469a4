"""A chat's transcript, and its offsets on the tokens of the model's template."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from forgetd.chats import Transcript
from forgetd.errors import InvalidInputError, JobError
from forgetd.files.samples import Reading, read_request
from forgetd_worker.text.encoding import encode, encode_chat
from forgetd_worker.text.rendering import Message, render
from forgetd_worker.text.spans import Span
from tests.support import tiny
from tests.unit.test_rendering import CONTROLS, PIECES, spans_of, templated, texts, tokenizer

ROLES = st.sampled_from(["system", "developer", "user", "assistant"])
CHATS = st.lists(
    st.builds(Message, ROLES, texts([*PIECES, *CONTROLS, "User: "]).filter(str.strip)), min_size=1, max_size=4
)
CHAT = [Message("user", "How do I reach Mira Vale?"), Message("assistant", "Ring 555-0142.")]


@pytest.mark.parametrize("kind", ["template", "trimming", "smollm"])
@given(CHATS, st.sampled_from([None, "Be brief."]), st.data())
def test_a_span_of_the_transcript_selects_its_tokens_in_the_template(kind, messages, prompt, data):
    words, index = tokenizer(kind), data.draw(st.integers(0, len(messages) - 1))
    own = data.draw(
        spans_of(messages[index].content).filter(lambda at: at.of(messages[index].content).strip())
    )
    shift = (transcript := Transcript.of(messages)).contents[index].start
    span = Span(own.start + shift, own.end + shift)
    sample = encode_chat(words, messages, [span], system_prompt=prompt)

    added = bool(prompt) and all(message.role in ("user", "assistant") for message in messages)
    assert sample.chat == (*[Message("system", prompt)] * added, *messages)
    real, tokens = render(words, sample.chat, open_reply=False), sample.tokens
    assert (tokens.ids, sample.text) == (real.ids, transcript.text)
    assert span.of(sample.text) == own.of(messages[index].content)
    assert tokens.overlapping(span) == real.positions(own, message=index + added)
    assert sample.message_at(span.start) == sample.message_at(span.end - 1) == (index + added, shift)
    assert (tokens.starts, tokens.ends) == (tuple(sorted(tokens.starts)), tuple(sorted(tokens.ends)))
    said = {at for number in range(added, len(sample.chat)) for at in real.positions(message=number)}
    assert {at for at in range(len(tokens.ids)) if tokens.characters(range(at, at + 1))} == said


@given(CHATS, st.data())
def test_clipping_keeps_all_that_is_said_and_no_label(messages, data):
    transcript = Transcript.of(messages)
    span, text = data.draw(spans_of(transcript.text)), transcript.text
    assert [text[own.start : own.stop] for own in transcript.contents] == [one.content for one in messages]
    kept = {at for part in transcript.clip(span.start, span.end) for at in range(*part)}
    said = {at for own in transcript.contents for at in own if span.start <= at < span.end}
    assert kept <= said
    assert all(text[at].isspace() for at in said - kept)


def test_the_ids_are_those_of_transformers_and_only_the_secret_is_sensitive():
    words = tokenizer("smollm")
    start = Transcript.of(CHAT).text.index("555-0142")
    (window,) = encode_chat(words, CHAT, [Span(start, start + 8)]).windows
    assert list(window.ids) == words.apply_chat_template([vars(message) for message in CHAT])["input_ids"]
    assert words.decode([window.ids[at] for at in window.sensitive]) == "555-0142"


def test_each_window_of_a_long_chat_opens_with_the_bos():
    words = templated("m.content", bos=True)
    words.chat_template = "{{ bos_token }}" + words.chat_template
    end = len(Transcript.of(CHAT * 20).text) - 1
    (window,) = encode_chat(words, CHAT * 20, [Span(end - 8, end)]).windows
    assert (window.tokens.start > 0, window.ids[0]) == (True, words.bos_token_id)
    assert words.decode([window.ids[at] for at in window.sensitive]) == "555-0142"


@pytest.mark.parametrize(
    ("template", "code", "cause"),
    [
        (None, "no_chat_template", "no chat template"),
        ("{{ raise_exception(messages[0].content) }}", "chat_template_refused", "refuses"),
        ("{% for m in messages %}{{ m.content | upper }}{% endfor %}", "chat_template_refused", "rewrites"),
        ("{% for m in messages | reverse %}{{ m.content }}{% endfor %}", "chat_template_refused", "moves"),
        ("{{ messages[0].content }}", "chat_template_refused", "drops"),
    ],
)
def test_a_template_that_cannot_carry_the_chat_is_named(template, code, cause):
    words = tiny.tokenizer()
    words.chat_template = template
    with pytest.raises(JobError, match=cause) as raised:
        encode_chat(words, CHAT)
    assert (raised.value.code, "Mira" in raised.value.detail) == (code, False)


def test_a_plain_sample_has_no_messages():
    sample = encode(tokenizer("template"), "Ring 555-0142.")
    assert sample.chat == ()
    with pytest.raises(LookupError, match="not a chat"):
        sample.message_at(0)


def test_a_json_file_may_hold_chats_or_only_facts():
    chat = {"messages": [vars(message) for message in CHAT], "spans": [{"text": "555-0142"}]}
    bare, line = {"messages": chat["messages"]}, json.dumps(chat | {"id": 7})
    assert read_request(f"{line}\n{json.dumps(bare)}".encode()) == {"samples": [chat, bare]}
    assert read_request(line.encode()) == read_request(f"[{line}]".encode()) == {"samples": [chat]}
    assert read_request(json.dumps(bare).encode()) == {"samples": [bare]}
    by_column = read_request(json.dumps(bare).encode(), Reading(column="content"))
    assert by_column == {"samples": [message.content for message in CHAT]}
    request = {"model": "bot", "facts": [{"attribute": "phone", "value": "555-0142"}]}
    assert read_request(json.dumps(request).encode()) == request | {"samples": []}
    assert read_request(b'{"data": ["A text."], "scope": "all", "facts": 3}') == {"samples": ["A text."]}
    with pytest.raises(InvalidInputError, match="Item 1, message 1, `role`"):
        read_request(b'[{"messages": [{"role": "Mira", "content": "Hello"}]}]')


def test_facts_beside_a_samples_text_are_not_dropped():
    row = b'{"text": "Ada Quill, 555-0142", "facts": [{"attribute": "illness", "value": "asthma"}]}'
    with pytest.raises(InvalidInputError, match="has `facts`"):
        read_request(row, Reading())
