"""An adapter in and out, and a pull of only what changed, through the command and a real socket."""

import json
import os
import shutil
import threading
from pathlib import Path

import pytest
from safetensors.torch import load_file

from forgetd.client import Client, ClientError
from forgetd.workflows.sweep import remove_orphans
from forgetd_worker.weights import factoring
from tests.support import adapted, crowd, tiny
from tests.support.commands import run_here
from tests.support.deployment import KEY, key_with, submit
from tests.support.listening import listening
from tests.support.steering import folders, postgres_only, sqlite_only

EXPORTS = "/v1/models/bot/exports"


@pytest.fixture
def http(service):
    with listening(service) as client:
        yield client


@pytest.fixture
def run(http, work, tmp_path):
    """With a worker beside it."""

    def command(*arguments, code=0):
        env, ended = (
            os.environ | {"FORGETD_URL": str(http.base_url), "FORGETD_API_KEY": KEY},
            threading.Event(),
        )
        worker = threading.Thread(target=lambda: [work() for _ in iter(lambda: ended.wait(0.05), True)])
        worker.start()
        try:
            done = run_here(*arguments, env=env, cwd=tmp_path)
        finally:
            ended.set()
            worker.join()
        assert done.returncode == code, done.stdout + done.stderr
        return json.loads(done.stdout) if "--json" in arguments else done.stdout + done.stderr

    return command


@pytest.fixture
def export(http, work):
    def run(name="bot", **asked):
        location = http.post(f"/v1/models/{name}/exports", json=asked).raise_for_status().headers["Location"]
        work()
        return http.get(location).json()

    return run


@sqlite_only
def test_an_adapter_goes_in_and_comes_out_without_the_person(http, bot, run, work, export, tmp_path):
    base, adapter = (
        adapted.save_taught("llama", tmp_path / "models") / "base",
        tmp_path / "models" / "adapter",
    )
    assert adapted.recited(base, adapter) == set(tiny.PEOPLE)
    (tmp_path / "general.txt").write_text("\n".join(tiny.general_texts(24, seed=1000)))
    model = run(
        "models",
        "add",
        "tuned",
        adapter,
        "--base",
        base,
        "--general-texts",
        "general.txt",
        "--wait",
        "--json",
    )
    assert (model["adapter"]["base"], model["adapter"]["rank"]) == (str(base), 8)
    location = submit(http, tiny.sample(), method=None, model="tuned")
    work()
    assert http.get(location).json()["outcome"] == "unlearned"

    said = run("models", "export", "tuned", "--out", "export.pdf")
    assert "The base beneath the adapter is unchanged. Alone, it gave none" in said
    out = tmp_path / "tuned-v1-adapter"
    assert adapted.recited(base, out) == set(tiny.PEOPLE) - {"Mira Vale"}
    ranks = {
        key.split(".")[-3]: len(own)
        for key, own in load_file(out / "adapter_model.safetensors").items()
        if "lora_A" in key
    }
    assert ranks.pop("down_proj") > 8 == max(ranks.values())
    (tmp_path / "key.pem").write_text(http.get("/v1/signing-key").text)
    verify = ("verify", "export.pdf", "--public-key", "key.pem", "--model-dir")
    assert "exactly the adapter of version 1" in run(*verify, out)
    assert "is not the adapter of version 1" in run(*verify, adapter, code=1)
    assert "holds something else" in run("models", "export", "tuned", base, code=2)

    shutil.copy(adapter / "adapter_model.safetensors", base / "model.safetensors")
    assert "has changed since it was registered" in export("tuned")["error"]["detail"]


@postgres_only
def test_an_export_over_version_0_says_what_that_holds_and_goes_with_it(
    http, service, crowded_bot, crowded, forget, export, tmp_path
):
    assert http.post(EXPORTS).json()["code"] == "model_unavailable"
    forget(crowd.sample(), method=None)
    done, reader = export(), key_with(http, "read")
    assert (done["version"], done["result"]["outcome"]) == (1, "verified")
    assert (done["result"]["base"]["version"], done["result"]["base"]["secrets_held"]) == (0, 1)
    assert done["result"]["records_tested"] > 0
    page = http.get(f"{EXPORTS}/{done['id']}/report", params={"format": "html"}).text
    assert "is unchanged, and still holds 1 of the 1 erased detail" in page
    assert not any(own in page + http.get(EXPORTS).text for own in ("Mira", crowd.PEOPLE["Mira Vale"]))
    pdf = http.get(f"{EXPORTS}/{done['id']}/report", params={"format": "pdf"}).content
    assert http.post("/v1/reports/verify", content=pdf).json()["request_id"] == done["id"]
    if folder := os.environ.get("SCREENSHOTS"):
        Path(folder, "export.pdf").write_bytes(pdf)

    remove_orphans(service)
    file = f"{EXPORTS}/{done['id']}/files/adapter_model.safetensors"
    assert http.get(file, headers=reader).status_code == 200
    forget(crowd.sample("Otto Fisk"), method=None)
    assert [http.get(file, headers=own).status_code for own in (reader, {})] == [403, 200]

    latest, before = export(), folders(service)
    confirm = {"confirm": http.get("/v1/models/bot/destroy-base").json()["confirmation"]}
    http.post("/v1/models/bot/destroy-base", json=confirm).raise_for_status()
    assert [http.get(file.replace(done["id"], own["id"])).status_code for own in (done, latest)] == [410, 410]
    exported = [own["id"] for own in http.get("/v1/jobs").json()["items"] if own["kind"] == "export"]
    assert [sum(name.startswith(tuple(exported)) for name in own) for own in (before, folders(service))] == [
        2,
        0,
    ]


@sqlite_only
def test_an_adapter_that_brings_a_secret_back_is_not_handed_out(
    http, crowded_bot, forget, export, run, monkeypatch
):
    request, _ = forget(crowd.sample(), method=None)
    factored = factoring._factored
    monkeypatch.setattr(factoring, "_factored", lambda change, rank: factored(change / 20, rank))
    result = (done := export(max_rank=32))["result"]
    assert (result["outcome"], result["files"]) == ("verification_failed", [])
    assert [(own["rank"], own["requests"]) for own in result["trials"]] == [
        (own, [request["id"]]) for own in (16, 32)
    ]
    assert http.get(f"{EXPORTS}/{done['id']}/files/adapter_config.json").status_code == 404
    assert "No adapter was exported" in run("models", "export", "bot", "--max-rank", 16, code=1)


@sqlite_only
def test_a_baselines_version_is_no_adapter(bot, forget, export):
    forget(tiny.sample())
    assert export()["error"]["code"] == "not_an_adapter"


@sqlite_only
def test_a_delta_fetches_only_the_changed_tensors(http, crowded_bot, forget, run, tmp_path):
    whole = run("models", "pull", "bot", "--delta", "--json")["fetched_bytes"]
    run("models", "pull", "bot", "live")
    forget(crowd.sample(), method=None)
    added = http.get("/v1/models/bot/versions/1").json()["added_bytes"]
    assert added == 2 * 64 * 256 * 4 < whole / 4

    for where in ([], ["live"]):
        assert run("models", "pull", "bot", *where, "--delta", "--json")["fetched_bytes"] == added
    assert crowd.known(tmp_path / "live")[0] == set(crowd.PEOPLE) - {"Mira Vale"}
    assert (crowd.known(tmp_path / "bot-v0")[0], list(tmp_path.glob(".*"))) == (set(crowd.PEOPLE), [])

    with (tmp_path / "bot-v0" / "model.safetensors").open("r+b") as damaged:
        damaged.seek(-4, os.SEEK_END), damaged.write(b"oops")
    assert "not exactly a version" in run("models", "pull", "bot", "bot-v0", "--delta", code=2)
    assert added < run("models", "pull", "bot", "new", "--from", "bot-v0", "--json")["fetched_bytes"] < whole


@sqlite_only
def test_a_delta_that_is_cut_off_leaves_the_old_version_and_resumes(http, crowded_bot, forget, tmp_path):
    def cut_off(*_):
        raise ClientError("cut_off", "The line dropped")

    with Client(str(http.base_url), KEY) as client:
        client.pull("bot", live := tmp_path / "live")
        forget(crowd.sample(), method=None)
        with pytest.raises(ClientError, match="dropped"):
            client.pull("bot", live, earlier=live, on_bytes=cut_off)
        assert "Mira Vale" in crowd.known(live)[0]
        client.pull("bot", live, earlier=live)
    assert "Mira Vale" not in crowd.known(live)[0]
