"""Finding models, and giving up their old versions.

A pruned version's record stays; the objects that no other version needs are deleted.
"""

from datetime import timedelta

from sqlalchemy import select, update
from sqlalchemy.orm import Session, aliased

from forgetd.database.connection import now
from forgetd.database.pages import Page, PageQuery, paginate
from forgetd.errors import ConflictError, InvalidInputError, NotFoundError, not_found
from forgetd.models.schemas import ModelStatus, ModelView, Pruned, Pruning, Retention
from forgetd.models.tables import Export, Model, Only, Version, of_models, snapshot
from forgetd.service import Service


def get_model(service: Service, name: str) -> ModelView:
    with service.database.read() as session:
        return ModelView.model_validate(find_model(session, name))


def list_models(service: Service, query: PageQuery, only: Only = None) -> Page[ModelView]:
    rows = select(Model).where(of_models(Model.id, only))
    with service.database.read() as session:
        return paginate(session, rows, Model.id, query.limit, query.cursor, ModelView.model_validate)


def find_model(session: Session, name: str) -> Model:
    if model := session.scalar(select(Model).where(Model.name == name)):
        return model
    raise not_found("model")


def named_in_body(session: Session, name: str, field: str = "model") -> Model:
    try:
        return find_model(session, name)
    except NotFoundError as error:
        raise as_a_field(error, field) from None


def as_a_field(error: NotFoundError, field: str) -> InvalidInputError:
    """In a body, an unknown name is a fault of the field, not a missing page."""
    return InvalidInputError(error.code, error.detail, [field])


def check_usable(model: Model) -> None:
    """A model that is still preparing is usable: a request waits in the queue."""
    if model.status == ModelStatus.FAILED:
        detail = "The model could not be prepared. See its `error`, then register it again"
        raise ConflictError("model_unavailable", detail, ["model"])


def prune(service: Service, name: str, asked: Pruning) -> Pruned:
    with service.database.write() as session:
        numbers = _mark(session, model := find_model(session, name), Retention(keep=asked.keep))
    return Pruned(versions=numbers, freed_bytes=free(service, model.id))


def set_retention(service: Service, name: str, retention: Retention | None) -> ModelView:
    with service.database.write() as session:
        model = find_model(session, name)
        model.retention = retention.model_dump() if retention else None
        return ModelView.model_validate(model)


def apply_retention(service: Service) -> None:
    with service.database.write() as session:
        for model in session.scalars(select(Model).where(Model.retention.is_not(None))).all():
            _mark(session, model, Retention.model_validate(model.retention))


def _mark(session: Session, model: Model, retention: Retention) -> list[int]:
    """The base stays, since harm is measured against it. A job builds on the head, which stays too.

    So does a version that is served in its place.
    """
    moment, child = now(session), aliased(Version)
    cutoff = moment - timedelta(days=retention.days)
    superseded = select(child.parent).where(child.model_id == model.id, child.created_at <= cutoff)
    old = update(Version).where(
        Version.model_id == model.id,
        Version.number.between(model.base_version + 1, (model.head_version or 0) - retention.keep),
        Version.number.in_(superseded),
        Version.number.is_distinct_from(model.standby_version),
        Version.pruned_at.is_(None),
    )
    return sorted(session.scalars(old.values(pruned_at=moment).returning(Version.number)))


def free_pruned(service: Service) -> None:
    """Finish any pruning that a crash or an outage of the store cut short."""
    with service.database.read() as session:
        waiting = select(Version.model_id).where(Version.pruned_at.is_not(None), ~Version.is_freed)
        model_ids = set(session.scalars(waiting))
    for model_id in model_ids:
        free(service, model_id)


def free(service: Service, model_id: str) -> int:
    with service.database.read() as session:
        versions = session.scalars(select(Version).filter_by(model_id=model_id, is_freed=False)).all()
        files = {version.number: snapshot(version) for version in versions}
        pruned = {version.number for version in versions if version.pruned_at}
        exports = (
            select(Export)
            .filter_by(model_id=model_id)
            .where(Export.version.in_(pruned) | Export.base_version.in_(pruned))
        )
        adapters = [snapshot(export) for export in session.scalars(exports)]
    needed = {piece.key for number in files.keys() - pruned for piece in files[number].pieces}
    pieces = (piece for own in (*(files[number] for number in pruned), *adapters) for piece in own.pieces)
    unused = {piece.key: piece.size for piece in pieces if piece.key not in needed}
    if 0 in pruned:  # What lies beside it was worked out from its weights.
        beside = service.store.objects.sizes(files[0].folder)
        unused |= {key: size for key, size in beside.items() if key not in needed}
    service.store.objects.delete(unused)
    with service.database.write() as session:
        done = update(Version).where(Version.model_id == model_id, Version.number.in_(pruned))
        session.execute(done.values(is_freed=True))
    return sum(unused.values())
