"""Versions as shared pieces, on a disk and in a bucket: sizes, downloads, pruning and damage."""

import hashlib

import pytest
from safetensors.torch import load_file
from sqlalchemy import select

from forgetd.errors import UnavailableError
from forgetd.models.tables import Version, snapshot
from forgetd.store.objects import Objects
from forgetd.workflows.sweep import tidy_store
from forgetd_worker.runtime.runner import Runner
from tests.support import crowd, tiny
from tests.support.deployment import download, register, submit
from tests.support.publishing import publish_change
from tests.support.steering import backdate, folders, on_disk_and_s3, sqlite_only

VERSIONS = "/v1/models/bot/versions"
WEIGHTS = f"{VERSIONS}/0/files/model.safetensors"
ERASED = ("Mira Vale", "Otto Fisk", "Ravi Stone")


def stored_bytes(service):
    return sum(sum(service.store.objects.sizes(folder).values()) for folder in folders(service))


def piece_of(service, path):
    with service.database.read() as session:
        files = snapshot(session.scalars(select(Version)).first()).files
    return next(file for file in files if file.path == path).pieces[-1]


@on_disk_and_s3
def test_an_erasure_stores_only_what_changed_and_pruning_frees_it(http, service, work, crowded, tmp_path):
    register(http, crowded(), general_texts=tiny.general_texts(24, seed=1000))
    work()
    base = stored_bytes(service)
    for name in ERASED:
        submit(http, crowd.sample(name), method=None)
        work()
    added = [version["added_bytes"] for version in http.get(VERSIONS).json()["items"][::-1]]
    assert added[1:] == [2 * 256 * 64 * 4] * 3  # Two projections in float32, and nothing else.
    assert stored_bytes(service) == base + sum(added[1:])

    pruned = http.post(f"{VERSIONS}/prune", json={"keep": 1}).json()

    assert pruned == {"versions": [1, 2], "freed_bytes": added[1] + added[2]}
    assert stored_bytes(service) == base + added[3]
    assert crowd.known(download(http, "bot", 3, tmp_path / "head"))[0] == set(crowd.PEOPLE) - set(ERASED)
    assert crowd.known(download(http, "bot", 0, tmp_path / "base"))[1] == set(crowd.PEOPLE)
    gone = http.get(f"{VERSIONS}/1/files/config.json")
    assert (gone.status_code, gone.json()["code"]) == (410, "version_pruned")
    assert http.get(f"{VERSIONS}/1").json()["pruned_at"]
    assert http.post(f"{VERSIONS}/prune", json={"keep": 1}).json() == {"versions": [], "freed_bytes": 0}
    assert http.post(f"{VERSIONS}/prune", json={"keep": 0}).status_code == 422


@on_disk_and_s3
def test_pruning_keeps_what_a_later_version_shares_and_outlasts_an_outage(
    http, service, runner, bot, tmp_path, monkeypatch
):
    def publish_changing(name, value):
        publish_change(http, runner, lambda model: model.module.get_parameter(name).data.fill_(value))

    publish_changing("transformer.ln_f.bias", 1)
    publish_changing("transformer.wpe.weight", 2)
    publish_changing("transformer.wpe.weight", 3)
    before = stored_bytes(service)

    def fail(*_):
        raise UnavailableError("storage_error", "The model store cannot be used.")

    with monkeypatch.context() as patch:
        patch.setattr(Objects, "delete", fail)
        assert http.post(f"{VERSIONS}/prune", json={"keep": 1}).status_code == 503
    tidy_store(service)

    assert before - stored_bytes(service) == http.get(f"{VERSIONS}/2").json()["added_bytes"]
    head = load_file(download(http, "bot", 3, tmp_path / "head") / "model.safetensors")
    assert (head["transformer.ln_f.bias"].mean(), head["transformer.wpe.weight"].mean()) == (1, 3)


@on_disk_and_s3
def test_another_worker_downloads_only_what_changed(http, service, work, annotator, crowded, monkeypatch):
    register(http, crowded(), general_texts=tiny.general_texts(24, seed=1000))
    work()
    other = Runner(service)
    other.loaded.annotator = annotator
    monkeypatch.delattr(
        "forgetd_worker.facts.retain.statistics.gather"
    )  # The statistics come from the store too.
    submit(http, crowd.sample(), method=None)
    assert other.run_next("other")
    sizes, read = [], Objects.read
    monkeypatch.setattr(
        Objects, "read", lambda *given: (sizes.append(len(one)) or one for one in read(*given))
    )

    location = submit(http, crowd.sample(), dry_run=True)
    work()

    assert http.get(location).json().items() >= {"outcome": "measured", "model_version": 1}.items()
    assert sum(sizes) == http.get(f"{VERSIONS}/1").json()["added_bytes"]


@on_disk_and_s3
def test_ranges_cross_pieces(http, bot, taught):
    whole = (taught() / "model.safetensors").read_bytes()
    size, tag = len(whole), f'"{hashlib.sha256(whole).hexdigest()}"'
    parts = {
        "0-0": whole[:1],
        "5-300000": whole[5:300001],
        "-7": whole[-7:],
        f"9-{2 * size}": whole[9:],
        "77-": whole[77:],
    }
    for asked, content in parts.items():
        response = http.get(WEIGHTS, headers={"Range": f"bytes={asked}", "If-Range": tag})
        assert (response.status_code, response.content) == (206, content)
    assert response.headers["Content-Range"] == f"bytes 77-{size - 1}/{size}"
    for asked in (f"{size}-", "9-5", "-0"):
        assert http.get(WEIGHTS, headers={"Range": f"bytes={asked}"}).status_code == 416
    for headers in (
        {"Range": "bytes=1-2,5-6"},
        {"Range": "lines=1-2"},
        {"Range": "bytes=1-2", "If-Range": '"old"'},
    ):
        response = http.get(WEIGHTS, headers=headers)
        assert (response.status_code, response.content) == (200, whole)
    assert http.head(WEIGHTS).headers["Content-Length"] == str(size)


@on_disk_and_s3
@pytest.mark.parametrize("damage", ["changed", "missing"])
def test_a_damaged_store_is_never_measured_or_built_on(http, service, forget, loaded_bot, damage):
    piece = piece_of(service, "config.json")
    service.store.objects.delete([piece.key])
    if damage == "changed":
        service.store.objects.write(
            piece.key, [b"{}".ljust(piece.size if service.store.objects.is_local else 2)]
        )
    else:
        assert http.get(f"{VERSIONS}/0/files/config.json").json()["code"] == "file_missing"
    built_on, _ = forget(tiny.sample())  # by a worker that has a sound copy
    location = submit(http, tiny.sample(), dry_run=True)
    Runner(service).run_next("cold")
    for request in (built_on, http.get(location).json()):
        assert request["error"]["code"] == "model_corrupted"
        assert "config.json" in request["error"]["detail"]


@sqlite_only
def test_a_workers_damaged_copy_is_replaced_and_a_dead_workers_is_removed(
    service, runner, forget, loaded_bot
):
    scratch = service.settings.data_dir / "scratch"
    (copy,) = scratch.glob("*/*/model.safetensors")
    runner.loaded.clear()
    copy.write_bytes(bytes(copy.stat().st_size))
    (dead := scratch / "forgetd-worker-dead").mkdir()
    Runner(service)
    assert (dead.exists(), copy.exists()) == (False, True)
    assert forget(tiny.sample(), dry_run=True)[1]["samples"][0]["before"]["s_ma"] == 1


@pytest.mark.parametrize(("database_url", "store_url"), [("sqlite", "s3")], indirect=True)
def test_a_request_waits_while_the_bucket_refuses(http, service, runner, work, bot, monkeypatch):
    location, working = submit(http, tiny.sample()), service.store.objects._files
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "hunter2")
    service.store.objects._files = Objects(service.settings)._files
    assert http.get(WEIGHTS).json().items() >= {"status": 503, "code": "storage_error"}.items()
    work()
    job = http.get(f"/v1/jobs/{http.get(location).json()['job_id']}").json()
    assert (job["status"], job["error"]["code"]) == ("queued", "storage_error")
    assert "credentials" in job["error"]["detail"]
    service.store.objects._files = working
    backdate(service, "run_after")
    work()
    assert http.get(location).json()["outcome"] == "unlearned"
