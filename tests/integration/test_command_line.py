"""The commands that read files, limit keys and delete samples, against a real socket."""

import json
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from forgetd.client import ApiError, Client
from forgetd.models.rules import find_model
from forgetd.models.schemas import ModelTexts
from forgetd.vault.tables import Contents
from tests.support import tiny
from tests.support.commands import run_here
from tests.support.deployment import KEY, register, submit
from tests.support.listening import listening, stored, stored_texts
from tests.support.servers import eventually
from tests.support.steering import sqlite_only
from tests.support.workbooks import workbook

pytestmark = sqlite_only


@pytest.fixture
def http(service):
    with listening(service) as client:
        yield client


@pytest.fixture
def run(http, tmp_path):
    """What the command printed: parsed if it was given --json, or else both streams.

    It is a process of its own if it is given a standard input.
    """

    def command(*arguments, code=0, stdin=None):
        env = os.environ | {"FORGETD_URL": str(http.base_url), "FORGETD_API_KEY": KEY}
        if stdin is None:
            done = run_here(*arguments, env=env, cwd=tmp_path)
            out, err = done.stdout, done.stderr
        else:
            line = [sys.executable, "-m", "forgetd", *arguments]
            done = subprocess.run(line, env=env, cwd=tmp_path, input=stdin, capture_output=True, timeout=120)
            out, err = done.stdout.decode(), done.stderr.decode()
        assert (done.returncode, "Traceback" in err) == (code, False), err
        return json.loads(out) if "--json" in arguments else out + err

    return command


def test_forget_reads_a_workbook_or_standard_input_as_it_is_told(run, service, tmp_path):
    (tmp_path / "a.xlsx").write_bytes(workbook(May=[["body"], ["Otto"]], June=[["id", "Body"], [1, "Zoë"]]))
    options = ("--column=body", "--sheet=June", "--subject=Zoë", "--received-at=2026-01-31", "--dry-run")
    request = run("forget", "a.xlsx", "--model=bot", *options, "--json")
    assert (request["received_at"], request["dry_run"]) == ("2026-01-31T00:00:00Z", True)
    assert (
        stored_texts(service, request["id"]) == stored(service, request["id"]).subject_identifiers == ["Zoë"]
    )

    options = ("--format=text", "--split=paragraphs", "--encoding=cp1251")
    said = run("forget", "-", "--model=bot", *options, stdin="text\r\nИрина\r\n\r\nOtto".encode("cp1251"))
    assert "2 samples" in said
    assert stored_texts(service, said.partition(":")[0]) == ["text\nИрина", "Otto"]


def test_forget_keeps_a_whole_requests_fields_and_stops_waiting_when_told(run, http, tmp_path):
    (tmp_path / "a.json").write_text(json.dumps({"model": "bot", "samples": ["Ada"], "dry_run": True}))
    assert "still queued" in run("forget", "a.json", "--external-id=DSR-7", "--timeout=0.2", code=5)
    (request,) = http.get("/v1/forget-requests").json()["items"]
    assert (request["dry_run"], request["external_id"]) == (True, "DSR-7")


def test_a_bad_file_or_option_is_named_and_nothing_is_sent(run, http, tmp_path):
    (tmp_path / "bad.csv").write_text("id,text\n1,Otto\nMira,"), (tmp_path / "a.txt").write_text("Mira")
    for arguments, cause in (
        (("forget", "bad.csv", "--model=bot"), "Row 3 has other cells"),
        (("forget", "a.txt"), "--model"),
        (("forget", "absent.txt", "--model=bot"), "absent.txt: No such file"),
        (("forget", "a.txt", "--model=bot", "--received-at=01/02/2026"), "must look like 2026-01-31"),
        (
            ("models", "add", "m", "a/b", "--general-texts=a.txt", "--retain-texts=bad.csv"),
            "--retain-texts: Row 3",
        ),
    ):
        said = run(*arguments, code=2)
        assert (cause in said, "Mira" in said) == (True, False), said
    assert http.get("/v1/forget-requests").json()["items"] == []


def test_a_model_takes_more_texts_than_a_request(run, service, tmp_path):
    texts = [f"Zoë {number}" for number in range(12_000)]
    (tmp_path / "keep.csv").write_bytes("\r\n1;".join(["id;Body", *texts]).encode("cp1252"))
    run("models", "add", "new", "invented/never-fetched", "--retain-texts=keep.csv", "--column=body")
    with service.database.read() as session:
        kept = service.vault.get(session, find_model(session, "new").id, Contents.MODEL_TEXTS, ModelTexts)
    assert kept.retain == texts


def test_a_key_is_limited_to_models_and_a_rate_that_the_client_waits_for(run, http):
    run("models", "add", "other", "invented/never-fetched")
    made = run("keys", "create", "tool", "--scope=read,submit", "--model=bot", "--rate-limit=60", "--json")
    assert (made["models"], made["rate_limit"]) == (["bot"], 60)
    (row,) = (line.split() for line in run("keys", "list").splitlines() if "tool" in line)
    assert row[4:6] == ["bot", "60"]

    url, pauses = str(http.base_url), []
    with (
        Client(url, made["key"], retries=0) as hasty,
        Client(url, made["key"], on_busy=lambda _, s: pauses.append(s)) as patient,
    ):
        assert [model.name for model in hasty.models()] == ["bot"]
        with pytest.raises(ApiError) as caught:
            [hasty.whoami() for _ in range(1000)]
        assert (caught.value.code, caught.value.retry_after) == ("rate_limited", 1)
        started = time.monotonic()
        assert [patient.import_file("bot", b"Ada\nOtto").sample_count for _ in range(3)] == [2, 2, 2]
    assert time.monotonic() - started >= sum(pauses) >= 1
    assert len(http.get("/v1/forget-requests").json()["items"]) == 3


def test_samples_are_deleted_only_once_it_is_confirmed(run, http):
    request_id = (location := submit(http, "Ada Quill")).rpartition("/")[2]
    assert "needs the text" in run("delete-samples", request_id, "--yes", code=2)
    http.post(f"{location}/cancel").raise_for_status()
    assert "Add --yes" in run("delete-samples", request_id, code=2, stdin=b"")
    assert http.get(location).json()["samples_deleted_at"] is None
    assert "its samples were deleted on" in run("delete-samples", request_id, "--yes")
    assert http.get(location).json()["samples_deleted_at"] is not None


def test_the_client_previews_and_reviews_spans(http, work, taught):
    register(http, taught(), "real", general_texts=tiny.general_texts(12, seed=1000))
    with Client(str(http.base_url), KEY) as client, ThreadPoolExecutor() as pool:
        preview = pool.submit(client.annotate, "Write to ada@example.org.", annotation="patterns")
        request = client.forget("real", ["Write to ada@example.org."], annotation="patterns", review=True)
        eventually(lambda: (work(), preview.done())[1])
        assert [(span.start, span.end) for span in preview.result().spans] == [(9, 24)]
        assert client.spans(request).samples[0].spans[0].start == 9
        edit = {"samples": [{"index": 0, "spans": [{"text": "Write", "role": "secret"}]}]}
        assert client.edit_spans(request, edit).samples[0].spans[0].start == 0
        register(http, taught(), "next", succeeds="real")
        assert client.succession("next").succeeds == "real"


def test_facts_chats_and_a_system_prompt_are_sent(run, service, tmp_path):
    facts = ("--model=bot", "--subject=Mira Vale", "--fact=phone=555-0142", "--fact=password=a=b")
    texts = ["Mira Vale's phone is 555-0142.", "Mira Vale's password is a=b."]
    assert stored_texts(service, run("forget", *facts, "--json")["id"]) == texts
    chat = {"messages": [{"role": "user", "content": "I am Mira."}]}
    whole = {"samples": [chat], "facts": [{"attribute": "job", "value": "baker"}]}
    (tmp_path / "a.json").write_text(json.dumps(whole))
    both = run("forget", "a.json", *facts, "--json")
    assert stored_texts(service, both["id"]) == ["User: I am Mira.", "Mira Vale's job is baker.", *texts]
    assert "ATTRIBUTE=VALUE" in run("forget", *facts, "--fact=Mira", code=2)
    assert "Give a FILE" in run("forget", "--model=bot", code=2)

    add = ("models", "add", "new", "invented/never-fetched")
    assert "not `messages`" in run(*add, "--retain-texts=a.json", code=2)
    run(*add, "--system-prompt=Be brief.")
    with service.database.read() as session:
        kept = service.vault.get(session, find_model(session, "new").id, Contents.MODEL_TEXTS, ModelTexts)
    assert kept.system_prompt == "Be brief."


def test_forget_files_an_export_by_rows_and_names_what_it_left(run, http, tmp_path):
    (tmp_path / "crm.csv").write_text(
        "name,phone,ref,plan\nMira Vale,555-0142,T-1,gold\nOtto Brandt,,T-2,\n,,T-3,\n"
    )
    said = run("forget", "crm.csv", "--model=bot", "--per=row", "--received-at=2026-01-31", code=2)
    assert all(part in said for part in ("T-1", "2026-03-02", "Row 4 has no name", "Not used: column D"))
    assert "one --model" in run("forget", "crm.csv", "--per=row", "--model=bot", "--model=other", code=2)
    assert [own["scope"] for own in http.get("/v1/forget-requests").json()["items"]] == ["person", "samples"]


def test_a_name_is_enough_for_access_and_for_several_models(run, http, bot, work, taught, tmp_path):
    request = run("access", "Mira Vale", "--no-wait", "--json")
    work()
    assert "555-0142" in run("findings", request["id"])
    run("findings", request["id"], "--out=found.pdf", "--controller=Marlow Ltd")
    (tmp_path / "key.pem").write_text(http.get("/v1/signing-key").text)
    run("verify", "found.pdf", "--public-key=key.pem")
    assert "by name, 1 sample" in run("erase", request["id"])
    register(http, taught(), "other")
    for models in (("--model=other", "--model=bot"), ("--all-models",)):
        group = run("forget", "--person=Lena Fisk", *models, "--json")
        assert [(own["model"], own["scope"]) for own in group["requests"]] == [
            ("bot", "person"),
            ("other", "person"),
        ]
    assert f"{group['id']}: queued" in run("status", group["id"])
    assert "--person once" in run("forget", "--person=Ada", "--person=Lena", "--model=bot", code=2)


def test_search_sends_each_persons_hits_only_when_it_is_given_a_model(run, http, bot, service, tmp_path):
    chat = {"conversations": [{"from": "human", "value": "Mira Vale?"}, {"from": "gpt", "value": "555-0142"}]}
    lines = [json.dumps(own) + "\n" for own in ({"text": tiny.record("Lena Fisk")}, chat)]
    (tmp_path / "train.jsonl").write_text("".join(lines))
    wanted = ("search", "train.jsonl", "--person=Mira Vale", "--person=Nobody Known")
    assert "train.jsonl, line 2" in run(*wanted, "--out=clean")
    assert (tmp_path / "clean/train.jsonl").read_text() == lines[0]
    assert "No model" in run(*wanted, "--model=nothing", code=2)
    assert http.get("/v1/forget-requests").json()["items"] == []
    mira, nobody = run(*wanted, "--model=bot", "--external-id=T-1", "--json")["items"]
    assert stored_texts(service, mira["request"]) == ["User: Mira Vale?\nAssistant: 555-0142"]
    assert (stored(service, mira["request"]).subject_identifiers, nobody["request"]) == (["Mira Vale"], None)
