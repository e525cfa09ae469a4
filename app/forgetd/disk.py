"""Making files survive a power cut."""

import os
from pathlib import Path


def flush(path: Path) -> None:
    """Write a file's contents, or a folder's list of names, through to the disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
