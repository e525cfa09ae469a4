"""Objects in a folder or an S3 bucket, through fsspec. Nothing is ever renamed or overwritten."""

import os
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import fsspec

from forgetd.disk import flush
from forgetd.errors import SetupError, UnavailableError
from forgetd.settings import Settings
from forgetd.store.snapshots import CHUNK_BYTES

_CAUSES: dict[type, str] = {
    FileNotFoundError: "the bucket does not exist",
    PermissionError: "the bucket refuses these credentials",
}


class Objects:
    """Keys are `folder/name`. Reading a missing one is a `FileNotFoundError`; other faults may pass."""

    def __init__(self, settings: Settings) -> None:
        url = settings.store_url or str(settings.data_dir / "models")
        self.is_local = not url.startswith("s3://")
        try:
            if self.is_local:
                self._files, self.root = fsspec.filesystem("file"), url
                Path(url).mkdir(mode=0o700, parents=True, exist_ok=True)
            else:  # Other processes write to the bucket too, so no listing may be cached.
                self._files = fsspec.filesystem("s3", use_listings_cache=False, skip_instance_cache=True)
                self.root = url.removeprefix("s3://").rstrip("/")
        except ImportError:
            detail = "An s3:// FORGETD_STORE_URL needs forgetd's `s3` extra."
            raise SetupError("invalid_setting", detail) from None
        except OSError as error:
            raise SetupError("invalid_setting", f"The model store cannot be used: {error}") from None

    def write(self, key: str, chunks: Iterable[bytes]) -> None:
        """When it returns, the object would survive a power cut."""
        path = Path(self.root, key)
        with _answering():
            if self.is_local:
                path.parent.mkdir(parents=True, exist_ok=True)
            with self._files.open(f"{self.root}/{key}", "wb") as file:
                for chunk in chunks:
                    file.write(chunk)
            for depth in range(len(Path(key).parts) + 1 if self.is_local else 0):
                flush([path, *path.parents][depth])

    def read(self, key: str, start: int, end: int) -> Iterator[bytes]:
        for at in range(start, end, CHUNK_BYTES):
            with _answering(missing_is_a_fault=False):
                stop = min(at + CHUNK_BYTES, end)
                chunk: bytes = self._files.cat_file(f"{self.root}/{key}", start=at, end=stop)
            yield chunk

    def sizes(self, folder: str) -> dict[str, int]:
        """By key. A link is no object: it could lead out of the store."""
        with _answering():
            found = self._files.find(f"{self.root}/{folder}", detail=True)
        return {
            path.removeprefix(f"{self.root}/"): info["size"]
            for path, info in found.items()
            if info["type"] == "file" and not info.get("islink")
        }

    def folders(self) -> list[str]:
        with _answering(), suppress(FileNotFoundError):  # In a bucket, an empty store does not exist.
            paths = self._files.ls(self.root, detail=False)
            return sorted(path.rstrip("/").rpartition("/")[2] for path in paths)
        return []

    def is_reachable(self) -> bool:
        """`folders` takes a store that is missing for an empty one."""
        with suppress(UnavailableError), _answering():
            if self.is_local:
                return os.access(self.root, os.R_OK | os.X_OK)
            bucket, _, prefix = f"{self.root}/".partition("/")  # The credentials may cover only the prefix.
            self._files.call_s3("list_objects_v2", Bucket=bucket, Prefix=prefix, MaxKeys=1)
            return True
        return False

    def delete(self, keys: Collection[str]) -> None:
        """Those that are gone already are no fault."""
        with _answering():
            for key in keys:
                with suppress(FileNotFoundError):
                    self._files.rm_file(f"{self.root}/{key}")
        for folder in {Path(self.root, key).parent for key in keys} if self.is_local else ():
            with suppress(OSError):  # It still holds objects.
                folder.rmdir()

    def delete_folder(self, folder: str) -> None:
        with _answering(), suppress(FileNotFoundError):
            self._files.rm(f"{self.root}/{folder}", recursive=True)


@contextmanager
def _answering(*, missing_is_a_fault: bool = True) -> Iterator[None]:
    """A library's message may hold an address with its credentials, so only its kind is passed on."""
    try:
        yield
    except Exception as error:
        if isinstance(error, FileNotFoundError) and not missing_is_a_fault:
            raise
        number = error.errno if isinstance(error, OSError) else None
        cause = os.strerror(number) if number else _CAUSES.get(type(error), type(error).__name__)
        raise UnavailableError("storage_error", f"The model store cannot be used: {cause}.") from error
