"""Reading a model's versions and their files."""

from functools import partial

from sqlalchemy import Select, select
from sqlalchemy.orm import Session

from forgetd.database.pages import NumberedPageQuery, Page, paginate
from forgetd.errors import GoneError, NotFoundError
from forgetd.fields import view_of
from forgetd.keys.schemas import Caller, Scope
from forgetd.models.rules import find_model
from forgetd.models.schemas import Layout, VersionUtility, VersionView
from forgetd.models.standby import find_served
from forgetd.models.tables import Version, snapshot
from forgetd.reports.tables import StoredReport
from forgetd.requests.tables import ForgetRequest
from forgetd.service import Service
from forgetd.store.snapshots import Snapshot, StoredFile


def list_versions(service: Service, name: str, query: NumberedPageQuery) -> Page[VersionView]:
    with service.database.read() as session:
        rows = select(Version).where(Version.model_id == find_model(session, name).id)
        return paginate(session, rows, Version.number, query.limit, query.cursor, partial(_view, session))


def get_version(service: Service, name: str, number: int) -> VersionView:
    with service.database.read() as session:
        return _view(session, find_version(session, name, number))


def find_file(service: Service, name: str, number: int, path: str, caller: Caller) -> StoredFile:
    """Only a path that the version lists is served, so none can lead out of the store."""
    with service.database.read() as session:
        allow_download(session, version := find_version(session, name, number), caller)
    return file_of(service, snapshot(version), path)


def get_layout(service: Service, name: str, number: int, caller: Caller) -> Layout:
    with service.database.read() as session:
        allow_download(session, version := find_version(session, name, number), caller)
    return Layout.model_validate({"files": {file["path"]: file["pieces"] for file in version.files}})


def allow_download(session: Session, version: Version, caller: Caller) -> None:
    if find_served(session, version.model) != (version.model, version.number):
        is_old = version.number != version.model.head_version
        held = "An old version still holds what was removed since" if is_old else "It has not caught up"
        caller.require(Scope.ADMIN, f"{held}, so its download")
    if version.pruned_at:
        raise GoneError("version_pruned", "This version was pruned, so its files are gone")


def file_of(service: Service, stored: Snapshot, path: str) -> StoredFile:
    if (file := next((file for file in stored.files if file.path == path), None)) is None:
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
    unlearned = StoredReport.body["outcome"].as_string() == "unlearned"
    return filed.where(unlearned).order_by(StoredReport.request_id)


def utility_of(session: Session, version: Version) -> VersionUtility | None:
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
    applied = list(session.scalars(_applied(version).with_only_columns(StoredReport.request_id)))
    rows = select(ForgetRequest.id, ForgetRequest.external_id).where(ForgetRequest.id.in_(applied))
    references = {row.id: row.external_id for row in session.execute(rows) if row.external_id}
    added = sum(piece.size for piece in snapshot(version).added)
    derived = {"utility": utility_of(session, version), "requests": applied, "added_bytes": added}
    named = {"model": version.model.name, "version": version.number, "references": references}
    return view_of(VersionView, version, **named, **derived)
