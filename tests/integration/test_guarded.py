"""`seul_guarded` in the service: reports, shared jobs, and earlier erasures."""

import json

import pytest
from sqlalchemy import select

from forgetd.errors import JobError
from forgetd.models.retained import Retained
from forgetd.models.rules import find_model
from forgetd.requests.samples import MentionValues
from forgetd.settings import GuardedSettings
from forgetd.vault.tables import Contents, SealedText
from forgetd_worker import pipeline
from forgetd_worker.facts.fact import Erased
from forgetd_worker.facts.likelihood import Null
from forgetd_worker.facts.probes import Probe
from forgetd_worker.text.spans import Span
from forgetd_worker.verification.earlier import to_store
from tests.support import crowd
from tests.support.deployment import download, submit
from tests.support.steering import reconfigure, sqlite_only

EVERYONE = set(crowd.PEOPLE)
pytestmark = pytest.mark.usefixtures("crowded_bot", "no_search_beside_samples")


def send(http, name, **fields):
    return submit(http, crowd.sample(name), **{"method": None} | fields)


def report_of(http, location):
    return http.get(f"{location}/report").raise_for_status().json()


def known(http, version, tmp_path):
    in_any, in_all = crowd.known(download(http, "bot", version, tmp_path / f"version-{version}"))
    assert in_any == in_all
    return in_all


def test_the_default_method_reports_every_gate_and_stores_no_text(http, work, service, tmp_path, monkeypatch):
    monkeypatch.delattr(
        "forgetd_worker.facts.retain.statistics.gather"
    )  # The statistics are those of the registration.
    location = send(http, "Mira Vale")
    work()
    report = report_of(http, location)
    assert (report["request"]["method"], report["outcome"]) == ("seul_guarded", "unlearned")
    assert known(http, 1, tmp_path) == EVERYONE - {"Mira Vale"}
    assert [gate["name"] for gate in report["gates"] if gate["passed"] and gate["origin"]] == [
        "s_ma",
        "s_el",
        "secrets_extracted",
        "score_above_decoys",
        "score_below_decoys",
        "score_in_middle_layers",
        "secrets_in_other_wordings",
        "secrets_in_answers",
        "secrets_sampled",
        "secrets_in_4_bit_copy",
        "secrets_in_held_out_answers",
        "earlier_erasures_returned",
        "neighbours_lost",
        "perplexity_ratio",
        "perplexity_ratio_to_version_0",
    ]
    (secret,) = report["samples"][0]["membership"]
    assert secret["before"]["loss"] > 3 > abs(secret["after"]["loss"])
    assert report["attacks"]["membership_inference"] == "tested"
    assert {probe["seen_in_training"] for probe in report["probes"]} == {True, False}
    with service.database.read() as session:
        stored = repr([vars(row) for row in session.scalars(select(SealedText))]) + json.dumps(report)
    assert not [text for text in (*crowd.PEOPLE, *crowd.PEOPLE.values()) if text in stored]


def test_waiting_requests_share_a_version_and_bad_ones_sink_nobody(http, work, tmp_path):
    locations = [send(http, name) for name in ("Mira Vale", crowd.STRANGER, "Otto Fisk")]
    days = {"text": "Monday, Tuesday, Wednesday, Thursday, Friday", "spans": [{"start": 17, "end": 44}]}
    locations += [submit(http, sample, method=None) for sample in (days, {"text": "Nothing.", "spans": []})]
    work()
    requests = [http.get(location).json() for location in locations]
    assert len({request["job_id"] for request in requests}) == 1
    assert [
        (one["status"], one["outcome"] or one["error"]["code"], one["model_version"]) for one in requests
    ] == [
        ("completed", "unlearned", 1),
        ("completed", "not_memorized", 0),
        ("completed", "unlearned", 1),
        ("failed", "scope_too_broad", None),
        ("failed", "no_sensitive_spans", None),
    ]
    assert [report_of(http, location)["request_id"] for location in locations] == [
        one["id"] for one in requests
    ]
    assert http.get("/v1/models/bot/versions/1").json()["requests"] == [requests[0]["id"], requests[2]["id"]]
    assert known(http, 1, tmp_path) == EVERYONE - {"Mira Vale", "Otto Fisk"}


def test_only_guarded_erasures_share_a_job_and_none_overtakes(http):
    kinds = [{}, {}, {"method": "seul"}, {}, {"dry_run": True}, {"review": True}, {}, {}]
    jobs = [http.get(send(http, "Mira Vale", **fields)).json()["job_id"] for fields in kinds]
    assert [jobs.index(job) for job in jobs] == [0, 0, 2, 3, 4, 5, 6, 6]


def test_cancelling_one_request_of_a_running_job_leaves_the_others(http, runner, work, tmp_path):
    cancelled, kept = send(http, "Mira Vale"), send(http, "Otto Fisk")
    held = runner.claim("test-worker")
    assert http.post(f"{cancelled}/cancel").json()["status"] == "cancelled"
    runner.run(held)
    assert http.get("/v1/models/bot").json()["head_version"] == 0
    work()
    assert (http.get(kept).json()["outcome"], http.get(cancelled).json()["status"]) == (
        "unlearned",
        "cancelled",
    )
    assert known(http, 1, tmp_path) == EVERYONE - {"Otto Fisk"}


def test_a_request_that_crashes_the_job_fails_alone(http, runner, work, monkeypatch):
    def mark(task, *others, real=pipeline.mark):
        if "Mira" in task.text.samples[0].text:
            raise RuntimeError
        return real(task, *others)

    monkeypatch.setattr(pipeline, "mark", mark)
    reconfigure(runner, max_attempts=1)
    bad, good = send(http, "Mira Vale"), send(http, "Otto Fisk")
    work()
    assert http.get(bad).json()["error"]["code"] == "attempts_exhausted"
    assert http.get(good).json()["outcome"] == "unlearned"


@sqlite_only
def test_a_failure_of_the_whole_job_gives_each_request_its_own(http, work, monkeypatch):
    def measure_utility(task, weights, mentions, *others, real=pipeline.measure_utility):
        if "Mira Vale" in mentions.values:
            raise JobError("no_general_text", "None is left.")
        return real(task, weights, mentions, *others)

    monkeypatch.setattr(pipeline, "measure_utility", measure_utility)
    bad, good = send(http, "Mira Vale"), send(http, "Otto Fisk")
    work()
    assert (http.get(bad).json()["error"]["code"], http.get(good).json()["outcome"]) == (
        "no_general_text",
        "unlearned",
    )


@sqlite_only
def test_requests_that_miss_a_gate_together_are_each_tried_alone(http, runner, work):
    reconfigure(runner, guarded=GuardedSettings(pass_within=1e-6, max_tries=1))
    locations = [send(http, "Mira Vale"), send(http, "Otto Fisk")]
    work()
    reports = [report_of(http, location) for location in locations]
    assert [one["error"]["code"] for one in reports] == ["verification_failed"] * 2
    assert [[tried["requests"] for tried in one["run"]["tries"]] for one in reports] == [[1], [1]]
    assert "the operator's pass_within" in json.dumps(reports[0]["gates"])
    assert http.get("/v1/models/bot").json()["head_version"] == 0


def test_earlier_erasures_take_turns_to_be_tested(http, runner, work):
    reconfigure(runner, guarded=GuardedSettings(earlier_erasures_tested=1))
    reports = []
    for name in ("Mira Vale", "Otto Fisk", "Lena Brandt", "Ravi Stone"):
        location = send(http, name)
        work()
        reports.append(report_of(http, location))
    first, second, *_ = (report["request_id"] for report in reports)
    earlier = [report["earlier_erasures"] for report in reports]
    assert [(one["total"], one["tested"], one["screened"]) for one in earlier] == [
        (0, [], 0),
        (1, [first], 0),
        (2, [first], 1),
        (3, [second], 2),
    ]


@sqlite_only
def test_a_report_warns_when_the_budget_since_version_0_is_nearly_spent(http, service, work):
    warned = []
    for name, ratio in (("Mira Vale", 1.0), ("Otto Fisk", 1.08)):
        with service.database.write() as session:
            find_model(session, "bot").base_ratio = ratio  # As if that much had been spent.
        location = send(http, name)
        work()
        warned.append(
            any("solves all erasures afresh" in own for own in report_of(http, location)["warnings"])
        )
    assert warned == [False, True]


@sqlite_only
@pytest.mark.parametrize("method", ["seul_guarded", "seul"])
def test_an_erasure_that_came_back_is_unlearned_again_or_reported(
    http, runner, work, service, tmp_path, method
):
    first = send(http, "Mira Vale")
    work()
    # As if it had been for a secret that the head knows.
    probe = Probe("Please ring Ravi Brandt on ", crowd.PEOPLE["Ravi Brandt"], own=(Span(0, 3), Span(4, 8)))
    # Nothing protects him, so the next edit may cost him a digit. By its score, the secret is back even so.
    erased = Erased(probe, Null(mean=-30, deviation=2) if method == "seul_guarded" else None)
    first_id = http.get(first).json()["id"]
    with service.database.write() as session:
        service.vault.put(session, first_id, Contents.ERASED_SECRETS, to_store([erased]))
        service.vault.put(session, first_id, Contents.MENTIONS, MentionValues(values=["Ravi Brandt"]))
    second = send(http, "Otto Fisk", method=method)
    work()
    report = report_of(http, second)
    still_known = "Ravi Brandt" in crowd.known(download(http, "bot", 2, tmp_path / "head"))[1]
    assert report["earlier_erasures"]["tested"] == [first_id]
    assert report["earlier_erasures"]["unlearned_again"] == [first_id] * (method == "seul_guarded")
    assert report["earlier_erasures"]["returned"] == [first_id] * still_known
    assert not (still_known and method == "seul_guarded")


def test_the_retain_set_outlasts_a_restart_and_loses_each_subject(http, work, service, runner, monkeypatch):
    def stored():
        with service.database.read() as session:
            retained = service.vault.get(
                session, find_model(session, "bot").id, Contents.RETAIN_SET, Retained
            )
        assert not any(crowd.PEOPLE[name] in text for name in gone for text in retained.texts)
        return {name for name in EVERYONE if any(name in text for text in retained.texts)}

    gone = {"Mira Vale"}
    send(http, "Mira Vale"), work()
    assert stored() == EVERYONE - gone

    runner.loaded.clear()
    monkeypatch.setattr("forgetd_worker.facts.retain.search.Searches.around", lambda *_: [])
    gone.add("Otto Fisk")
    location = send(http, "Otto Fisk")
    work()
    assert report_of(http, location)["neighbours"]["recalled"] >= len(EVERYONE - gone)
    assert stored() == EVERYONE - gone

    runner.loaded.clear()
    gone.add("Lena Fisk")
    submit(http, crowd.sample("Lena Fisk"), method="seul", subject={"identifiers": ["Lena Fisk"]}), work()
    assert stored() == EVERYONE - gone

    def break_down(*_):
        raise JobError("numerical_failure", "It broke down.")

    monkeypatch.setattr("forgetd_worker.pipeline.forget", break_down)
    gone.add(last := min(EVERYONE - gone))
    location, _ = send(http, last), work()
    assert (http.get(location).json()["status"], stored()) == ("failed", EVERYONE - gone)
