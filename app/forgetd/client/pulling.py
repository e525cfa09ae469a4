"""Downloading a version into a folder that is whole and checked, or else not there."""

import shutil
from collections.abc import Callable
from pathlib import Path

import httpx

from forgetd.client.connection import Connection, path_of
from forgetd.client.errors import ClientError
from forgetd.models.schemas import VersionView
from forgetd.signing.verifying import folder_digest
from forgetd.store.snapshots import VersionFile

OnBytes = Callable[[int, int], None]  # so far, and in all


def pull(connection: Connection, version: VersionView, folder: Path, on_bytes: OnBytes) -> None:
    """It resumes where an earlier call was cut off. Files are never mixed into a folder that has others."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        if folder.is_dir() and folder_digest(folder) == version.digest:
            return
        raise ClientError("folder_not_empty", "The folder holds something else. Pull into a new one")
    if any(Path(file.path).name != file.path or file.path == ".." for file in version.files):
        raise ClientError("unexpected_answer", "The version lists a file outside its folder")
    folder = folder.resolve()
    partial = folder.with_name(f".{folder.name}.{version.digest[:12]}.partial")
    partial.mkdir(parents=True, exist_ok=True)
    done, total = 0, sum(file.size for file in version.files)
    for file in version.files:
        path = path_of("v1", "models", version.model, "versions", version.version, "files", file.path)
        _download(connection, path, file, partial / file.path, lambda size: on_bytes(done + size, total))  # noqa: B023
        done += file.size
    if folder_digest(partial) != version.digest:
        shutil.rmtree(partial)
        detail = "The download does not match the version's digest. Pull it again"
        raise ClientError("digest_mismatch", detail)
    partial.rename(folder)


def _download(
    connection: Connection, path: str, file: VersionFile, target: Path, on_size: Callable[[int], None]
) -> None:
    target.touch()
    for tried in range(connection.retries + 1):
        if (have := target.stat().st_size) >= file.size:
            return
        response = connection.send("GET", path, headers={"Range": f"bytes={have}-"}, stream=True)
        try:
            with target.open("ab" if response.status_code == 206 else "wb") as out:
                for chunk in response.iter_bytes():
                    out.write(chunk)
                    on_size(out.tell())
        except httpx.TransportError as error:
            if tried == connection.retries:
                raise connection.unreachable(error) from None
        finally:
            response.close()
