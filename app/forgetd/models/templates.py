"""Whether a model has a chat template, told from the files of its version 0 and so without torch."""

import json
from functools import lru_cache

from sqlalchemy import select

from forgetd.errors import UnavailableError
from forgetd.models.tables import Model, Version, snapshot
from forgetd.service import Service
from forgetd.store.snapshots import StoredFile
from forgetd.store.store import ModelStore


def lacks_chat_template(service: Service, name: str) -> bool:
    """False if it cannot be told yet, as while the model is preparing. The worker then decides."""
    with service.database.read() as session:
        base = session.scalar(select(Version).join(Model).where(Model.name == name, Version.number == 0))
        files = {file.path: file for file in snapshot(base).files} if base else {}
    if not files or "chat_template.jinja" in files:
        return False
    try:
        return not ((config := files.get("tokenizer_config.json")) and _has_template(service.store, config))
    except (UnavailableError, FileNotFoundError, ValueError):
        return False


@lru_cache(maxsize=256)
def _has_template(store: ModelStore, config: StoredFile) -> bool:
    return bool(json.loads(b"".join(store.read(config, 0, config.size))).get("chat_template"))
