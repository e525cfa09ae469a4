"""Making files survive a power cut, and telling whether they did."""

import hashlib
import os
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
