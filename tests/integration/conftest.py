"""The API and the job runner in this process, on each of the two databases."""

import pytest
from fastapi.testclient import TestClient

from forgetd.api.app import create_app
from forgetd.settings import BaselineSettings, Settings
from forgetd.workflows.startup import open_service
from forgetd_worker.runtime.runner import Runner
from tests.support import tiny
from tests.support.deployment import KEY, register, submit

TINY_MODEL_SETTINGS = BaselineSettings(learning_rate=3e-4)


@pytest.fixture(params=["sqlite", "postgres"])
def database_url(request):
    return request.getfixturevalue("postgres").new_database() if request.param == "postgres" else None


@pytest.fixture
def store_url(request):
    return request.getfixturevalue("bucket") if getattr(request, "param", None) == "s3" else None


@pytest.fixture
def settings(tmp_path, database_url, store_url, model_root):
    return Settings(
        data_dir=tmp_path / "data",
        database_url=database_url,
        store_url=store_url,
        admin_key=KEY,
        model_roots=[model_root, tmp_path / "models"],
        device="cpu",
        baselines=TINY_MODEL_SETTINGS,
    )


@pytest.fixture
def service(settings):
    with open_service(settings) as opened:
        yield opened


@pytest.fixture
def http(service):
    with TestClient(create_app(service), headers={"Authorization": f"Bearer {KEY}"}) as client:
        yield client


@pytest.fixture
def runner(service, annotator):
    made = Runner(service)
    made.loaded.annotator = annotator  # Shared, so that its models load once.
    return made


@pytest.fixture
def work(runner):
    """Run jobs until none is left."""

    def drain():
        while runner.run_next("test-worker"):
            pass

    return drain


@pytest.fixture
def bot(http, work, taught):
    """A ready model called `bot`."""
    location = register(http, taught(), general_texts=tiny.general_texts(12, seed=1000))
    work()
    assert http.get(location).json()["status"] == "ready"


@pytest.fixture
def forget(http, work):
    """Send a request, run it, and return it with its report."""

    def run(*samples, **fields):
        location = submit(http, *samples, **fields)
        work()
        return http.get(location).json(), http.get(f"{location}/report").raise_for_status().json()

    return run
