"""Creating the first key and recognising a caller's."""

import hashlib
import secrets
from pathlib import Path

from sqlalchemy import select
from sqlalchemy.exc import IntegrityError

from forgetd.database.columns import new_id
from forgetd.database.connection import now
from forgetd.errors import SetupError
from forgetd.keys.tables import ApiKey
from forgetd.secret_files import read_or_create
from forgetd.service import Service
from forgetd.settings import Settings

_ADMIN = "admin"


def admin_key_path(settings: Settings) -> Path:
    return settings.data_dir / "admin.key"


def install_admin_key(service: Service) -> None:
    """Make the configured key, or else the saved one, the admin key. An earlier one stops working."""
    digest = _hash(_admin_secret(service.settings))
    try:
        with service.database.write() as session:
            if key := session.scalar(select(ApiKey).where(ApiKey.name == _ADMIN)):
                key.sha256 = digest
            else:
                session.add(ApiKey(id=new_id("key"), name=_ADMIN, sha256=digest, created_at=now(session)))
    except IntegrityError:
        if authenticate(service, _admin_secret(service.settings)) is None:
            raise  # It was not just another API process starting with the same key.


def authenticate(service: Service, secret: str) -> str | None:
    """The id of the key, if it is one."""
    with service.database.read() as session:
        return session.scalar(select(ApiKey.id).where(ApiKey.sha256 == _hash(secret)))


def _admin_secret(settings: Settings) -> str:
    if settings.admin_key:
        return settings.admin_key.get_secret_value()
    path = admin_key_path(settings)
    if secret := read_or_create(path, f"fgd_{secrets.token_urlsafe(32)}"):
        return secret
    raise SetupError("empty_admin_key", f"{path} is empty. Delete it to get a new key.")


def _hash(secret: str) -> str:
    # Keys are long and random, so a slow password hash would add nothing but latency.
    return hashlib.sha256(secret.encode()).hexdigest()
