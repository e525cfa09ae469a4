"""A secret goes down every path, failures too. Then it is looked for wherever the service leaves traces."""

import base64
import json
import socket
import subprocess
import threading
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest
import redis

from tests.faults.canary import CANARY, RAW
from tests.integration.test_reports import pages_of
from tests.support import crowd, tiny
from tests.support.chat_server import chat_server
from tests.support.deployment import kill_tree, register, submit, wait
from tests.support.servers import eventually, program

SECRETS = (CANARY, "Mira Vale", crowd.PEOPLE["Mira Vale"])
CONTROL = "DSR-control-4417"  # An `external_id` is stored as it is, so the search must find this.
REQUESTS = "/v1/forget-requests"
SAMPLE = {"text": f"{crowd.sample()['text']} {CANARY}", "spans": crowd.sample()["spans"]}


def holds(content, text):
    plain = text.encode()
    forms = [plain, plain.lower(), plain.hex().encode(), text.encode("utf-16-le")]
    forms += [base64.b64encode(bytes(shift) + plain)[4:-4] for shift in range(3)]
    return any(form in content for form in forms if len(form) >= 8)  # Shorter ones occur by chance.


def contents(paths):
    found = []
    for path in paths:
        with suppress(OSError):
            found += [path.read_bytes()] if path.is_file() else []
    return b"\n".join(found)


def open_files(stack):
    """Also those that have no name, as a spooled upload would."""
    return contents(path for one in stack.processes() for path in Path(f"/proc/{one.pid}/fd").glob("*"))


@contextmanager
def overhearing(server):
    """Every command that Redis is sent."""
    heard = []
    if not server:
        yield heard
        return
    with redis.Redis.from_url(server.url, socket_timeout=None) as client, client.monitor() as monitor:

        def listen():
            while "enough" not in (command := monitor.next_command()["command"]):
                heard.append(command)

        (thread := threading.Thread(target=listen, daemon=True)).start()
        yield heard
        client.echo("enough")
        thread.join()


def send_bad_calls(stack):
    http, body = stack.http, {"model": "bot", "samples": [SAMPLE]}
    as_json = {"Content-Type": "application/json"}
    answers = [
        http.post(REQUESTS, json=body | {CANARY: CANARY}),
        http.post(REQUESTS, json=body | {"model": CANARY}),
        http.post(REQUESTS, json=body | {"method": CANARY, "received_at": CANARY, "dry_run": CANARY}),
        http.post(REQUESTS, json=body | {"samples": [{"text": "A text.", "spans": [{"text": CANARY}]}]}),
        http.post(REQUESTS, json=body | {"samples": [f"{CANARY}\0"]}),
        http.post(REQUESTS, content=json.dumps(body)[:-9], headers=as_json),
        http.post(REQUESTS, content=CANARY.encode() + b"\xff", headers=as_json),
        http.post(REQUESTS, content=CANARY * 2_500_000, headers=as_json),
        http.post(REQUESTS, json=body, headers={"Authorization": f"Bearer {CANARY}"}),
        http.post(f"{REQUESTS}/import?model=bot&format=csv", content=f'{CANARY},b\n"{CANARY},2'),
        http.post(f"{REQUESTS}/import?model=bot&format=xlsx", content=f"PK\3\4{CANARY}"),
        http.post(f"{REQUESTS}/import?model=bot&encoding={CANARY}&{CANARY}=1", content=CANARY),
        http.put("/v1/models/bot/tasks/quiz", content=f"{CANARY},b\n1,2"),
        http.post("/v1/reports/verify", content=json.dumps({"payload": CANARY})),
        http.post("/openai/v1/completions", json={"model": "bot", "prompt": CANARY * 400}),
        http.get(f"{REQUESTS}/{CANARY}", headers={"X-Request-ID": CANARY, "User-Agent": CANARY}),
        http.get(f"{REQUESTS}?cursor={CANARY}&status={CANARY}"),
        http.get(f"/v1/models/bot/versions/0/files/{CANARY}"),
        http.get(f"/{CANARY}"),
    ]
    assert [one.request.url.path for one in answers if not one.is_client_error] == []
    with socket.create_connection(("127.0.0.1", stack.deployment.port)) as raw:
        raw.sendall(f"{CANARY} {CANARY}\r\n{CANARY}\r\n\r\n".encode())
        assert raw.recv(100).startswith(b"HTTP/1.1 400")
    return "".join(f"{one.text} {one.headers}" for one in answers).encode()


def send_good_calls(stack):
    http, held_open = stack.http, []
    quiz = json.dumps([{"question": RAW, "choices": [CANARY, "no"], "answer": 0}])
    http.put("/v1/models/bot/tasks/quiz", content=quiz).raise_for_status()
    preview = http.post("/v1/annotations", json={"text": RAW, "subject": {"identifiers": [CANARY]}})
    assert wait(http, preview.headers["Location"])["status"] == "completed"

    reviewed = submit(http, RAW, review=True, dry_run=True)
    assert wait(http, reviewed)["status"] == "awaiting_review"
    edit = {"samples": [{"index": 0, "spans": [{"text": CANARY}]}]}
    assert CANARY in http.put(f"{reviewed}/spans", json=edit).text
    http.post(f"{reviewed}/extend", json={"reason": RAW}).raise_for_status()
    http.post(f"{reviewed}/approve").raise_for_status()
    assert wait(http, reviewed)["outcome"] == "measured"  # Or the trap could catch this one.

    body = {"model": "bot", "samples": [SAMPLE], "subject": {"identifiers": [CANARY]}, "external_id": CONTROL}
    body["allow_public"] = True
    with stack.trap("written") as trap:
        erasure = http.post(REQUESTS, json=body, headers={"Idempotency-Key": CANARY}).headers["Location"]
        runner = trap.caught()
        held_open.append(open_files(stack))
        large = "text\n" + f"{RAW} {'and so on ' * 200}\n" * 1000
        imported = http.post(f"{REQUESTS}/import?model=bot&format=csv", content=large).headers["Location"]
        http.post(f"{imported}/cancel").raise_for_status()
        runner.kill()  # It leaves whatever it has written.
    assert (ended := wait(http, erasure))["outcome"] == "unlearned", ended["error"]

    eventually(lambda: http.get("/readyz").json()["inference"])
    for stream in (False, True):
        asked = {"model": "bot", "prompt": RAW, "stop": CANARY, "user": CANARY, "stream": stream}
        http.post("/openai/v1/completions", json=asked).raise_for_status()
    return b"".join(held_open)


def send_calls_that_fail(stack):
    http, other = stack.http, crowd.sample("Otto Fisk")
    other["text"] += f" {CANARY}"
    assert wait(http, submit(http, {"text": RAW, "spans": []}))["error"]["code"] == "no_sensitive_spans"
    with stack.trap("unlearning", poison=True):
        poisoned = wait(http, submit(http, other, method=None, allow_public=True))
    assert (poisoned["error"] or {}).get("code") == "numerical_failure", poisoned
    with stack.trap("measuring", raising=CANARY):  # as a library's error may quote its input
        assert wait(http, submit(http, SAMPLE, dry_run=True))["outcome"] == "measured"
    with stack.trap("accepted", raising=CANARY):
        answer = http.post(REQUESTS, json={"model": "bot", "samples": [RAW], "dry_run": True})
    assert answer.status_code == 500
    return answer.content


def use_the_stored_text_again(http, source):
    check = http.post("/v1/models/bot/deployment-checks", json={"deployment": "prod"}).headers["Location"]
    checked = wait(http, check)
    assert checked["result"]["verdict"] == "leaking"
    plan = http.get(rollback := "/v1/models/bot/versions/0/rollback").json()
    assert http.post(rollback, json={"confirm": plan["confirmation"]}).json()["undone"]
    successor = register(
        http, source, "next", succeeds="bot", general_texts=tiny.general_texts(24, seed=1000)
    )
    assert wait(http, successor)["status"] == "ready"
    assert http.get(REQUESTS, params={"model": "next"}).json()["items"]
    return json.dumps(checked).encode()


@pytest.mark.thorough("celery")
def test_the_secret_is_nowhere(stack, crowded, mode):
    with chat_server(lambda _: (204, {}, "")) as (receiver, announced):
        http, temporary, found = stack.http, Path(stack.deployment.environment["TMPDIR"]), {}
        with overhearing(stack.redis) as heard:
            stack.mend(workers=1)
            inference = stack.deployment.start("inference")
            hook = http.post("/v1/webhooks", json={"url": receiver}).raise_for_status().json()
            texts = {"general_texts": [*tiny.general_texts(24, seed=1000), RAW], "retain_texts": [RAW]}
            assert wait(http, register(http, crowded(), **texts))["status"] == "ready"
            found["open files"] = send_good_calls(stack)
            found["deployment check"] = use_the_stored_text_again(http, crowded())
            found["errors"] = send_bad_calls(stack) + send_calls_that_fail(stack)
            own = [one for one in http.get(REQUESTS).json()["items"] if one["model"] in ("bot", "next")]
            requests = [wait(http, f"{REQUESTS}/{one['id']}") for one in own]
            eventually(lambda: len(announced) >= len(requests))

        reports = [
            f"{REQUESTS}/{one['id']}/report?format=" for one in requests if one["status"] != "cancelled"
        ]
        found["reports"] = b"".join(
            http.get(at + form).raise_for_status().content
            for at in reports
            for form in ("json", "html", "dsse")
        )
        found["pdf"] = "".join(
            page for at in reports for page in pages_of(http.get(at + "pdf").content)
        ).encode()
        found["lists"] = b"".join(
            http.get(at).content for at in (REQUESTS, "/v1/jobs", "/v1/models/bot/versions")
        )
        found["metrics"] = http.get("/metrics").raise_for_status().content
        found["webhooks"] = repr(announced).encode()
        found["logs"] = stack.deployment.log.read_bytes()
        found["temporary files"] = contents(temporary.rglob("*"))
        found["data folder"] = contents(stack.data.rglob("*"))
        if stack.postgres:
            stack.postgres.run("CHECKPOINT")
            found["tables"] = contents((stack.postgres.folder / "base").rglob("*"))
            found["WAL"] = contents((stack.postgres.folder / "pg_wal").iterdir())
            url = stack.deployment.environment["FORGETD_DATABASE_URL"]  # Postgres compresses long values.
            found["dump"] = subprocess.check_output([program("pg_dump"), url])
            found["Redis"] = "".join(heard).encode()
            assert b"forgetd.wake" in found["Redis"]
        http.delete(f"/v1/webhooks/{hook['id']}").raise_for_status()
        kill_tree(inference)

    assert [(place, one) for place, content in found.items() for one in SECRETS if holds(content, one)] == []
    stored = {"tables", "WAL", "dump"} if mode == "celery" else {"data folder", "open files"}
    assert {place for place, content in found.items() if holds(content, CONTROL)} == {
        "reports",
        "pdf",
        "lists",
        "deployment check",
        *stored,
    }
    lines = [json.loads(line) for line in found["logs"].splitlines() if line.startswith(b"{")]
    assert {line["event"] for line in lines if line.get("error") == "ValueError"} == {
        "attempt failed",
        "call failed",
    }
    erasure = next(one["id"] for one in requests if one["external_id"])
    assert any(line.get("request_id") == erasure and line["x_request_id"] for line in lines)
    assert any(erasure in line.get("request_ids", ()) for line in lines)
