"""Making files, and the secrets that forgetd makes for itself, survive a power cut."""

import contextlib
import hashlib
import os
import tempfile
from pathlib import Path


def flush(path: Path) -> None:
    """Write a file's contents, or a folder's list of names, through to the disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def file_sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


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
