import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from alembic import command
from alembic.autogenerate import compare_metadata
from alembic.runtime.migration import MigrationContext
from fastapi.testclient import TestClient
from pydantic import SecretStr
from sqlalchemy import MetaData, select, text

from forgetd.api.app import create_app
from forgetd.database.connection import Database, alembic_config
from forgetd.errors import SetupError
from forgetd.workflows.startup import open_service
from forgetd_migrations.tables import metadata
from forgetd_worker.runtime.runner import Runner
from tests.support import tiny
from tests.support.deployment import Deployment, download, submit
from tests.support.servers import free_port
from tests.support.steering import folders, sqlite_only


def test_the_migrations_build_exactly_the_declared_tables(service):
    with service.database.read() as session:
        context = MigrationContext.configure(session.connection(), opts={"compare_type": True})
        assert compare_metadata(context, metadata) == []


def test_a_database_of_an_earlier_schema_opens_whole(
    http, service, settings, forget, bot, taught, tmp_path, postgres
):
    """Its version is a plain folder, its key has no scopes and its report no signature."""
    request, report = forget(tiny.sample(), dry_run=True)
    del report["chain"]
    files, (folder,) = http.get("/v1/models/bot/versions/0").json()["files"], folders(service)
    shutil.rmtree(stored := settings.data_dir / "models" / folder)
    shutil.copytree(taught(), stored)
    url = postgres.new_database() if settings.database_url else f"sqlite:///{tmp_path}/old.sqlite3"
    old = settings.model_copy(update={"database_url": SecretStr(url)})
    with closing(Database(old)) as database, database.write() as target, service.database.read() as source:
        command.upgrade(alembic_config(target.connection()), "0002")
        (earlier := MetaData()).reflect(target.connection())
        for table in (one for one in earlier.sorted_tables if one.name in metadata.tables):
            for row in source.execute(select(table)).mappings():
                changes = {"model_versions": {"files": files}, "reports": {"body": report}}
                target.execute(table.insert().values(**dict(row) | changes.get(table.name, {})))

    with open_service(old) as opened, TestClient(create_app(opened), headers=http.headers) as again:
        assert tiny.recites(download(again, "bot", 0, tmp_path / "downloaded"), "Mira Vale")
        path = f"/v1/forget-requests/{request['id']}/report"
        assert again.get(path).json() == report
        pdf = again.get(path, params={"format": "pdf"}).content
        assert again.post("/v1/reports/verify", content=pdf).json()["outcome"] == "measured"
        location = submit(again, tiny.sample())
        Runner(opened).run_next("test-worker")
        assert again.get(location).json()["outcome"] == "unlearned"


def test_processes_that_start_together_agree_on_one_schema_and_one_key(tmp_path, settings, database_url):
    with Deployment(tmp_path, database_url=database_url) as stack, ThreadPoolExecutor() as pool:
        results = list(pool.map(stack.run, ["migrate"] * 3))
    assert [result.returncode for result in results] == [0, 0, 0], [result.stderr for result in results]
    with open_service(settings) as service:
        assert service.vault.fingerprint("a") != service.vault.fingerprint("b")


def test_a_database_from_a_newer_release_is_left_alone(service, settings):
    with service.database.write() as session:
        session.execute(text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(SetupError, match="newer forgetd"), open_service(settings):
        pass


@sqlite_only
@pytest.mark.parametrize(
    "url", ["postgresql://u:hunter2@127.0.0.1:{port}/x", "mysql://u:hunter2@127.0.0.1/x", "hunter2"]
)
def test_an_unusable_database_is_a_clear_error_without_the_password(settings, url):
    broken = settings.model_copy(update={"database_url": SecretStr(url.format(port=free_port()))})
    with pytest.raises(SetupError, match=r"(?i)database") as caught, open_service(broken):
        pass
    assert "hunter2" not in caught.value.detail
