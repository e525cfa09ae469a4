"""Reading a model's versions and their files."""

from sqlalchemy import Select, select
from sqlalchemy.orm import Session

from forgetd.database.pages import NumberedPageQuery, Page, paginate
from forgetd.errors import GoneError, NotFoundError
from forgetd.keys.schemas import Caller, Scope
from forgetd.models.rules import find_model
from forgetd.models.schemas import VersionUtility, VersionView
from forgetd.models.tables import Version, snapshot
from forgetd.reports.tables import StoredReport
from forgetd.service import Service
from forgetd.store.snapshots import StoredFile, VersionFile


def list_versions(service: Service, name: str, query: NumberedPageQuery) -> Page[VersionView]:
    with service.database.read() as session:
        rows = select(Version).where(Version.model_id == find_model(session, name).id)
        return paginate(
            session, rows, Version.number, query.limit, query.cursor, lambda row: _view(session, row)
        )


def get_version(service: Service, name: str, number: int) -> VersionView:
    with service.database.read() as session:
        return _view(session, find_version(session, name, number))


def find_file(service: Service, name: str, number: int, path: str, caller: Caller) -> StoredFile:
    """Only a path that the version lists is served, so none can lead out of the store."""
    with service.database.read() as session:
        version = find_version(session, name, number)
        if number != version.model.head_version:
            caller.require(Scope.ADMIN, "An old version still holds what was removed since, so its download")
        if version.pruned_at:
            raise GoneError("version_pruned", "This version was pruned, so its files are gone")
        file = next((file for file in snapshot(version).files if file.path == path), None)
    if file is None:
        raise NotFoundError("unknown_file", "This version has no such file")
    if not service.store.holds(file):
        raise NotFoundError("file_missing", "The version lists this file, but the model store lacks it")
    return file


def find_version(session: Session, name: str, number: int) -> Version:
    if version := session.get(Version, (find_model(session, name).id, number)):
        return version
    raise NotFoundError("unknown_version", "This model has no such version")


def _applied(version: Version) -> Select[StoredReport]:
    """From the reports, because a request that a rollback undoes moves on to another job."""
    filed = select(StoredReport).where(StoredReport.job_id == version.job_id)
    return filed.where(StoredReport.body["outcome"].as_string() == "unlearned").order_by(
        StoredReport.request_id
    )


def _utility(session: Session, version: Version) -> VersionUtility | None:
    while version.restores is not None:
        version = session.get_one(Version, (version.model_id, version.restores))
    figures = _applied(version).with_only_columns(StoredReport.body["perplexity"], StoredReport.body["tasks"])
    perplexity, tasks = session.execute(figures.limit(1)).first() or (None, None)
    if not perplexity:
        return None
    return VersionUtility(
        perplexity=perplexity["after"],
        perplexity_of_version_0=perplexity["version_0"],
        tasks={task["name"]: task["after"]["value"] for task in tasks or ()},
    )


def _view(session: Session, version: Version) -> VersionView:
    applied = _applied(version)
    return VersionView(
        model=version.model.name,
        version=version.number,
        parent=version.parent,
        digest=version.digest,
        restores=version.restores,
        utility=_utility(session, version),
        requests=list(session.scalars(applied.with_only_columns(StoredReport.request_id))),
        files=[VersionFile.model_validate(file) for file in version.files],
        added_bytes=sum(piece.size for piece in snapshot(version).added),
        created_at=version.created_at,
        pruned_at=version.pruned_at,
    )
