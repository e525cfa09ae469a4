"""What a version is made of. Each file is a row of pieces, which versions share if they are the same."""

import hashlib
import json
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, pairwise
from pathlib import Path

from pydantic import BaseModel, ConfigDict, Field

from forgetd.errors import JobError

CHUNK_BYTES = 8 * 2**20
_LONGEST_HEADER = 100_000_000  # that safetensors allows


class Piece(BaseModel, frozen=True):
    """One object: a tensor, the header of a weights file, or a whole file of another kind."""

    key: str
    size: int
    sha256: str


class VersionFile(BaseModel):
    model_config = ConfigDict(frozen=True)

    path: str = Field(examples=["model.safetensors"])
    size: int
    sha256: str


class StoredFile(VersionFile):
    pieces: tuple[Piece, ...]

    def placed(self) -> Iterator[tuple[int, Piece]]:
        """Each piece after its offset in the file."""
        offset = 0
        for piece in self.pieces:
            yield offset, piece
            offset += piece.size


@dataclass(frozen=True)
class Snapshot:
    folder: str  # of the objects that it added
    files: tuple[StoredFile, ...]

    @property
    def digest(self) -> str:
        return model_digest({file.path: file.sha256 for file in self.files})

    @property
    def pieces(self) -> list[Piece]:
        return [piece for file in self.files for piece in file.pieces]

    @property
    def added(self) -> set[Piece]:
        return {piece for piece in self.pieces if piece.key.startswith(f"{self.folder}/")}


def model_digest(sha256_by_path: Mapping[str, str]) -> str:
    """The digest of OpenSSF model signing."""
    joined = b"".join(bytes.fromhex(sha256) for _, sha256 in sorted(sha256_by_path.items()))
    return hashlib.sha256(joined).hexdigest()


def corrupted(file: StoredFile) -> JobError:
    folders = ", ".join(sorted({piece.key.partition("/")[0] for piece in file.pieces}))
    return JobError(
        "model_corrupted",
        f"The model store does not match the recorded digest of {file.path}, which it keeps in "
        f"{folders}. Restore that from a backup, then retry.",
    )


def describe(
    local: Path, folder: str, parent: Snapshot | None = None, same: Collection[str] = ()
) -> Snapshot:
    """The files of a local folder. A piece that the parent lacks is given a key in `folder`.

    `same` names files that are known to be the parent's, which are not read.
    """
    known = {piece.sha256: piece.key for piece in parent.pieces} if parent else {}
    files = [file for file in (parent.files if parent else ()) if file.path in same]
    for path in (path for path in local.iterdir() if path.is_file() and path.name not in same):
        whole, pieces = hashlib.sha256(), []
        for start, end in pairwise(cuts := _cuts(path)):
            own = hashlib.sha256()
            for chunk in read_part(path, start, end - start):
                own.update(chunk)
                whole.update(chunk)
            key = known.get(digest := own.hexdigest(), f"{folder}/{digest}")
            pieces.append(Piece(key=key, size=end - start, sha256=digest))
        file = StoredFile(path=path.name, size=cuts[-1], sha256=whole.hexdigest(), pieces=tuple(pieces))
        files.append(file)
    return Snapshot(folder, tuple(sorted(files, key=lambda file: file.path)))


def read_part(path: Path, offset: int, size: int) -> Iterator[bytes]:
    with path.open("rb") as file:
        file.seek(offset)
        for done in range(0, size, CHUNK_BYTES):
            yield file.read(min(CHUNK_BYTES, size - done))


def tensor_extents(path: Path) -> dict[str, tuple[int, int]]:
    """By key, where each tensor starts and ends. None in another kind of file, or if the header is broken."""
    if path.suffix != ".safetensors":
        return {}
    with path.open("rb") as file, suppress(ValueError, TypeError, KeyError, AttributeError):
        length = int.from_bytes(file.read(8), "little")
        header = json.loads(file.read(min(length, _LONGEST_HEADER)))
        header.pop("__metadata__", None)
        offsets = {key: tensor["data_offsets"] for key, tensor in header.items()}
        return {
            key: (8 + length + int(start), 8 + length + int(end)) for key, (start, end) in offsets.items()
        }
    return {}


def _cuts(path: Path) -> list[int]:
    """Where a file's pieces start and end. Whatever its header says, they cover it exactly."""
    size, inner = path.stat().st_size, chain.from_iterable(tensor_extents(path).values())
    return sorted({0, size, *(at for at in inner if 0 < at < size)})
