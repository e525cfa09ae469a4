"""Reaching into a running service, to set up states that would otherwise take time or luck."""

from dataclasses import replace
from datetime import UTC, datetime

import pytest
from sqlalchemy import update

from forgetd.jobs.tables import Job

LONG_AGO = datetime(2000, 1, 1, tzinfo=UTC)
sqlite_only = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
postgres_only = pytest.mark.parametrize("database_url", ["postgres"], indirect=True)
on_disk_and_s3 = pytest.mark.parametrize(
    ("database_url", "store_url"), [("sqlite", "disk"), ("postgres", "s3")], indirect=True
)


def backdate(service, column):
    """Move one of every job's times into the past."""
    with service.database.write() as session:
        session.execute(update(Job).values({column: LONG_AGO}))


def reconfigure(runner, **changes):
    runner.service = replace(runner.service, settings=runner.service.settings.model_copy(update=changes))


def folders(service):
    """SeaweedFS goes on listing a prefix for a while after its last object has gone."""
    objects = service.store.objects
    return [folder for folder in objects.folders() if objects.is_local or objects.sizes(folder)]
