"""The model store: one immutable folder for each version.

A folder is named after the attempt that wrote it, so two attempts never share one. It becomes a version
only when a database transaction points at it.
"""

import hashlib
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from forgetd.disk import flush
from forgetd.errors import JobError
from forgetd.models.schemas import VersionFile

_FOLDER_NAME = re.compile(r"(?P<job_id>job_[0-9a-f]+)-(?P<attempt>\d+)(\.draft)?")


@dataclass(frozen=True)
class Snapshot:
    """A finished folder and what it held when it was finished."""

    path: Path
    files: tuple[VersionFile, ...]

    @property
    def digest(self) -> str:
        return model_digest(self.files)

    def check(self) -> None:
        """Raise unless the folder still holds exactly these files."""
        found = list_files(self.path) if self.path.is_dir() else ()
        if changed := sorted({file.path for file in set(found) ^ set(self.files)}):
            raise JobError(
                "model_corrupted",
                f"The model store does not match the recorded digests: {', '.join(changed)} "
                f"in {self.path.name}. Restore the folder from a backup, then retry.",
            )


@dataclass(frozen=True)
class Draft:
    """A folder that an attempt is still writing."""

    path: Path

    def seal(self) -> Snapshot:
        """Flush everything to disk, then give the folder its final name."""
        files = list_files(self.path)
        for file in files:
            flush(self.path / file.path)
        flush(self.path)
        final = self.path.rename(self.path.with_suffix(""))
        flush(final.parent)
        return Snapshot(final, files)


@dataclass(frozen=True)
class ModelStore:
    root: Path

    def draft(self, job_id: str, attempt: int) -> Draft:
        return Draft(self.root / f"{job_id}-{attempt}.draft")

    def folders(self) -> Iterator[tuple[Path, str, int]]:
        """Every folder that an attempt wrote, with its job id and attempt number."""
        for path in self.root.iterdir():
            if name := _FOLDER_NAME.fullmatch(path.name):
                yield path, name["job_id"], int(name["attempt"])


def list_files(folder: Path) -> tuple[VersionFile, ...]:
    return tuple(_describe(path) for path in sorted(folder.iterdir()) if path.is_file())


def model_digest(files: Iterable[VersionFile]) -> str:
    """The digest of OpenSSF model signing."""
    ordered = sorted(files, key=lambda file: file.path)
    return hashlib.sha256(b"".join(bytes.fromhex(file.sha256) for file in ordered)).hexdigest()


def _describe(path: Path) -> VersionFile:
    with path.open("rb") as file:
        sha256 = hashlib.file_digest(file, "sha256").hexdigest()
    return VersionFile(path=path.name, size=path.stat().st_size, sha256=sha256)
