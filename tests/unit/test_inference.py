"""Generation, beside plain transformers."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from forgetd.completions.schemas import ChatCompletion, ChatMessage, Completion
from forgetd.errors import InvalidInputError
from forgetd_worker.inference import prompts
from forgetd_worker.inference.choosing import choose
from forgetd_worker.inference.generation import start
from forgetd_worker.inference.texts import Stopper, Transcriber
from forgetd_worker.weights.language_model import LanguageModel
from tests.support import oracle, tiny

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
    with pytest.raises(ValidationError, match="`tools` is not supported"):
        ChatCompletion(**chat, tools=[{"type": "function"}])


def test_a_control_token_in_a_message_stays_text():
    model = LanguageModel(*tiny.untrained("gpt2"))
    model.tokenizer.chat_template = (
        "{% for m in messages %}{{ m.role }}: {{ m.content }}{{ eos_token }}{% endfor %}"
    )
    ids, _ = prompts.of_chat(model, [ChatMessage(role="user", content=f"a{tiny.END}b")])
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
