"""Model sources and download paths cannot leave their roots, by `..` or by a link."""

import json
import shutil

import pytest

from forgetd.client import ClientError
from forgetd.client.pulling import pull
from forgetd.models.schemas import VersionView
from tests.support.deployment import register
from tests.support.steering import folders, sqlite_only

pytestmark = sqlite_only
FILES = "/v1/models/bot/versions/0/files"
PRIVATE = "not for callers"


@pytest.fixture
def inside(taught, tmp_path):
    return shutil.copytree(taught(), tmp_path / "models" / "inside")


@pytest.fixture
def outside(taught, tmp_path):
    """A model that would load, in a folder whose path starts as the root's does."""
    return shutil.copytree(taught(), tmp_path / "models-private")


@pytest.fixture
def failure(http, service, work):
    """Why a registration failed. Nothing of it may have reached the store."""

    def run(location):
        work()
        model = http.get(location).json()
        assert (model["status"], folders(service)) == ("failed", [])
        return model["error"]["detail"]

    return run


def link(path, target):
    path.unlink(missing_ok=True)
    path.symlink_to(target)


def add_settings(path, settings):
    path.write_text(json.dumps((json.loads(path.read_text()) if path.exists() else {}) | settings))


def test_a_source_outside_the_roots_is_refused_however_it_is_spelt(http, inside, outside):
    link(inside.parent / "shortcut", outside)
    link(inside.parent / "up", "..")
    link(inside / "deep", outside / "config.json")
    for source in (
        outside,
        f"{inside}/../../{outside.name}",
        f"{inside}/missing/../../../{outside.name}",
        f"../{outside.name}",
        f"inside/../../{outside.name}",
        inside.parent / "shortcut",
        f"{inside.parent}/up/{outside.name}",
        f"{inside}/deep/..",
        f"file://{outside}",
    ):
        response = http.post("/v1/models", json={"name": "bot", "source": str(source)})
        assert (response.status_code, response.json()["code"]) == (422, "source_not_allowed"), source
    assert http.get("/v1/models").json()["items"] == []


def test_a_folder_that_becomes_a_link_after_it_was_accepted(http, failure, inside, outside):
    location = register(http, inside)
    shutil.rmtree(inside)
    link(inside, outside)
    assert "its folder leads outside" in failure(location)


@pytest.mark.parametrize("name", ["model.safetensors", "tokenizer.json", "vocab.txt"])
def test_a_file_that_is_a_link_out(http, failure, inside, outside, name):
    link(inside.parent / "between", outside / name)
    link(inside / name, "../between")
    assert f"{name} leads outside" in failure(register(http, inside))


def test_a_shard_that_is_a_link_out_or_is_listed_by_a_path(http, failure, inside, outside):
    (inside / "model.safetensors").unlink()
    link(inside / "shard.safetensors", weights := outside / "model.safetensors")
    for shard, reason in [
        ("shard.safetensors", "leads outside"),
        (str(weights), "in the same folder"),
        (f"../../{outside.name}/model.safetensors", "in the same folder"),
    ]:
        add_settings(inside / "model.safetensors.index.json", {"weight_map": {"a": shard}})
        assert reason in failure(register(http, inside))


@pytest.mark.parametrize(
    ("name", "key", "is_a_list"),
    [
        ("config.json", "transformers_weights", False),
        ("tokenizer_config.json", "fast_tokenizer_files", True),
        ("tokenizer_config.json", "init_inputs", True),
        ("tokenizer_config.json", "merges_file", False),
        ("tokenizer_config.json", "vocab", False),
        ("special_tokens_map.json", "tokenizer_file", False),
    ],
)
def test_a_setting_that_names_a_file_outside(http, failure, inside, outside, name, key, is_a_list):
    path = str(shutil.copy(outside / "tokenizer.json", outside / "tokenizer.1.0.json"))
    add_settings(inside / name, {key: [path] if is_a_list else path})
    assert "file of its own" in failure(register(http, inside))


def test_a_revision_is_never_a_path(http, failure):
    response = http.post("/v1/models", json={"name": "bot", "source": "some/model", "revision": "a/../../b"})
    assert response.status_code == 422 or "cannot hold `..`" in failure(response.headers["Location"])


def test_links_within_the_roots_and_stale_paths_do_no_harm(http, work, inside, outside, tmp_path):
    link(inside / "model.safetensors", (inside / "model.safetensors").rename(inside.parent / "blob"))
    link(inside.parent / "latest", inside)
    link(inside / "notes.txt", outside / "config.json")  # It is no part of a model.
    stale = {"tokenizer_file": str(outside / "config.json"), "vocab_file": str(tmp_path / "gone.json")}
    add_settings(inside / "tokenizer_config.json", stale)
    location = register(http, "latest")
    work()
    assert http.get(location).json()["status"] == "ready"
    assert http.get(f"{FILES}/model.safetensors").content == (inside.parent / "blob").read_bytes()
    assert http.get(f"{FILES}/notes.txt").status_code == 404


def test_only_a_listed_file_is_downloaded_and_never_through_a_link(http, service, settings, bot):
    (private := settings.data_dir / "private.txt").write_text(PRIVATE)
    for path in (
        "%2E%2E/%2E%2E/private.txt",
        "..%2F..%2Fprivate.txt",
        "..%5C..%5Cprivate.txt",
        "config.json%2F..%2F..%2F..%2Fprivate.txt",
        "statistics/projections.safetensors",
        str(private),
    ):
        response = http.get(f"{FILES}/{path}")
        assert (response.status_code, response.json()["code"]) == (404, "unknown_file"), path

    config = http.get(f"{FILES}/config.json").raise_for_status().content
    private.write_text(PRIVATE.ljust(len(config)))
    objects = (settings.data_dir / "models").glob("*/*")
    link(next(one for one in objects if one.is_file() and one.read_bytes() == config), private)
    response = http.get(f"{FILES}/config.json")
    assert (response.status_code, response.json()["code"]) == (404, "file_missing")


def test_the_console_serves_nothing_beside_its_own_files(http):
    assert http.get("/console/main.js").status_code == 200
    for path in ("%2E%2E/files.py", "..%2Ffiles.py", "pages/%2E%2E/%2E%2E/files.py", __file__):
        assert http.get(f"/console/{path}").status_code == 404


def test_a_pull_writes_nowhere_but_in_its_folder(http, bot, tmp_path):
    version = http.get("/v1/models/bot/versions/0").json()
    (parent := tmp_path / "pulled").mkdir()
    for path in ("../escaped", "..", "a/../../escaped", str(parent / "escaped")):
        listed = VersionView(**version | {"files": [version["files"][0] | {"path": path}]})
        with pytest.raises(ClientError, match="outside its folder"):
            pull(None, listed, parent / "bot", print)
    assert not list(parent.iterdir())
