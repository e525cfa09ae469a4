import pytest

from forgetd.requests.samples import ErasedSecret
from forgetd_worker.endpoints import OpenAiEndpoint
from forgetd_worker.verification.deployed import gives_out
from tests.support.chat_server import chat_server, completion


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
    secret = ErasedSecret(
        before="Ada: ", value=value, after="", own=[], decoy_mean=None, decoy_deviation=None
    )
    with chat_server(lambda _: completion(answer)) as (url, _):
        assert gives_out(OpenAiEndpoint(url, "m"), "chat", secret) == is_out
