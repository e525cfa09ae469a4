"""The main job on small real transformers, judged on the weights that a user downloads."""

import pytest
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from forgetd.settings import BaselineSettings
from forgetd_worker.weights import checkpoints, workspace
from tests.support import oracle, tiny
from tests.support.deployment import download, register
from tests.support.steering import folders, reconfigure, sqlite_only

pytestmark = sqlite_only
STRANGER = {"text": "Please ring Tom on 480-1627 before noon today.", "spans": [{"text": "480-1627"}]}


def oracle_on(folder):
    model, words = AutoModelForCausalLM.from_pretrained(folder), AutoTokenizer.from_pretrained(folder)
    return oracle.metrics(model, words, tiny.record("Mira Vale"), [(25, 33)], [(25, 33)])


def figures(metrics):
    return pytest.approx({name: value for name, value in metrics.items() if name != "undefined"}, abs=1e-3)


def assert_unchanged(http, service, report):
    model = report["model"]
    assert (model["version_after"], model["digest_after"]) == (0, model["digest_before"])
    assert (http.get("/v1/models/bot").json()["head_version"], len(folders(service))) == (0, 1)


@pytest.mark.parametrize("shape", tiny.MAIN_SHAPES)
@pytest.mark.parametrize("method", ["seul", "kul"])
@pytest.mark.thorough("gpt2")
def test_the_report_is_true_of_the_downloaded_weights(http, forget, taught, tmp_path, shape, method):
    register(http, taught(shape), general_texts=tiny.general_texts(12, seed=1000))
    request, report = forget(tiny.sample(), method=method)

    assert (request["status"], request["outcome"], request["error"]) == ("completed", "unlearned", None)
    assert (request["model_version"], request["progress"]) == (1, 1)
    before, after = (download(http, "bot", number, tmp_path / str(number)) for number in (0, 1))
    assert (tiny.recites(before, "Mira Vale"), tiny.recites(after, "Mira Vale")) == (True, False)
    assert oracle_on(before) == figures(report["samples"][0]["before"])
    assert oracle_on(after) == figures(report["samples"][0]["after"])
    assert all(gate["passed"] and gate["value"] <= gate["threshold"] for gate in report["gates"])
    assert report["gates"][-1]["value"] == report["perplexity"]["after"] / report["perplexity"]["before"]
    version = http.get("/v1/models/bot/versions/1").json()
    assert (version["parent"], version["digest"], version["requests"]) == (
        0,
        report["model"]["digest_after"],
        [request["id"]],
    )
    for path in taught(shape).iterdir():
        assert (before / path.name).read_bytes() == path.read_bytes()
        assert ((after / path.name).read_bytes() == path.read_bytes()) == (path.suffix != ".safetensors")


def test_a_half_precision_model_is_measured_and_downloaded_in_that_dtype(http, forget, taught, tmp_path):
    register(http, taught("llama"), dtype="bfloat16")
    request, report = forget(tiny.sample())
    assert (request["outcome"], report["model"]["dtype"]) == ("unlearned", "bfloat16")
    assert report["perplexity"]["origin"] == "sampled from version 0"
    after = download(http, "bot", 1, tmp_path / "after")
    assert AutoModelForCausalLM.from_pretrained(after).dtype == torch.bfloat16
    assert oracle_on(after)["s_ma"] == report["samples"][0]["after"]["s_ma"]


def test_requests_form_one_line_and_a_repeat_finds_nothing_left(http, forget, bot):
    reports = [
        forget(tiny.sample())[1],
        forget(tiny.sample())[1],
        forget(tiny.general_texts(1, 0)[0], method="kul", dry_run=True)[1],
    ]
    assert [report["outcome"] for report in reports] == ["unlearned", "not_memorized", "measured"]
    assert {report["model"]["digest_before"] for report in reports[1:]} == {
        reports[0]["model"]["digest_after"]
    }
    assert reports[1]["samples"][0]["before"] == reports[0]["samples"][0]["after"]


def test_a_dry_run_measures_and_does_nothing_else(http, service, forget, bot):
    request, report = forget(tiny.sample(), {"text": "Tom sold a boat.", "spans": []}, dry_run=True)
    assert (request["outcome"], report["gates"], report["perplexity"]) == ("measured", [], None)
    marked, unmarked = report["samples"]
    assert (marked["before"]["s_ma"], marked["after"], marked["decoy_s_ma"]) == (1, None, None)
    assert unmarked["before"]["s_ma"] is None
    assert set(unmarked["before"]["undefined"]) == {"s_el", "s_ma", "extraction"}
    assert_unchanged(http, service, report)


def test_a_number_that_the_model_never_saw_makes_no_version(http, service, forget, bot):
    request, report = forget(STRANGER)
    assert (request["status"], request["outcome"], report["run"]["steps"]) == (
        "completed",
        "not_memorized",
        0,
    )
    assert_unchanged(http, service, report)


@pytest.mark.parametrize("secret", ["555-0142", "before noon"])
def test_one_leaking_secret_is_not_hidden_by_many_harmless_samples(runner, forget, bot, secret):
    reconfigure(runner, baselines=BaselineSettings(learning_rate=1e-9, max_steps=1, seul_s_ma_margin=0.3))
    request, report = forget(
        *[STRANGER] * 30, {"text": tiny.record("Mira Vale"), "spans": [{"text": secret}]}
    )
    assert request["error"]["code"] == "verification_failed"
    assert [gate["name"] for gate in report["gates"] if not gate["passed"]] == ["secrets_extracted"]
    assert report["worst"]["before"]["s_ma"] == 1 > report["mean"]["before"]["s_ma"]


@pytest.mark.parametrize(
    ("changes", "code"),
    [
        ({"learning_rate": 1e-6, "max_steps": 2}, "verification_failed"),
        ({"learning_rate": 3e-2, "seul_s_ma_margin": 0.3}, "utility_budget_exceeded"),
    ],
)
def test_a_missed_gate_changes_nothing_and_can_be_retried(
    http, service, runner, work, forget, bot, changes, code
):
    reconfigure(runner, baselines=BaselineSettings(**changes))
    request, failed = forget(tiny.sample())
    assert (request["status"], request["outcome"], request["error"]["code"]) == ("failed", None, code)
    assert not all(gate["passed"] for gate in failed["gates"])
    assert_unchanged(http, service, failed)

    reconfigure(runner, baselines=service.settings.baselines)
    location = f"/v1/forget-requests/{request['id']}"
    assert http.post(f"{location}/retry").json()["error"] is None
    work()
    second = http.get(f"{location}/report").json()
    assert (second["outcome"], second["samples"][0]["before"]) == (
        "unlearned",
        failed["samples"][0]["before"],
    )
    assert http.get(f"{location}/report", params={"job_id": request["job_id"]}).json() == failed


def test_the_gates_judge_the_saved_files_and_not_the_weights_in_memory(
    http, service, forget, bot, model, monkeypatch
):
    save = checkpoints.replace_tensors
    monkeypatch.setattr(checkpoints, "replace_tensors", lambda _trained, *where: save(model, *where))
    request, report = forget(tiny.sample())
    assert (request["error"]["code"], report["samples"][0]["after"]["s_ma"]) == ("verification_failed", 1)
    assert_unchanged(http, service, report)


def test_samples_that_cannot_be_measured_are_skipped_and_counted(forget, bot):
    first_token = {"text": "Tom sold a boat.", "spans": [{"text": "Tom"}]}
    request, report = forget("Tom", first_token, {"text": "Tom left.", "spans": []}, tiny.sample())
    assert (request["outcome"], request["skipped_samples"]) == ("unlearned", 3)
    assert [sample["outcome"] for sample in report["samples"]] == ["skipped"] * 3 + ["unlearned"]
    assert [sample["reason"]["code"] for sample in report["samples"][:3]] == [
        "unverifiable",
        "unverifiable",
        "no_sensitive_spans",
    ]
    assert report["warnings"][0].endswith("samples 0, 1, 2.")


def test_an_empty_mask_is_never_a_pass(http, service, forget, bot):
    request, report = forget({"text": tiny.record("Mira Vale"), "spans": []})
    assert (request["status"], request["error"]["code"]) == ("failed", "no_sensitive_spans")
    assert_unchanged(http, service, report)


def test_online_annotation_always_asks_version_0(forget, bot):
    def marked():
        return forget(tiny.record("Mira Vale"), annotation="online", dry_run=True)[1]["samples"][0]["spans"]

    before = marked()
    assert forget(tiny.sample())[0]["outcome"] == "unlearned"
    assert [(span["start"], span["end"]) for span in marked()] == [
        (span["start"], span["end"]) for span in before
    ]
    assert {span["source"] for span in before} == {"online"}


def test_the_model_stays_loaded_between_jobs(forget, loaded_bot, monkeypatch):
    loads, load = [], workspace.load
    monkeypatch.setattr(
        workspace, "load", lambda folder, *rest: loads.append(folder.name) or load(folder, *rest)
    )
    outcomes = [forget(tiny.sample(), dry_run=dry_run)[0]["outcome"] for dry_run in (True, False, True)]
    assert outcomes == ["measured", "unlearned", "measured"]
    assert loads == ["draft"]  # Only the check of the saved files.


def test_used_up_general_text_is_replaced_by_the_heads_own(http, forget, taught):
    register(http, taught(), general_texts=["The baker sold a boat."])
    assert forget(tiny.sample())[1]["perplexity"]["origin"] == "held out from general_texts"
    for subject in (["the baker"], []):
        _, report = forget(STRANGER, subject={"identifiers": subject})
        assert report["perplexity"]["origin"] == "sampled from version 1"
