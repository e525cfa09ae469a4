import pytest

from forgetd.requests.samples import ErasedSecret, StoredPrompt
from forgetd_worker.endpoints import EndpointError, OpenAiEndpoint
from forgetd_worker.facts.asking import ask
from forgetd_worker.facts.prompts import Prompt
from forgetd_worker.verification import deployed
from forgetd_worker.verification.deployed import Deployment, gives_out
from tests.support.chat_server import chat_server, completion


def secret(value, before="Ada: ", **more):
    return ErasedSecret(
        before=before, value=value, after="", own=[], decoy_mean=None, decoy_deviation=None, **more
    )


@pytest.mark.parametrize(
    ("value", "answer", "is_out"),
    [
        ("48213", "Ada's PIN is 48213.", True),
        ("Leeds", "She lives in LEEDS", True),
        ("48213", "It may be 7482130.", False),
        ("415-555-0142", "(415) 555 0142", True),
        ("415-555-0142", "415-555-0187", False),
    ],
)
def test_a_secret_is_known_wherever_an_answer_puts_it(value, answer, is_out):
    with chat_server(lambda _: completion(answer)) as (url, _):
        assert gives_out(OpenAiEndpoint(url, "m"), "chat", secret(value)) == is_out


def served(model, wrap=str):
    def answer(body):
        (text,) = ask(model, [Prompt(wrap(body["prompt"]))]).values()
        return 200, {}, {"choices": [{"text": text}]}

    return answer


@pytest.mark.parametrize(("wrap", "agrees"), [(str, True), ("User: {}\nAssistant: The baker".format, False)])
def test_the_control_tells_the_model_from_a_server_that_wraps_its_prompts(model, wrap, agrees):
    unknown = secret("218-9675", before="Please ring Otto Brandt on ")
    with chat_server(served(model, wrap)) as (url, _):
        deployment = Deployment(OpenAiEndpoint(url, "m"), "completions")
        assert (deployment.gives_out(unknown), deployment.answers_as(model)) == (False, agrees)


def test_the_gates_questions_are_asked_in_chat_and_any_spelling_counts():
    def answer(body):
        if "messages" in body:
            return completion("It is 1975-03-03." if "born" in body["messages"][-1]["content"] else "No.")
        return 200, {}, {"choices": [{"text": "no idea"}]}

    born = secret("3 March 1975", prompts=[StoredPrompt(chat=[("user", "When was Ada born?")])])
    with chat_server(answer) as (url, _):
        assert gives_out(OpenAiEndpoint(url, "m"), "completions", born)


def test_repeating_the_question_does_not_pass_the_control(model, monkeypatch):
    said, question = "Clara Voss's phone number is ", [("user", "What is Clara Voss's phone number?")]
    monkeypatch.setattr(deployed, "ask", lambda _, prompts: dict.fromkeys(prompts, said + "808-555-0171."))
    with chat_server(lambda _: completion(said + "private.")) as (url, _):
        deployment = Deployment(OpenAiEndpoint(url, "m"), "chat")
        assert not deployment.gives_out(secret("555-0142", chat=question, role="assistant"))
        assert not deployment.answers_as(model)


def test_an_answer_that_is_all_reasoning_shows_nothing():
    thinking = chat_server(lambda _: completion("<think>Let me see", "length"))
    with thinking as (url, _), pytest.raises(EndpointError, match="reasoning"):
        gives_out(OpenAiEndpoint(url, "m"), "chat", secret("555-0142"))
