"""Secrets that forgetd makes for itself and keeps in the data folder."""

import contextlib
import os
import tempfile
from pathlib import Path

from forgetd.disk import flush


def read_or_create(path: Path, new_secret: str) -> str:
    """Return the secret at `path`, saving `new_secret` there with mode 0600 if there is none."""
    if not path.exists():
        with tempfile.NamedTemporaryFile("w", dir=path.parent) as draft:
            draft.write(new_secret + "\n")
            draft.flush()
            os.fsync(draft.fileno())
            # Unlike a rename, a link never replaces: of two processes that start together, one wins.
            with contextlib.suppress(FileExistsError):
                os.link(draft.name, path)
        flush(path.parent)
    return path.read_text().strip()
