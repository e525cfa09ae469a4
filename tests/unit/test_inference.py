"""Generation, beside plain transformers."""

import asyncio
import json
from concurrent.futures import ThreadPoolExecutor
from itertools import islice

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from openai import types as openai_types
from openai.types import chat as openai_chat
from pydantic import ValidationError
from transformers import AddedToken

from forgetd.completions.schemas import ChatCompletion, ChatMessage, Completion
from forgetd.errors import InvalidInputError, JobError
from forgetd_worker.inference.answers import Answer
from forgetd_worker.inference.generation import choose, of_chat, start
from forgetd_worker.inference.texts import Stopper, Transcriber
from forgetd_worker.weights.language_model import LanguageModel
from tests.support import architectures, oracle, tiny

PROMPT, WORDS = "Please ring Mira Vale on", tiny.tokenizer()


def complete(model, **fields):
    pieces = list(
        start(model, Completion(**{"model": "m", "prompt": PROMPT, "temperature": 0} | fields)).pieces
    )
    return (
        "".join(one.text for one in pieces),
        [token for one in pieces for token in one.tokens],
        pieces[-1].finish_reason,
    )


@pytest.mark.parametrize("shape", [*tiny.MAIN_SHAPES, "mistral", "mamba"])
def test_greedy_tokens_and_log_probabilities_are_those_of_transformers(shape):
    model = LanguageModel(*tiny.untrained(shape))
    ids = model.tokenizer.encode(PROMPT)
    whole = ids + oracle.generate(model.module, ids, len(ids) + 12)
    with torch.no_grad():
        expected = model.module(torch.tensor([whole])).logits[0].log_softmax(dim=-1)
    text, tokens, reason = complete(model, max_tokens=12, echo=True, logprobs=2)
    assert (text, reason) == (model.tokenizer.decode(whole, skip_special_tokens=True), "length")
    assert tokens[0].logprob is None
    assert [one.logprob for one in tokens[1:]] == pytest.approx(
        expected[range(len(whole) - 1), whole[1:]].tolist(), abs=1e-4
    )
    assert all(one.logprob == one.top[0][1] for one in tokens[len(ids) :])
    assert complete(model, max_tokens=12)[0] == text.removeprefix(PROMPT)


@pytest.mark.parametrize("shape", [*tiny.SHAPES, "gemma3", "llama4", "mixtral", "qwen3_5"])
def test_calls_that_come_and_go_share_passes_and_get_what_they_would_alone(shape):
    model = LanguageModel(*(tiny if shape in tiny.SHAPES else architectures).untrained(shape))
    asked = [
        Completion(
            model="m",
            prompt=PROMPT[: 24 - 3 * at],
            max_tokens=16 - at,
            seed=at,
            logprobs=1,
            logit_bias={"0": -100},
        )
        for at in range(6)
    ]
    alone, passes = [list(start(model, own).pieces) for own in asked], []
    model.module.register_forward_hook(lambda *_: passes.append(1))
    runs, together = [start(model, own).pieces for own in asked], [[] for _ in asked]
    for turn in range(40):
        for at, run in enumerate(runs[: turn + 1]):
            together[at] += islice(run, at != 2 or turn % 2)  # One reads its stream slowly.
    for expected, got in zip(alone, together, strict=True):
        assert [own.text for own in got] == [own.text for own in expected]
        scores = [[token.logprob for own in pieces for token in own.tokens] for pieces in (got, expected)]
        assert scores[0] == pytest.approx(scores[1], abs=1e-4)
    assert (len(passes) < 45) == (shape not in ("mamba", "openai-gpt", "qwen3_5"))


def test_a_reply_ends_with_its_turn_or_at_a_special_token_that_is_named():
    module, words = tiny.untrained("gpt2", vocab_size=600)
    words.add_tokens([AddedToken(own, special=True) for own in ("<end>", "<other>")])
    words.chat_template = "{% for m in messages %}{{ m.role }}: {{ m.content }}<end>\n{% endfor %}"

    def ending(token, **fields):
        fields |= {"max_tokens": 4, "logit_bias": {str(words.convert_tokens_to_ids(token)): 100}}
        asked = ChatCompletion(model="m", messages=[{"role": "user", "content": "Hi"}], **fields)
        return list(start(LanguageModel(module, words), asked).pieces)[-1].finish_reason

    assert [ending("<end>"), ending("<other>"), ending("<other>", stop="<other>")] == [
        "stop",
        "length",
        "stop",
    ]


def test_stops_offsets_and_the_end_token(model):
    assert complete(model, stop=[" bef", "never"])[::2] == (" 555-0142", "stop")
    text, tokens, _ = complete(model, echo=True, logprobs=0, max_tokens=9)
    assert all(text.startswith(one.text, one.offset) for one in tokens)
    assert complete(model, echo=True, max_tokens=0)[::2] == (PROMPT, "length")
    text, tokens, reason = complete(model, echo=True, logprobs=1, max_tokens=1, logit_bias={"0": 100})
    assert (text, len(tokens), reason) == (PROMPT, len(model.tokenizer.encode(PROMPT)) + 1, "stop")


def test_a_seed_repeats_a_sample_and_the_draws_follow_the_distribution(model):
    drawn = [complete(model, prompt="", temperature=1.5, seed=seed)[0] for seed in (1, 1, 2)]
    assert drawn[0] == drawn[1] != drawn[2]

    def shares(written=(), **fields):
        asked, generator = Completion(model="m", prompt="", **fields), torch.Generator().manual_seed(0)
        draws = [choose(torch.tensor([0.2, 0.5, 0.3]).log(), written, asked, generator) for _ in range(1000)]
        return pytest.approx([draws.count(token) / 1000 for token in range(3)], abs=0.04)

    assert shares() == [0.2, 0.5, 0.3]
    assert shares(top_p=0.6) == [0, 0.625, 0.375]
    assert shares(top_k=1) == [0, 1, 0]
    assert shares([1], temperature=0, presence_penalty=1) == [0, 0, 1]


@pytest.mark.parametrize(
    "fields",
    [{"max_tokens": tiny.CONTEXT}, {"prompt": [10**6]}, {"prompt": "a " * 400}, {"logit_bias": {"99999": 1}}],
)
def test_what_the_model_cannot_take_is_refused_before_any_work(model, fields):
    with pytest.raises(InvalidInputError):
        start(model, Completion(**{"model": "m", "prompt": PROMPT} | fields))


def test_a_field_that_cannot_be_honoured_is_refused_and_a_null_is_the_default():
    chat = {"model": "m", "messages": [{"role": "user", "content": [{"type": "text", "text": "Hi"}]}]}
    assert ChatCompletion(**chat, tools=[], temperature=None, user="someone").temperature == 1
    assert ChatCompletion(**chat, tool_choice="auto", modalities=["text"]).n == 1
    for name, value in {
        "tools": [{"type": "function"}],
        "tool_choice": "required",
        "modalities": ["text", "audio"],
        "moderation": {"model": "strict"},
        "web_search_options": {},
    }.items():
        with pytest.raises(ValidationError, match=f"`{name}` is not supported"):
            ChatCompletion(**chat | {name: value})
    with pytest.raises(ValidationError, match="`tool_calls` is not supported"):
        ChatMessage(role="assistant", tool_calls=[{"type": "function"}])


@pytest.mark.parametrize("stream", [False, True])
def test_answers_fit_the_types_of_openais_client(model, stream):
    def answers(asked):
        run = start(model, asked)
        shaped = Answer(asked, "v0", run.prompt_tokens)

        async def pieces():
            for piece in run.pieces:
                yield piece

        async def read():
            if not stream:
                return [await shaped.whole(pieces())]
            *events, last = [event async for event in shaped.events(pieces())]
            assert last == "data: [DONE]\n\n"
            return [json.loads(event.removeprefix("data: ")) for event in events]

        with ThreadPoolExecutor(1) as pool:  # This thread may have a browser's event loop.
            return pool.submit(asyncio.run, read()).result()

    fields = {"model": "m", "max_tokens": 3, "n": 2, "stream": stream, "temperature": 0}
    fields["stream_options"] = {"include_usage": True}
    chat = ChatCompletion(**fields, messages=[{"role": "user", "content": "Hi"}], logprobs=True)
    kind = openai_chat.ChatCompletionChunk if stream else openai_chat.ChatCompletion
    parsed = [kind.model_validate(one, strict=True) for one in answers(chat)]
    ended = [choice.index for one in parsed for choice in one.choices if choice.finish_reason]
    assert (ended, parsed[-1].usage.completion_tokens) == ([0, 1], 6)
    last = answers(Completion(**fields, prompt=PROMPT, logprobs=1))[-1]
    assert openai_types.Completion.model_validate(last, strict=True).usage.completion_tokens == 6


def test_weights_that_give_no_number_are_an_error_and_not_a_text():
    model = LanguageModel(*tiny.untrained("gpt2"))
    model.module.transformer.ln_f.weight.data.fill_(torch.nan)
    for fields in ({}, {"temperature": 1}, {"echo": True, "logprobs": 1, "max_tokens": 0}):
        with pytest.raises(JobError, match="not a finite number"):
            complete(model, **fields)


def test_a_control_token_in_a_message_stays_text():
    model = LanguageModel(*tiny.untrained("gpt2"))
    model.tokenizer.chat_template = (
        "{% for m in messages %}{{ m.role }}: {{ m.content }}{{ eos_token }}{% endfor %}"
    )
    ids, _ = of_chat(model, [ChatMessage(role="user", content=f"a{tiny.END}b")])
    assert (model.decode(ids), ids.count(0), ids[-1]) == (f"user: a{tiny.END}b{tiny.END}", 1, 0)


@given(
    st.text(st.characters(exclude_categories=["Cs"], exclude_characters="\ufffd"), max_size=20),
    st.text("aé日", max_size=3),
)
def test_text_comes_out_whole_however_its_characters_are_split(text, before):
    transcriber = Transcriber(WORDS, WORDS.encode(before))
    assert "".join(map(transcriber.add, WORDS.encode(text))) == text


@given(st.lists(st.text("abc", max_size=3), max_size=8), st.text("abc", min_size=1, max_size=3))
def test_no_part_of_a_stop_string_is_ever_sent(chunks, stop):
    stopper, sent = Stopper([stop]), ""
    for index, chunk in enumerate(chunks):
        sent += "" if stopper.has_stopped else stopper.add(chunk, is_last=index == len(chunks) - 1)
    assert sent == "".join(chunks).partition(stop)[0]
