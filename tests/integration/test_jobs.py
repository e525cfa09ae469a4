"""The queue's invariants: one job per model, fencing, capped attempts, atomic publishing."""

import errno
from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import update
from sqlalchemy.exc import IntegrityError

from forgetd.errors import LeaseLostError
from forgetd.fields import Failure
from forgetd.jobs.tables import Job
from forgetd.models.tables import Model
from forgetd.store.store import ModelStore
from forgetd.workflows import attempts
from forgetd.workflows import publish as publishing
from forgetd.workflows.sweep import sweep, tidy_store
from forgetd_worker import pipeline
from forgetd_worker.runtime.lease import holding
from forgetd_worker.runtime.runner import Runner
from forgetd_worker.weights import checkpoints
from tests.support import tiny
from tests.support.deployment import register, submit
from tests.support.servers import eventually
from tests.support.steering import backdate, folders, on_disk_and_s3, reconfigure


def job_of(http, location):
    return http.get(f"/v1/jobs/{http.get(location).json()['job_id']}").json()


def head(http):
    return http.get("/v1/models/bot").json()["head_version"]


def just_before_the_commit(monkeypatch, action):
    """Run `action` once, when an attempt's folder is complete but no transaction points at it yet."""
    publish = ModelStore.publish

    def publish_then_act(*arguments):
        monkeypatch.setattr(ModelStore, "publish", publish)
        version = publish(*arguments)
        action()
        return version

    monkeypatch.setattr(ModelStore, "publish", publish_then_act)


def test_racing_workers_get_one_job_for_each_model(http, runner, work, taught):
    for name in ("a", "b"):
        register(http, taught(), name=name, general_texts=["Tom sold a boat."])
    work()
    for name in "aaaabbbb":
        submit(http, tiny.sample(), model=name)
    with ThreadPoolExecutor(8) as pool:
        claims = [held for held in pool.map(runner.claim, map(str, range(8))) if held]
    claims += iter(lambda: runner.claim("late"), None)
    assert len(claims) == len({held.model_id for held in claims}) == 2


def test_the_database_itself_refuses_a_second_running_job(http, service, bot):
    submit(http, "One."), submit(http, "Two.")
    with pytest.raises(IntegrityError), service.database.write() as session:
        session.execute(update(Job).where(Job.status == "queued").values(status="running"))


def test_a_request_waits_for_its_model_to_be_prepared(http, runner, taught):
    register(http, taught())
    location = submit(http, tiny.sample(), dry_run=True)
    preparing = runner.claim("one")
    assert (preparing.kind, runner.claim("two")) == ("prepare", None)
    runner.run(preparing)
    assert runner.run_next("two")
    assert http.get(location).json()["outcome"] == "measured"


def test_a_live_lease_is_kept_and_an_expired_one_is_taken_over_and_fenced(http, service, runner, bot):
    location = submit(http, tiny.sample())
    first = runner.claim("one")
    sweep(service, "two")
    assert runner.claim("two") is None
    backdate(service, "lease_expires_at")
    sweep(service, "two")
    second = runner.claim("two")
    assert (second.job_id, second.attempt) == (first.job_id, 2)

    failure = Failure(code="stale", detail="")
    for write in (
        lambda session: attempts.renew(session, service, first, "stale", 0.5),
        lambda session: attempts.fail(session, service, first, failure),
        lambda session: attempts.give_up(session, service, first, failure),
    ):
        with pytest.raises(LeaseLostError), service.database.write() as session:
            write(session)
    runner.run(second)
    assert http.get(location).json()["outcome"] == "unlearned"


@on_disk_and_s3
def test_an_attempt_that_was_taken_over_cannot_publish(http, service, runner, bot, monkeypatch):
    location = submit(http, tiny.sample())

    def take_over():
        backdate(service, "lease_expires_at")
        with service.database.write() as session:
            attempts.recover_expired(session, service)
        assert Runner(service).run_next("two")

    monkeypatch.setattr("forgetd_worker.runtime.lease._renew", lambda *_: True)  # As if it were paused.
    just_before_the_commit(monkeypatch, take_over)
    runner.run_next("one")

    job = job_of(http, location)
    assert (job["status"], job["attempt"], head(http)) == ("completed", 2, 1)
    assert folders(service)[1:] == [f"{job['id']}-2"]


@on_disk_and_s3
def test_a_cancel_that_wins_the_race_with_publishing_changes_nothing(http, service, work, bot, monkeypatch):
    location = submit(http, tiny.sample())
    just_before_the_commit(monkeypatch, lambda: http.post(f"{location}/cancel").raise_for_status())
    work()
    assert (http.get(location).json()["status"], head(http), len(folders(service))) == ("cancelled", 0, 1)
    assert http.get(f"{location}/report").status_code == 409


def test_a_version_is_not_published_on_a_head_that_moved(http, service, runner, bot, monkeypatch):
    def move_head():
        with service.database.write() as session:
            session.execute(update(Model).values(head_version=7))

    location = submit(http, tiny.sample())
    just_before_the_commit(monkeypatch, move_head)
    runner.run_next("one")
    assert (http.get(location).json()["status"], head(http), len(folders(service))) == ("queued", 7, 1)


def test_the_version_and_the_report_commit_together_or_not_at_all(
    http, service, runner, work, bot, monkeypatch
):
    location = submit(http, tiny.sample())
    with monkeypatch.context() as patch:
        patch.setattr(publishing, "file_report", lambda *_: 1 / 0)
        runner.run_next("one")
    assert (http.get(location).json()["status"], head(http), len(folders(service))) == ("queued", 0, 1)
    backdate(service, "run_after")
    work()
    report = http.get(f"{location}/report").json()
    assert (report["outcome"], report["samples"][0]["before"]["s_ma"], head(http)) == ("unlearned", 1, 1)


def test_the_lease_thread_saves_progress_and_stops_cancelled_work(http, service, runner, bot):
    location = submit(http, tiny.sample())
    with holding(service, runner.claim("one")) as lease:
        lease.checkpoint("unlearning", 0.4)
        backdate(service, "lease_expires_at")
        eventually(lambda: http.get(location).json()["progress"] == 0.4)
        lease.checkpoint("verifying", 0.8)  # A renewal that saves this began after the backdating.
        eventually(lambda: http.get(location).json()["progress"] == 0.8)
        sweep(service, "two")
        assert http.get(location).json()["phase"] == "verifying"
        http.post(f"{location}/cancel")
        eventually(lambda: lease.lost_at)
        with pytest.raises(LeaseLostError):
            lease.checkpoint("unlearning", 0.5)


def test_a_job_that_keeps_killing_its_worker_fails_with_a_report(http, service, runner, bot):
    location = submit(http, tiny.sample())
    while runner.claim("doomed"):
        backdate(service, "lease_expires_at")
        sweep(service, "other")
    assert job_of(http, location)["attempt"] == 5
    report = http.get(f"{location}/report").json()
    assert (report["outcome"], report["error"]["code"]) == ("failed", "attempts_exhausted")
    assert report["attacks"]["regurgitation"] == "not tested"


def test_handing_a_job_back_costs_it_no_attempt(http, service, runner, work, bot):
    location = submit(http, tiny.sample(), dry_run=True)
    for _ in range(6):
        assert runner.claim("stopping")
        with service.database.write() as session:
            attempts.hand_back(session, "stopping")
    work()
    assert http.get(location).json()["outcome"] == "measured"


def test_a_job_fails_at_its_deadline(http, service, runner, bot):
    location = submit(http, tiny.sample())
    held = runner.claim("slow")
    backdate(service, "deadline_at")
    with holding(service, held) as lease:
        eventually(lambda: lease.lost_at)
    assert http.get(location).json()["error"]["code"] == "deadline_exceeded"


def test_a_full_disk_is_retried_later_from_the_untrained_weights(http, service, work, bot, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "ignored")

    location = submit(http, tiny.sample())
    with monkeypatch.context() as patch:
        patch.setattr(checkpoints, "replace_tensors", full)
        work()
    job = job_of(http, location)
    assert (job["status"], job["error"]["code"]) == ("queued", "storage_error")
    assert "No space left" in job["error"]["detail"]
    backdate(service, "run_after")
    work()
    assert http.get(f"{location}/report").json()["samples"][0]["before"]["s_ma"] == 1


def test_an_unexpected_errors_message_is_not_stored(http, runner, work, bot, monkeypatch):
    def leak(tasks, *_):
        raise RuntimeError(tasks[0].text.samples[0].text)

    monkeypatch.setattr(pipeline, "forget", leak)
    reconfigure(runner, max_attempts=1)
    location = submit(http, tiny.sample())
    work()
    answers = http.get(location).text + http.get(f"{location}/report").text
    assert "RuntimeError" in answers
    assert "Mira" not in answers


@on_disk_and_s3
def test_the_sweep_removes_only_the_folders_of_attempts_that_ended(http, service, runner, bot):
    (version,) = folders(service)
    submit(http, tiny.sample())
    first = runner.claim("one")
    backdate(service, "lease_expires_at")
    sweep(service, "two")
    runner.claim("two")
    kept = [f"{first.job_id}-2", "job_abc-1", "notes"]
    for name in (f"{first.job_id}-1", *kept):
        service.store.objects.write(f"{name}/piece", [b"weights"])
    tidy_store(service)
    assert folders(service) == sorted([version, *kept])
