"""The client's retries, discovery and downloads, against scripted answers."""

import hashlib
import subprocess
import sys

import httpx
import pytest

from forgetd.cli.output import plain
from forgetd.client import ApiError, Client, ClientError, UnreachableError
from forgetd.client.discovery import find_service


@pytest.fixture(autouse=True)
def pauses(monkeypatch):
    monkeypatch.setattr("forgetd.client.connection.time.sleep", (taken := []).append)
    return taken


def scripted(*answers):
    calls, script = [], iter(answers)

    def answer(call):
        calls.append(call)
        if isinstance(next_one := next(script), Exception):
            raise next_one
        return next_one

    return Client("http://127.0.0.1:1", "k", retries=2, transport=httpx.MockTransport(answer)), calls


def test_it_loads_no_torch():
    check = "import sys, forgetd.cli.main; sys.exit(bool({'torch', 'fastapi'} & set(sys.modules)))"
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
