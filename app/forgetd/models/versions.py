"""Reading a model's versions and their files."""

from sqlalchemy import select
from sqlalchemy.orm import Session

from forgetd.database.pages import Page, paginate
from forgetd.errors import GoneError, NotFoundError
from forgetd.models.rules import find_model
from forgetd.models.schemas import VersionFile, VersionView
from forgetd.models.tables import Version
from forgetd.requests.tables import ForgetRequest
from forgetd.service import Service
from forgetd.store.snapshots import Snapshot, StoredFile


def list_versions(service: Service, name: str, limit: int, cursor: int | None) -> Page[VersionView]:
    with service.database.read() as session:
        rows = select(Version).where(Version.model_id == find_model(session, name).id)
        return paginate(session, rows, Version.number, limit, cursor, lambda row: _view(session, row))


def get_version(service: Service, name: str, number: int) -> VersionView:
    with service.database.read() as session:
        return _view(session, _find(session, name, number))


def find_file(service: Service, name: str, number: int, path: str) -> StoredFile:
    """Only a path that the version lists is served, so none can lead out of the store."""
    with service.database.read() as session:
        version = _find(session, name, number)
        if version.pruned_at:
            raise GoneError("version_pruned", "This version was pruned, so its files are gone")
        file = next((file for file in snapshot(version).files if file.path == path), None)
    if file is None:
        raise NotFoundError("unknown_file", "This version has no such file")
    if not service.store.holds(file):
        raise NotFoundError("file_missing", "The version lists this file, but the model store lacks it")
    return file


def snapshot(version: Version) -> Snapshot:
    return Snapshot(version.folder, tuple(map(StoredFile.model_validate, version.files)))


def _find(session: Session, name: str, number: int) -> Version:
    if version := session.get(Version, (find_model(session, name).id, number)):
        return version
    raise NotFoundError("unknown_version", "This model has no such version")


def _view(session: Session, version: Version) -> VersionView:
    served = select(ForgetRequest.id).where(ForgetRequest.job_id == version.job_id)
    applied = session.scalars(served.where(ForgetRequest.outcome == "unlearned").order_by(ForgetRequest.id))
    return VersionView(
        model=version.model.name,
        version=version.number,
        parent=version.parent,
        digest=version.digest,
        requests=list(applied),
        files=[VersionFile.model_validate(file) for file in version.files],
        added_bytes=sum(piece.size for piece in snapshot(version).added),
        created_at=version.created_at,
        pruned_at=version.pruned_at,
    )
