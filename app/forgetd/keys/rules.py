"""Creating, revoking and recognising keys."""

import hashlib
import secrets
from collections.abc import Sequence

from sqlalchemy import bindparam, delete, select
from sqlalchemy.exc import IntegrityError
from sqlalchemy.orm import Session

from forgetd.database.columns import new_id
from forgetd.database.connection import now
from forgetd.database.pages import Page, PageQuery, paginate
from forgetd.disk import read_or_create
from forgetd.errors import ConflictError, NotFoundError, SetupError
from forgetd.keys.schemas import Caller, CreatedKey, KeyView, NewKey, Scope
from forgetd.keys.tables import ApiKey, ConsoleSession
from forgetd.models.rules import named_in_body
from forgetd.service import Service
from forgetd.settings import Settings

_ADMIN = "admin"
_BY_DIGEST = select(ApiKey).where(ApiKey.sha256.in_(bindparam("digests")))


def install_admin_key(service: Service) -> None:
    """Make the configured key, or else the saved one, the admin key. An earlier one stops working."""
    digest = hashed(_admin_secret(service.settings))
    try:
        with service.database.write() as session:
            if key := session.scalar(select(ApiKey).where(ApiKey.name == _ADMIN)):
                if key.sha256 != digest:
                    session.execute(delete(ConsoleSession).where(ConsoleSession.api_key_id == key.id))
                key.sha256 = digest
            else:
                _add(session, NewKey(name=_ADMIN, scopes={Scope.ADMIN}), digest)
    except IntegrityError:
        if authenticate(service, [_admin_secret(service.settings)]) == [None]:
            raise  # It was not just another API process starting with the same key.


def authenticate(service: Service, keys: Sequence[str]) -> list[Caller | None]:
    digests = list(map(hashed, keys))
    with service.database.read() as session:
        found = {key.sha256: caller_of(key) for key in session.scalars(_BY_DIGEST, {"digests": digests})}
    return list(map(found.get, digests))


def caller_of(key: ApiKey | None) -> Caller | None:
    if key is None or key.revoked_at:
        return None
    models = None if key.models is None else frozenset(key.models)
    return Caller(key.id, key.name, frozenset(map(Scope, key.scopes)), models, key.rate_limit)


def create_key(service: Service, new: NewKey) -> CreatedKey:
    secret = _new_secret()
    try:
        with service.database.write() as session:
            for name in new.models or ():
                named_in_body(session, name, "models")
            return CreatedKey(**dict(KeyView.model_validate(_add(session, new, hashed(secret)))), key=secret)
    except IntegrityError:
        detail = "A key has this name. Reports name keys, so even a revoked key keeps its name"
        raise ConflictError("key_exists", detail, ["name"]) from None


def list_keys(service: Service, query: PageQuery) -> Page[KeyView]:
    with service.database.read() as session:
        return paginate(session, select(ApiKey), ApiKey.id, query.limit, query.cursor, KeyView.model_validate)


def revoke_key(service: Service, id_or_name: str) -> KeyView:
    with service.database.write() as session:
        key = session.get(ApiKey, id_or_name) or session.scalar(select(ApiKey).filter_by(name=id_or_name))
        if key is None:
            raise NotFoundError("unknown_key", "No key has this id or name")
        if key.name == _ADMIN:
            raise ConflictError("admin_key", "To replace the first key, change FORGETD_ADMIN_KEY and restart")
        key.revoked_at = key.revoked_at or now(session)
        return KeyView.model_validate(key)


def _add(session: Session, new: NewKey, digest: str) -> ApiKey:
    key = ApiKey(id=new_id("key"), name=new.name, sha256=digest, created_at=now(session))
    key.scopes, key.rate_limit = sorted(new.scopes), new.rate_limit
    key.models = sorted(new.models) if new.models else None
    session.add(key)
    return key


def _admin_secret(settings: Settings) -> str:
    if settings.admin_key:
        return settings.admin_key.get_secret_value()
    path = settings.admin_key_path
    if secret := read_or_create(path, _new_secret()):
        return secret
    raise SetupError("empty_admin_key", f"{path} is empty. Delete it to get a new key.")


def _new_secret() -> str:
    return f"fgd_{secrets.token_urlsafe(32)}"


def hashed(secret: str) -> str:
    # Keys are long and random, so a slow password hash would add nothing but latency.
    return hashlib.sha256(secret.encode()).hexdigest()
