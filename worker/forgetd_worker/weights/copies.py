"""Whole versions on a worker's disk, put together from the store.

One is kept. The next takes from it the pieces that they share, so following a model's line of versions
downloads only the tensors that changed.
"""

import fcntl
import hashlib
import os
import shutil
import tempfile
import weakref
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from forgetd.disk import file_sha256
from forgetd.store.snapshots import Snapshot, StoredFile, corrupted, read_part, tensor_extents
from forgetd.store.store import ModelStore

Donors = Mapping[str, tuple[Path, int]]  # by a piece's digest, a file that holds it and the offset
_PREFIX = "forgetd-worker-"


class Copies:
    def __init__(self, store: ModelStore, root: Path) -> None:
        self.store, self._scratch = store, Scratch(root)
        self.draft = self._scratch.path / "draft"  # where a job writes its new version
        self._folder = self._scratch.path / "kept"
        self._kept: Snapshot | None = None
        self._kept_stamps: list[tuple[int, int]] = []

    def is_intact(self, *, in_full: bool) -> bool:
        """Whether the kept copy is as it was. Only reading it in full finds what a disk has changed."""
        if self._kept is None or self._stamps() != self._kept_stamps:
            return False
        return not in_full or all(_matches(self._folder, file) for file in self._kept.files)

    @contextmanager
    def opened(self, version: Snapshot, *, keep: bool) -> Iterator[Path]:
        """A folder that has just been checked against the digests. Files that are mapped may outlive it."""
        if version == self._kept and self.is_intact(in_full=True):
            yield self._folder
            return
        with self._temporary() as folder:
            self._copy(version.files, folder)
            yield self._keep(version, folder) if keep else folder

    @contextmanager
    def beside(self, version: Snapshot, name: Path) -> Iterator[Path]:
        """A file that was published beside a version. If the store lacks it, so does the path."""
        key, objects = f"{version.folder}/{name}", self.store.objects
        with self._temporary() as folder:
            if size := objects.sizes(version.folder).get(key):
                with (folder / name.name).open("wb") as file:
                    file.writelines(objects.read(key, 0, size))
            yield folder / name.name

    def same_as_kept(self, version: Snapshot, folder: Path) -> dict[str, bool]:
        """For each tensor of a version that is opened there."""
        kept = _tensor_digests(self._kept, self._folder) if self._kept else {}
        return {key: own == kept.get(key) for key, own in _tensor_digests(version, folder).items()}

    def start_draft(self, version: Snapshot) -> None:
        """With all its files. They may be links to the kept copy's, so replace one to change it."""
        self.discard_draft()
        with suppress(OSError):  # Not every file system has hard links.
            if version == self._kept and self.is_intact(in_full=False):
                shutil.copytree(self._folder, self.draft, copy_function=os.link)
                return
        self.discard_draft()
        self.draft.mkdir()
        self.add_to_draft(version, [file.path for file in version.files])

    def add_to_draft(self, version: Snapshot, names: Collection[str]) -> None:
        self._copy([file for file in version.files if file.path in names], self.draft)

    def publish_draft(self, folder: str, parent: Snapshot | None) -> Snapshot:
        kept = self._folder.iterdir() if parent and parent == self._kept else ()
        same = [path.name for path in kept if (own := self.draft / path.name).exists() and own.samefile(path)]
        version = self.store.publish(self.draft, folder, parent, same)
        for extra in self.draft.glob("*/"):
            shutil.rmtree(extra)
        self._keep(version, self.draft)
        return version

    def discard_draft(self) -> None:
        shutil.rmtree(self.draft, ignore_errors=True)

    def _keep(self, version: Snapshot, folder: Path) -> Path:
        self._kept = None
        shutil.rmtree(self._folder, ignore_errors=True)
        folder.rename(self._folder)
        self._kept, self._kept_stamps = version, self._stamps()
        return self._folder

    def _stamps(self) -> list[tuple[int, int]]:
        stats = map(Path.stat, sorted(self._folder.glob("*")))
        return [(stat.st_size, stat.st_mtime_ns) for stat in stats]

    @contextmanager
    def _temporary(self) -> Iterator[Path]:
        (folder := self._scratch.path / "passing").mkdir(parents=True, exist_ok=True)
        try:
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)

    def _copy(self, files: Iterable[StoredFile], folder: Path) -> None:
        donors = {
            piece.sha256: (self._folder / file.path, offset)
            for file in (self._kept.files if self._kept else ())
            for offset, piece in file.placed()
        }
        for file in files:  # The fault may be the kept copy's.
            if not (self._assemble(folder, file, donors) or (donors and self._assemble(folder, file, {}))):
                raise corrupted(file)

    def _assemble(self, folder: Path, file: StoredFile, donors: Donors) -> bool:
        digest = hashlib.sha256()
        with (folder / file.path).open("wb") as target, suppress(FileNotFoundError):
            for piece in file.pieces:
                donor = donors.get(piece.sha256)
                stored = self.store.objects.read(piece.key, 0, piece.size)
                for chunk in read_part(*donor, piece.size) if donor else stored:
                    digest.update(chunk)
                    target.write(chunk)
        return digest.hexdigest() == file.sha256


def _tensor_digests(version: Snapshot, folder: Path) -> dict[str, str]:
    found = dict[str, str]()
    for file in version.files:
        pieces = {(offset, offset + piece.size): piece.sha256 for offset, piece in file.placed()}
        found |= {
            key: pieces[own] for key, own in tensor_extents(folder / file.path).items() if own in pieces
        }
    return found


def _matches(folder: Path, file: StoredFile) -> bool:
    with suppress(FileNotFoundError):
        return file_sha256(folder / file.path) == file.sha256
    return False


class Scratch:
    """A worker's own folder. It is locked while the worker lives, so the next to start can clear it away."""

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
