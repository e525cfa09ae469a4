"""From a leaking completion to a verified report, with the command and the client."""

import json
from functools import partial

import pytest

from forgetd.client import Client, WaitTimeoutError
from tests.support import tiny
from tests.support.chat_server import chat_server
from tests.support.commands import run_here
from tests.support.deployment import KEY
from tests.support.servers import eventually

PROMPT = "Please ring Mira Vale on"


@pytest.mark.thorough
def test_the_commands_find_the_service_and_exit_with_the_outcome(deploy, taught):
    with deploy(admin_key=None) as stack:
        here, seen = partial(run_here, env=stack.environment, cwd=stack.folder), set()

        def run(*arguments, code=0):
            """The first command to end with each code is a process of its own."""
            done = (here if code in seen else stack.run)(*arguments, "--json")
            seen.add(code)
            assert (done.returncode, "Traceback" in done.stderr) == (code, False), done.stderr
            return json.loads(done.stdout)

        server = stack.serve(inference=True)
        assert run("models", "add", "bot", taught(), "--wait")["status"] == "ready"
        assert "555-0142" in run("models", "complete", "bot", PROMPT)["text"]
        assert run("doctor")["ok"]
        (stack.folder / "mira.jsonl").write_text(json.dumps(tiny.sample()))
        assert run("forget", "mira.jsonl", "--model", "nobody", code=2)["error"]["code"] == "unknown_model"
        held = run("forget", "mira.jsonl", "--model=bot", "--review", "--wait", code=3)["id"]
        assert run("approve", held, "--wait")["outcome"] == "unlearned"
        assert "555-0142" not in run("models", "complete", "bot", PROMPT)["text"]
        assert "The model was changed" in here("report", held).stdout

        run("report", held, "--out", "report.pdf"), run("models", "pull", "bot")
        assert not tiny.recites(stack.folder / "bot-v1", "Mira Vale")
        (stack.folder / "key.pem").write_text(here("signing-key").stdout)
        assert run("models", "rollback", "bot", 0, code=2)["undone"] == [held]
        assert run("models", "serving", "bot").items() >= {"version": 1, "catching_up": False}.items()
        assert run("models", "serve-head", "bot", code=2)["error"]["code"] == "wrong_state"
        assert (
            run("models", "audit", "bot", "--version=0", "-o", "audit.pdf", code=1)["result"]["outcome"]
            == "leaking"
        )
        assert run("verify", "audit.pdf", "--public-key", "key.pem")["valid"]
        assert run("models", "destroy-base", "bot", code=2)["versions"] == [0]
        stack.environment["FORGETD_API_KEY"] = run("keys", "create", "auditor", "--scope", "read")["key"]
        assert [one["id"] for one in run("status")["items"]] == [held]
        assert run("models", "pull", "bot", "--version", 0, code=2)["error"]["code"] == "missing_scope"

        stack.environment["FORGETD_URL"] = str(stack.http.base_url)
        server.terminate(), server.wait()
        assert run("verify", "report.pdf", "--public-key", "key.pem", "--model-dir", "bot-v1")["valid"]
        (stack.folder / "bot-v1/config.json").write_text("{}")
        run("verify", "report.pdf", "--public-key", "key.pem", "--model-dir", "bot-v1", code=1)
        run("status", code=4), run("doctor", code=1)


def test_the_client_waits_and_a_webhook_outlives_a_killed_service(deploy, taught):
    answers = iter([503])
    receiver = chat_server(lambda _: (next(answers, 200), {}, ""))
    with (
        deploy(webhook_networks="127.0.0.1") as stack,
        receiver as (url, calls),
        Client(str(stack.http.base_url), KEY) as client,
    ):
        server = stack.serve()
        hook = stack.http.post("/v1/webhooks", json={"url": url}).json()
        client.add_model("bot", taught())
        request = client.forget("bot", tiny.sample(), regulation="gdpr")
        with pytest.raises(WaitTimeoutError):
            client.wait(request, timeout=0)
        seen = []
        assert (
            client.wait(request, on_progress=seen.append).outcome
            == client.report(request).outcome
            == "unlearned"
        )
        assert (seen[0].status, seen[-1].progress) == ("queued", 1)
        assert [event.type for event in client.events(request)] == ["received", "started", "completed"]

        eventually(
            lambda: stack.http.get(f"/v1/webhooks/{hook['id']}/deliveries").json()["items"][0]["attempts"]
        )
        server.kill(), server.wait(), stack.serve()
        eventually(lambda: len(calls) == 2)
        assert calls[0]["raw"] == calls[1]["raw"]
