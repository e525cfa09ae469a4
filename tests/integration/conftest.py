"""The API and the job runner in this process, on each of the two databases."""

import shutil
from contextlib import closing
from functools import cache

import pytest
from fastapi.testclient import TestClient

from forgetd.api.app import create_app
from forgetd.database.connection import Database, migrate
from forgetd.settings import BaselineSettings, Settings
from forgetd.workflows.startup import open_service
from forgetd_worker.runtime.runner import Runner
from tests.support import tiny
from tests.support.deployment import KEY, register, submit

TINY_MODEL_SETTINGS = BaselineSettings(learning_rate=3e-4)


def client_of(service):
    return TestClient(create_app(service), headers={"Authorization": f"Bearer {KEY}"})


def register_bot(http, source, texts=12):
    return register(http, source, general_texts=tiny.general_texts(texts, seed=1000))


@pytest.fixture(scope="session")
def template(tmp_path_factory, model_root, taught, crowded):
    """The data folder and the database's URL, to be copied, from which a fixture of that name starts."""
    registrations = {
        "bot": lambda http: register_bot(http, taught()),
        "crowded_bot": lambda http: register_bot(http, crowded(), texts=24),
    }

    @cache
    def of(fixture, postgres):
        folder, url = tmp_path_factory.mktemp(fixture), postgres and postgres.new_database()
        own = Settings(
            data_dir=folder, database_url=url, admin_key=KEY, model_roots=[model_root], device="cpu"
        )
        if fixture in registrations:
            with open_service(own) as service, client_of(service) as http:
                registrations[fixture](http)
                Runner(service).run_next("test-worker")
        else:
            with closing(Database(own)) as database:
                migrate(database)
        return folder, url

    return of


@pytest.fixture(params=["sqlite", "postgres"])
def database_url(request, tmp_path, store_url, template):
    """It has the tables if the test wants a service, and the model if it wants one and no bucket."""
    postgres = request.getfixturevalue("postgres") if request.param == "postgres" else None
    known = ["service"] if store_url else ["bot", "crowded_bot", "service"]
    like = "template1"
    if wanted := [name for name in known if name in request.fixturenames]:
        folder, like = template(wanted[0], postgres)
        shutil.copytree(folder, tmp_path / "data", ignore=shutil.ignore_patterns("scratch"))
    yield (url := postgres and postgres.new_database(like))
    if postgres:  # Before its files have reached the disk, from which deleting hundreds takes minutes.
        postgres.run(f"DROP DATABASE {url.rpartition('/')[2]} WITH (FORCE)")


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
    with client_of(service) as client:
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
    if not http.get("/v1/models/bot").is_success:
        register_bot(http, taught())
        work()
    assert http.get("/v1/models/bot").json()["status"] == "ready"


@pytest.fixture
def crowded_bot(http):
    """A ready `bot` that has memorised `crowd.PEOPLE`. `database_url` copies it, unless into a bucket."""
    assert http.get("/v1/models/bot").json()["status"] == "ready"


@pytest.fixture
def loaded_bot(http, work, taught):
    """As `bot`, but the test's own worker prepared it, and so has it in memory and on its disk."""
    location = register_bot(http, taught())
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
