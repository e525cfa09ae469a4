"""Giving up old versions. Their records stay; the objects that no other version needs are deleted."""

from sqlalchemy import select, update

from forgetd.database.connection import now
from forgetd.models.rules import find_model
from forgetd.models.schemas import Pruned, Pruning
from forgetd.models.tables import Version
from forgetd.models.versions import snapshot
from forgetd.service import Service


def prune(service: Service, name: str, asked: Pruning) -> Pruned:
    """Version 0 stays, since harm is measured against it. A job builds on the head, which stays too."""
    with service.database.write() as session:
        model = find_model(session, name)
        old = update(Version).where(
            Version.model_id == model.id,
            Version.number.between(1, (model.head_version or 0) - asked.keep),
            Version.pruned_at.is_(None),
        )
        numbers = sorted(session.scalars(old.values(pruned_at=now(session)).returning(Version.number)))
    return Pruned(versions=numbers, freed_bytes=_free(service, model.id))


def free_pruned(service: Service) -> None:
    """Finish any pruning that a crash or an outage of the store cut short."""
    with service.database.read() as session:
        waiting = select(Version.model_id).where(Version.pruned_at.is_not(None), ~Version.is_freed)
        model_ids = set(session.scalars(waiting))
    for model_id in model_ids:
        _free(service, model_id)


def _free(service: Service, model_id: str) -> int:
    with service.database.read() as session:
        versions = session.scalars(
            select(Version).where(Version.model_id == model_id, ~Version.is_freed)
        ).all()
        pruned = {one.number: snapshot(one) for one in versions if one.pruned_at}
        needed = {piece.key for one in versions if not one.pruned_at for piece in snapshot(one).pieces}
    unused = {
        piece.key: piece.size for one in pruned.values() for piece in one.pieces if piece.key not in needed
    }
    service.store.objects.delete(unused)
    with service.database.write() as session:
        done = update(Version).where(Version.model_id == model_id, Version.number.in_(pruned))
        session.execute(done.values(is_freed=True))
    return sum(unused.values())
