"""Downloading a version or an adapter into a folder that is whole and checked, or else not there."""

import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, groupby
from pathlib import Path
from typing import BinaryIO

import httpx

from forgetd.client.connection import Connection, path_of
from forgetd.client.errors import ClientError
from forgetd.models.schemas import Layout, Part, VersionView
from forgetd.signing.verifying import folder_digest
from forgetd.store.snapshots import VersionFile, describe, model_digest, read_part

OnBytes = Callable[[int, int], None]  # fetched so far, and in all
Held = Mapping[str, tuple[Path, int]]  # by a piece's digest, a local file that has it, and where


@dataclass(frozen=True)
class _Stretch:
    start: int
    end: int
    copy_of: tuple[Path, int] | None = None


@dataclass(frozen=True)
class Download:
    connection: Connection
    route: str  # to which a file's name is added
    files: Sequence[VersionFile]
    layout: Mapping[str, Sequence[Part]] = field(default_factory=dict)
    held: Held = field(default_factory=dict)

    @property
    def digest(self) -> str:
        return model_digest({file.path: file.sha256 for file in self.files})

    def into(self, folder: Path, on_bytes: OnBytes, *, replacing: bool = False) -> None:
        """It resumes where a call was cut off. Files are never mixed into a folder that has others."""
        if is_taken := has_something(folder):
            if folder.is_dir() and folder_digest(folder) == self.digest:
                return
            if not replacing:
                raise ClientError("folder_not_empty", "The folder holds something else. Pull into a new one")
        if any(Path(file.path).name != file.path or file.path == ".." for file in self.files):
            raise ClientError("unexpected_answer", "The version lists a file outside its folder")
        folder = folder.resolve()
        partial = folder.with_name(f".{folder.name}.{self.digest[:12]}.partial")
        partial.mkdir(parents=True, exist_ok=True)
        self._fill(partial, on_bytes)
        if folder_digest(partial) != self.digest:
            shutil.rmtree(partial)
            detail = "The download does not match the version's digest. Pull it again"
            raise ClientError("digest_mismatch", detail)
        old = folder.rename(partial.with_suffix(".old")) if is_taken else None
        partial.rename(folder)
        if old:
            shutil.rmtree(old)

    def _fill(self, partial: Path, on_bytes: OnBytes) -> None:
        plan = [(file, own) for file in self.files for own in self._stretches(file)]
        sizes = [0 if own.copy_of else own.end - own.start for _, own in plan]
        for (file, own), done in zip(plan, accumulate(sizes, initial=0), strict=False):
            with (partial / file.path).open("ab") as out:
                if not own.copy_of:
                    for _ in self._fetch(file, own.end, out):
                        on_bytes(done + out.tell() - own.start, sum(sizes))
                elif (have := out.tell()) < own.end:
                    out.writelines(
                        read_part(own.copy_of[0], own.copy_of[1] + have - own.start, own.end - have)
                    )

    def _stretches(self, file: VersionFile) -> Iterator[_Stretch]:
        """Neighbours that are both missing are fetched as one."""
        start, parts = 0, self.layout.get(file.path) or [Part(size=file.size, sha256=file.sha256)]
        for copy_of, alike in groupby(parts, lambda part: self.held.get(part.sha256)):
            sizes = [part.size for part in alike]
            for size in sizes if copy_of else [sum(sizes)]:
                yield _Stretch(start, start := start + size, copy_of)

    def _fetch(self, file: VersionFile, end: int, out: BinaryIO) -> Iterator[None]:
        """From where the file ends. It yields after each chunk."""
        for tried in range(self.connection.retries + 1):
            if out.tell() >= end:
                return
            wanted = {"Range": f"bytes={out.tell()}-{end - 1 if end < file.size else ''}"}
            response = self.connection.send(
                "GET", self.route + path_of(file.path), headers=wanted, stream=True
            )
            try:
                if response.status_code != 206:  # A proxy has dropped the range.
                    out.truncate(out.seek(0))
                for chunk in response.iter_bytes():
                    out.write(chunk)
                    yield
            except httpx.TransportError as error:
                if tried == self.connection.retries:
                    raise self.connection.unreachable(error) from None
            finally:
                response.close()


def has_something(folder: Path) -> bool:
    return folder.exists() and (not folder.is_dir() or any(folder.iterdir()))


def pull(connection: Connection, version: VersionView, folder: Path, on_bytes: OnBytes) -> None:
    Download(connection, _route(version), version.files).into(folder, on_bytes)


def pull_changes(
    connection: Connection, version: VersionView, folder: Path, on_bytes: OnBytes, earlier: Path
) -> None:
    """Tensors that `earlier` holds are copied from it. If that is `folder`, it is replaced."""
    held, local = dict[str, tuple[Path, int]](), describe(earlier, "")
    for file in local.files:
        held |= {piece.sha256: (earlier / file.path, offset) for offset, piece in file.placed()}
    is_in_place, path = (
        earlier.resolve() == folder.resolve(),
        path_of("v1", "models", version.model, "versions"),
    )
    if is_in_place:
        known = (own.digest for own in connection.pages(VersionView, path))
        if len(local.files) != len(list(folder.iterdir())) or local.digest not in known:
            detail = "The folder is not exactly a version of this model, so it stays. Pull into a new one"
            raise ClientError("folder_not_empty", detail)
    layout = Layout.model_validate_json(
        connection.send("GET", path + path_of(version.version, "layout")).content
    )
    Download(connection, _route(version), version.files, layout.files, held).into(
        folder, on_bytes, replacing=is_in_place
    )


def _route(version: VersionView) -> str:
    return path_of("v1", "models", version.model, "versions", version.version, "files")
