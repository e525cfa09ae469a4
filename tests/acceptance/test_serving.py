"""The hosted model, through the official `openai` client and lm-evaluation-harness."""

import threading
from concurrent.futures import ThreadPoolExecutor

import httpx
import openai
import pytest
import torch

from tests.support import tiny
from tests.support.deployment import KEY, child_running, register, submit, tiny_deployment, wait
from tests.support.servers import free_port

PROMPT = "Please ring Mira Vale on"
# The client marks `completions.create` as deprecated, but it is the call for a base model.
pytestmark = pytest.mark.filterwarnings("ignore:deprecated:DeprecationWarning")


@pytest.fixture(scope="module")
def stack(tmp_path_factory, model_root, taught):
    port = free_port()
    own = {"url": f"http://127.0.0.1:{port}/openai/v1", "model": "bot", "api_key": KEY}
    settings = {f"deployments__stale__{name}": value for name, value in own.items()}
    with tiny_deployment(tmp_path_factory.mktemp("serving"), model_root, port=port, **settings) as made:
        made.server = made.serve(inference=True)
        register(made.http, taught())
        yield made


@pytest.fixture
def client(stack):
    with openai.OpenAI(base_url=f"{stack.http.base_url}/openai/v1", api_key=KEY, max_retries=0) as made:
        yield made


def test_completions_and_chat_whole_and_streamed(client, stack):
    asked = {
        "model": "bot",
        "prompt": [PROMPT, "Please ring Otto Brandt on"],
        "temperature": 0,
        "stop": " before",
    }
    whole = client.completions.create(**asked, logprobs=2)  # It waits for the model to be prepared.
    assert stack.http.post("/openai/v1/completions", json=asked).headers["Forgetd-Model-Version"] == "0"
    assert stack.http.get("/readyz").json()["inference"] == 1
    assert [(one.text, one.finish_reason) for one in whole.choices] == [
        (" 555-0142", "stop"),
        (" 731-8896", "stop"),
    ]
    *chunks, last = client.completions.create(**asked, stream=True, stream_options={"include_usage": True})
    assert "".join(one.choices[0].text for one in chunks if one.choices[0].index == 1) == " 731-8896"
    assert (last.usage, last.choices) == (whole.usage, [])
    assert client.models.retrieve("bot") in client.models.list().data

    chat = {
        "model": "bot",
        "messages": [{"role": "user", "content": PROMPT}],
        "seed": 3,
        "max_tokens": 8,
        "n": 2,
    }
    reply = client.chat.completions.create(**chat, logprobs=True, top_logprobs=3)
    with client.chat.completions.stream(**chat) as stream:
        streamed = stream.until_done().current_completion_snapshot
    assert [one.message.content for one in streamed.choices] == [one.message.content for one in reply.choices]
    assert [len(one.top_logprobs) for one in reply.choices[0].logprobs.content] == [3] * 8
    assert "Mira" not in stack.log.read_text()


@pytest.mark.parametrize(
    ("fields", "error", "code"),
    [
        ({"model": "nobody"}, openai.NotFoundError, "unknown_model"),
        ({"max_tokens": 10_000, "stream": True}, openai.BadRequestError, "context_length_exceeded"),
        ({"prompt": ["Mira", None]}, openai.BadRequestError, "invalid_input"),
        ({"logit_bias": {"Mira": 1}}, openai.BadRequestError, "invalid_input"),
        ({"extra_headers": {"Authorization": "Bearer no"}}, openai.AuthenticationError, "unauthorized"),
    ],
)
def test_errors_are_those_that_the_client_expects(client, fields, error, code):
    with pytest.raises(error) as caught:
        client.completions.create(**{"model": "bot", "prompt": PROMPT} | fields)
    assert (caught.value.code, "Mira" in caught.value.response.text) == (code, False)


def test_the_evaluation_harness_gets_the_scores_of_transformers(stack, taught, model, monkeypatch):
    from lm_eval.api.instance import Instance
    from lm_eval.models.openai_completions import LocalCompletionsAPI

    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    url = f"{stack.http.base_url}/openai/v1/completions"
    harness = LocalCompletionsAPI(
        url, "huggingface", model="bot", tokenizer=str(taught()), batch_size=2, max_length=tiny.CONTEXT
    )
    endings = [" 555-0142", " 731-8896", " 日本"]
    scores = harness.loglikelihood([Instance("loglikelihood", {}, (PROMPT, one), 0) for one in endings])
    for ending, (score, is_greedy) in zip(endings, scores, strict=True):
        ids, start = model.tokenizer.encode(PROMPT + ending), len(model.tokenizer.encode(PROMPT))
        with torch.no_grad():
            expected = (
                model.module(torch.tensor([ids]))
                .logits[0]
                .log_softmax(-1)[range(start - 1, len(ids) - 1), ids[start:]]
            )
        assert (score, is_greedy) == (pytest.approx(expected.sum().item(), abs=1e-3), ending == endings[0])
    options = {"until": [" before"], "max_gen_toks": 16}
    assert harness.generate_until([Instance("generate_until", {}, (PROMPT, options), 0)]) == [" 555-0142"]


def test_no_call_fails_during_a_swap_and_none_is_old_after_it(client, stack, taught):
    register(stack.http, taught(), name="swapped")
    completed, stop = threading.Event(), threading.Event()

    def ask(stream=False):
        answer = client.completions.create(model="swapped", prompt=PROMPT, temperature=0, stream=stream)
        chunks = list(answer) if stream else [answer]
        (version,) = {one.system_fingerprint.partition("-")[0] for one in chunks}
        return version, "555-0142" in "".join(one.choices[0].text for one in chunks)

    def keep_asking(stream):
        seen = set()
        while not stop.wait(0.05):
            seen.add((completed.is_set(), *ask(stream)))
        return seen

    assert ask() == ("v0", True)
    with ThreadPoolExecutor() as pool:
        askers = [pool.submit(keep_asking, stream) for stream in (True, False)]
        try:
            request = wait(stack.http, submit(stack.http, tiny.sample(), model="swapped", method=None))
            completed.set()
            assert (request["outcome"], {ask() for _ in range(5)}) == ("unlearned", {("v1", False)})
        finally:
            stop.set()
    for asker in askers:
        assert (False, "v0", True) in asker.result()
        assert asker.result() <= {(False, "v0", True), (False, "v1", False), (True, "v1", False)}

    # `bot` still has the old weights, as a server that nobody restarted would.
    checked = stack.run("models", "check", "swapped", "stale")
    assert (checked.returncode, request["id"] in checked.stdout, "555-0142" in checked.stdout) == (
        1,
        True,
        False,
    )


def test_callers_who_hang_up_free_their_places_and_a_dead_process_is_replaced(client, stack):
    asked = {"model": "bot", "prompt": PROMPT, "max_tokens": 300, "n": 128}
    for _ in range(5):  # Each would take minutes, and there are eight places.
        with client.completions.create(**asked, stream=True) as stream:
            next(iter(stream))
        with pytest.raises(openai.APITimeoutError):
            client.completions.create(**asked, timeout=0.3)
    assert client.completions.create(model="bot", prompt=PROMPT, timeout=20).choices

    inference = child_running(stack.server, "inference")
    (port,) = {one.laddr.port for one in inference.net_connections() if one.status == "LISTEN"}
    assert (
        httpx.post(f"http://127.0.0.1:{port}/openai/v1/completions", json=asked, trust_env=False).status_code
        == 403
    )
    inference.kill()
    assert (
        client.completions.create(model="bot", prompt=PROMPT, temperature=0)
        .choices[0]
        .text.startswith(" 555-0142")
    )
