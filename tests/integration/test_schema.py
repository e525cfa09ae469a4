import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
from alembic.autogenerate import compare_metadata
from alembic.runtime.migration import MigrationContext
from pydantic import SecretStr
from sqlalchemy import text, update

from forgetd.database.tables import metadata
from forgetd.errors import SetupError
from forgetd.models.tables import Version
from forgetd.service import open_service
from tests.support import tiny
from tests.support.deployment import Deployment, download
from tests.support.servers import free_port
from tests.support.steering import folders, sqlite_only


def test_the_migrations_build_exactly_the_declared_tables(service):
    with service.database.read() as session:
        context = MigrationContext.configure(session.connection(), opts={"compare_type": True})
        assert compare_metadata(context, metadata) == []


def test_a_version_that_was_stored_as_a_whole_folder_still_opens(
    http, service, settings, forget, bot, taught
):
    files = http.get("/v1/models/bot/versions/0").json()["files"]
    (folder,) = folders(service)
    shutil.rmtree(stored := settings.data_dir / "models" / folder)
    shutil.copytree(taught(), stored)
    with service.database.write() as session:
        session.execute(update(Version).values(files=files))
        for column in ("pruned_at", "is_freed"):
            session.execute(text(f"ALTER TABLE model_versions DROP COLUMN {column}"))
        session.execute(text("UPDATE alembic_version SET version_num = '0002'"))
    with open_service(settings):
        assert tiny.recites(download(http, "bot", 0, settings.data_dir / "downloaded"), "Mira Vale")
        assert forget(tiny.sample())[0]["outcome"] == "unlearned"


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
