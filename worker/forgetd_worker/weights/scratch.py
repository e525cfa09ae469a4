"""A worker's own folder. It is locked while the worker lives, so the next one to start can clear it away."""

import fcntl
import os
import shutil
import tempfile
import weakref
from contextlib import suppress
from pathlib import Path

_PREFIX = "forgetd-worker-"


class Scratch:
    def __init__(self, root: Path) -> None:
        root.mkdir(mode=0o700, parents=True, exist_ok=True)
        turn = _lock(root, fcntl.LOCK_EX)  # Nobody may take a new folder for a dead worker's.
        try:
            for other in root.glob(f"{_PREFIX}*"):
                with suppress(OSError):
                    _release(other, _lock(other, fcntl.LOCK_EX | fcntl.LOCK_NB))
            self.path = Path(tempfile.mkdtemp(prefix=_PREFIX, dir=root))
            weakref.finalize(self, _release, self.path, _lock(self.path, fcntl.LOCK_EX))
        finally:
            os.close(turn)


def _lock(folder: Path, how: int) -> int:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, how)
    except OSError:
        os.close(descriptor)
        raise
    return descriptor


def _release(folder: Path, descriptor: int) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    os.close(descriptor)
