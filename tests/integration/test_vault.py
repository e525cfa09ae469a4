"""Data keys, rotating the master key, and deleting samples."""

import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import pytest
from pydantic import SecretStr
from sqlalchemy import select, update

from forgetd.errors import SetupError, UnavailableError
from forgetd.requests.samples import RequestText
from forgetd.requests.tables import ForgetRequest
from forgetd.vault import master
from forgetd.vault.master import rotate_master_key
from forgetd.vault.tables import Contents, SealedText, label_of
from forgetd.workflows.amend import delete_expired
from forgetd.workflows.startup import open_service
from tests.support import crowd, tiny
from tests.support.deployment import register, submit
from tests.support.steering import LONG_AGO, sqlite_only


def id_of(location):
    return location.rpartition("/")[2]


def row_of(service, location):
    with service.database.read() as session:
        return session.get(SealedText, (id_of(location), Contents.SAMPLES))


def text_of(service, location):
    with service.database.read() as session:
        return service.vault.get(session, id_of(location), Contents.SAMPLES, RequestText).samples[0].text


@pytest.fixture
def stored(http):
    register(http, "somebody/some-model")
    return submit(http, "A text.")


def test_each_request_has_a_key_of_its_own(http, service, stored):
    rows = [row_of(service, one) for one in (stored, submit(http, "A text."))]
    keys = {
        service.vault.master.unwrap(one.wrapped_key, label_of(one.owner_id, one.contents)) for one in rows
    }
    assert (len(keys), None in keys) == (2, False)


def test_the_master_key_is_rotated_under_load_and_the_old_one_opens_nothing(http, service, settings, stored):
    old, signer = settings.master_key_path.read_text().strip(), http.get("/v1/signing-key").text
    with open_service(settings) as command, ThreadPoolExecutor(4) as pool:
        sent = pool.map(lambda number: submit(http, f"Text {number}."), range(60))
        for _ in range(3):
            assert rotate_master_key(command.database, settings).damaged == 0
    with open_service(settings) as restarted:
        assert [text_of(restarted, one) for one in sent] == [f"Text {number}." for number in range(60)]
    assert (text_of(service, stored), http.get("/v1/signing-key").text) == ("A text.", signer)
    with_the_old = settings.model_copy(update={"master_key": SecretStr(old)})
    with pytest.raises(SetupError, match="another master key"), open_service(with_the_old):
        pass


@pytest.mark.parametrize("step", [(master, "update"), (Path, "replace")], ids=["uncommitted", "committed"])
def test_a_rotation_that_is_cut_short_loses_nothing(service, settings, stored, monkeypatch, step):
    with monkeypatch.context() as patch:
        patch.setattr(*step, lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            rotate_master_key(service.database, settings)
    for _ in range(2):
        with open_service(settings) as restarted:
            assert text_of(restarted, stored) == "A text."
            rotate_master_key(restarted.database, settings)
    assert not settings.new_master_key_path.exists()


def test_a_process_that_lacks_the_new_key_stores_nothing_and_takes_no_job(
    http, service, settings, runner, stored
):
    keys = {"master_key": settings.master_key_path.read_text().strip(), "new_master_key": "n" * 32}
    told = settings.model_copy(update={name: SecretStr(key) for name, key in keys.items()})
    rotate_master_key(service.database, told)
    refused = http.post("/v1/forget-requests", json={"model": "bot", "samples": ["A text."]})
    assert (refused.status_code, refused.json()["code"]) == (503, "master_key_changed")
    with pytest.raises(UnavailableError):
        runner.claim("worker")
    assert {job["attempt"] for job in http.get("/v1/jobs").json()["items"]} == {0}
    with open_service(told) as restarted:
        assert text_of(restarted, stored) == "A text."


@sqlite_only
def test_deleting_samples_takes_their_key_out_of_the_files(http, service, settings, stored, tmp_path):
    def is_on_disk():  # From a copy: closing a file would drop this process's SQLite locks.
        subprocess.run(["cp", "-r", settings.data_dir, tmp_path / "copy"], check=True)
        files = b"".join(path.read_bytes() for path in (tmp_path / "copy").glob("forgetd.sqlite3*"))
        shutil.rmtree(tmp_path / "copy")
        return key in files

    key = row_of(service, stored).wrapped_key
    http.post(f"{stored}/cancel")
    assert is_on_disk()
    http.delete(f"{stored}/samples").raise_for_status()
    assert not is_on_disk()


def test_an_idempotency_key_whose_samples_are_gone_accepts_nothing(http, stored):
    def send(text):
        body = {"model": "bot", "samples": [text]}
        return http.post("/v1/forget-requests", json=body, headers={"Idempotency-Key": "DSR-2"})

    first = send("One person.").headers["Location"]
    http.post(f"{first}/cancel"), http.delete(f"{first}/samples")
    refused = send("Another person.")
    assert (refused.status_code, id_of(first) in refused.json()["detail"]) == (409, True)


def test_retention_deletes_only_what_ended_long_ago_and_later_reports_say_so(http, service, work, crowded):
    register(http, crowded(), general_texts=tiny.general_texts(24, seed=1000))
    old = submit(http, crowd.sample("Mira Vale"), method=None)
    recent = submit(http, crowd.sample("Otto Fisk"), dry_run=True)
    work()
    waiting = submit(http, crowd.sample("Ravi Stone"), method=None)
    with service.database.write() as session:
        session.execute(update(ForgetRequest).values(created_at=LONG_AGO))
        session.execute(update(ForgetRequest).filter_by(id=id_of(old)).values(finished_at=LONG_AGO))
    delete_expired(service)
    assert row_of(service, old)  # Without a retention period, nothing is deleted.

    delete_expired(
        replace(service, settings=service.settings.model_copy(update={"sample_retention_days": 1}))
    )
    with service.database.read() as session:
        owners = set(session.scalars(select(SealedText.owner_id)))
    assert [id_of(one) in owners for one in (old, recent, waiting)] == [False, True, True]
    assert (
        http.get(f"{old}/events").json()["items"][0].items()
        >= {"type": "samples_deleted", "actor": None}.items()
    )
    work()
    for form in ("json", "html"):
        later = http.get(f"{waiting}/report", params={"format": form}).text
        assert "can no longer be tested, as their samples were deleted: 1." in later
