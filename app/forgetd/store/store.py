"""Putting versions into the store and reading them back.

An attempt writes only to a folder that is named after it, so two attempts never share a key. Its objects
become a version when a database transaction points at them, and not before: that is what makes publishing
atomic, on a disk and in a bucket alike.
"""

import hashlib
import re
from collections.abc import Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from forgetd.store.objects import Objects
from forgetd.store.snapshots import Snapshot, StoredFile, corrupted, describe, read_part

_FOLDER_NAME = re.compile(r"(?P<job_id>job_[0-9a-f]+)-(?P<attempt>\d+)")
_UPLOADS_AT_ONCE = 4


def folder_of(job_id: str, attempt: int) -> str:
    return f"{job_id}-{attempt}"


@dataclass(frozen=True)
class ModelStore:
    objects: Objects

    def publish(
        self, local: Path, folder: str, parent: Snapshot | None, same: Collection[str] = ()
    ) -> Snapshot:
        """Write what the parent lacks. Files in subfolders go beside the version, and are no part of it."""
        version = describe(local, folder, parent, same)
        added = version.added
        new = {
            piece.key: read_part(local / file.path, offset, piece.size)
            for file in version.files
            for offset, piece in file.placed()
            if piece in added
        }
        for path in local.glob("*/*"):
            new[f"{folder}/{path.relative_to(local)}"] = read_part(path, 0, path.stat().st_size)
        with ThreadPoolExecutor(_UPLOADS_AT_ONCE) as pool:
            list(pool.map(self.objects.write, new, new.values()))
        return version

    def read(self, file: StoredFile, start: int, end: int) -> Iterator[bytes]:
        for offset, piece in file.placed():
            yield from self.objects.read(piece.key, max(start - offset, 0), min(end - offset, piece.size))

    def holds(self, file: StoredFile) -> bool:
        """Whether every piece is there, at its size."""
        folders = {piece.key.partition("/")[0] for piece in file.pieces}
        sizes = {key: size for folder in folders for key, size in self.objects.sizes(folder).items()}
        return all(sizes.get(piece.key) == piece.size for piece in file.pieces)

    def check(self, version: Snapshot) -> None:
        """A disk is read in full. A bucket keeps checksums of its own, and is only asked for sizes."""
        for file in version.files:
            if not self.holds(file) or (self.objects.is_local and self._sha256(file) != file.sha256):
                raise corrupted(file)

    def attempts(self) -> Iterator[tuple[str, str, int]]:
        """Every folder that an attempt wrote, with its job id and attempt number."""
        for folder in self.objects.folders():
            if name := _FOLDER_NAME.fullmatch(folder):
                yield folder, name["job_id"], int(name["attempt"])

    def _sha256(self, file: StoredFile) -> str:
        digest = hashlib.sha256()
        for chunk in self.read(file, 0, file.size):
            digest.update(chunk)
        return digest.hexdigest()
