"""The client's retries, discovery and downloads, against scripted answers."""

import hashlib
import json
import subprocess
import sys
import time
from datetime import date
from email.utils import formatdate

import httpx
import pytest

from forgetd.cli.shared import plain
from forgetd.client import ApiError, Client, ClientError, Reading, UnreachableError, WaitTimeoutError
from forgetd.client.connection import find_service


@pytest.fixture(autouse=True)
def pauses(monkeypatch):
    monkeypatch.setattr("time.sleep", (taken := []).append)
    return taken


def scripted(*answers, retries=2, **options):
    calls, script = [], iter(answers)

    def answer(call):
        calls.append(call)
        if isinstance(next_one := next(script), Exception):
            raise next_one
        return next_one

    transport = httpx.MockTransport(answer)
    return Client("http://127.0.0.1:1", "k", retries=retries, transport=transport, **options), calls


def busy(retry_after):
    problem = {"code": "rate_limited", "detail": "Too many calls"}
    return httpx.Response(429, json=problem, headers={"Retry-After": str(retry_after)})


def test_it_loads_no_library_of_the_service():
    check = "import sys, forgetd.cli.main; assert not {'torch', 'fastapi', 'sqlalchemy'} & set(sys.modules)"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0


def test_retries_share_one_key_and_honour_retry_after(pauses):
    refusal = httpx.Response(422, json={"code": "unknown_model", "detail": "No such model"})
    client, calls = scripted(
        httpx.ReadTimeout(""), httpx.Response(503, headers={"Retry-After": "7"}), refusal
    )
    with pytest.raises(ApiError) as caught:
        client.forget("bot", "One text.")
    assert (caught.value.status, caught.value.code, pauses[1]) == (422, "unknown_model", 7)
    assert (len(calls), len({call.headers["Idempotency-Key"] for call in calls})) == (3, 1)
    assert calls[0].content == b'{"model": "bot", "samples": ["One text."]}'


def test_a_chat_is_one_greedy_turn():
    client, calls = scripted(
        httpx.Response(200, json={"choices": [{"message": {"content": "In Eastwick."}}]})
    )
    assert client.chat("bot", "Where?") == "In Eastwick."
    body = json.loads(calls[0].content)
    assert (body["messages"], body["temperature"]) == ([{"role": "user", "content": "Where?"}], 0)


def test_a_429_is_waited_out_in_full_and_uses_up_no_retry(pauses):
    told, in_a_while = [], formatdate(time.time() + 20, usegmt=True)
    asked = (60, in_a_while, "soon", 0, 2)
    client, calls = scripted(
        *map(busy, asked), httpx.Response(200, text="pem"), on_busy=lambda *both: told.append(both)
    )
    assert client.connection.send("POST", "/v1/signing-keys").text == "pem"
    assert pauses == pytest.approx([60, 20, 1, 1, 2], abs=1.3)
    assert pauses[0] >= 60
    assert [(error.code, seconds) for error, seconds in told] == [("rate_limited", one) for one in pauses]
    assert len(calls) == 6


@pytest.mark.parametrize(
    ("seconds", "options", "tries"),
    [(3600, {}, 1), (60, {}, 3), (60, {"max_pause": 70}, 2), (1, {"retries": 0}, 1)],
)
def test_a_pause_that_is_too_long_is_left_to_the_caller(seconds, options, tries, pauses):
    client, calls = scripted(*[busy(seconds)] * 5, **options)
    with pytest.raises(ApiError) as caught:
        client.whoami()
    assert (caught.value.status, caught.value.retry_after) == (429, seconds)
    assert (len(calls), len(pauses)) == (tries, tries - 1)


def test_a_429_does_not_make_a_wait_outlast_its_timeout(pauses):
    with pytest.raises(WaitTimeoutError):
        scripted(busy(60))[0].wait("req_1", timeout=5)
    assert pauses == []


def test_only_a_files_texts_are_sent_and_never_in_the_url(tmp_path):
    (file := tmp_path / "a.csv").write_bytes("Salary;Body\r\n90000;Zoë Quill\r\n".encode("cp1252"))
    client, calls = scripted(httpx.Response(403))
    with pytest.raises(ApiError):
        client.import_file(
            "bot", file, Reading(column="body"), identifiers="Zoë", received_at=date(2026, 1, 31)
        )
    assert calls[0].url.query == b""
    assert json.loads(calls[0].content) == {
        "model": "bot",
        "samples": ["Zoë Quill"],
        "subject": {"identifiers": ["Zoë"]},
        "received_at": "2026-01-31",
    }
    with pytest.raises(TypeError, match="dryrun"):
        client.import_file("bot", b"Ada", dryrun=True)


def test_a_call_that_may_have_acted_is_not_repeated_and_an_id_stays_one_segment():
    client, calls = scripted(httpx.ConnectError(""), httpx.ReadTimeout(""), httpx.Response(200))
    with pytest.raises(UnreachableError):
        client.retry("../keys?x")
    assert [call.url.raw_path for call in calls] == [b"/v1/forget-requests/%2E%2E%2Fkeys%3Fx/retry"] * 2


def test_this_machines_key_goes_only_to_this_machines_service(monkeypatch, tmp_path):
    monkeypatch.setenv("FORGETD_DATA_DIR", str(tmp_path))
    with pytest.raises(UnreachableError):
        find_service(None, None)
    (tmp_path / "url").write_text("http://127.0.0.1:8123\n"), (tmp_path / "admin.key").write_text("secret\n")
    assert find_service(None, None) == ("http://127.0.0.1:8123", "secret")
    keys = [
        find_service(url, None)[1]
        for url in ("http://localhost:8123/", "http://127.0.0.1:9", "http://a.example:8123")
    ]
    assert keys == ["secret", None, None]


def version_with(path, content):
    sha256 = hashlib.sha256(content)
    body = dict.fromkeys(("parent", "restores", "utility", "pruned_at")) | {
        "created_at": "2026-01-01T00:00:00Z"
    }
    body |= {"model": "bot", "version": 1, "requests": [], "added_bytes": 0}
    files = [{"path": path, "size": len(content), "sha256": sha256.hexdigest()}]
    return httpx.Response(
        200, json=body | {"files": files, "digest": hashlib.sha256(sha256.digest()).hexdigest()}
    )


def test_a_download_resumes_and_a_wrong_one_leaves_nothing(tmp_path):
    def cut_short():
        yield b"abc"
        raise httpx.ReadError("")

    answers = [httpx.Response(206, content=cut_short()), httpx.Response(206, content=b"def")]
    client, calls = scripted(version_with("w.bin", b"abcdef"), *answers)
    client.pull("bot", tmp_path / "good", version=1)
    assert ((tmp_path / "good/w.bin").read_bytes(), calls[-1].headers["Range"]) == (b"abcdef", "bytes=3-")
    for folder, path, code in (
        ("bad", "w.bin", "digest_mismatch"),
        ("bad", "../w", "unexpected_answer"),
        ("good", "x", "folder_not_empty"),
    ):
        client, _ = scripted(version_with(path, b"abc"), httpx.Response(206, content=b"xyz"))
        with pytest.raises(ClientError) as caught:
            client.pull("bot", tmp_path / folder, version=1)
        assert (caught.value.code, [one.name for one in tmp_path.iterdir()]) == (code, ["good"])


def test_text_cannot_steer_the_terminal():
    assert plain("a\x1b[2J\nb\u202e") == "a\\x1b[2J\\nb\\u202e"
