"""Copying a model's files from the Hugging Face hub or from an allowed folder."""

import shutil
from collections.abc import Sequence
from pathlib import Path

from huggingface_hub import snapshot_download
from huggingface_hub.errors import HfHubHTTPError, OfflineModeIsEnabled, XetDownloadError

from forgetd.errors import UnavailableError
from forgetd.models.sources import is_allowed, is_folder, real_path
from forgetd_worker.weights import files
from forgetd_worker.weights.configs import check_configs

_NETWORK_ERRORS = ("TransportError", "ConnectionError", "TimeoutError")  # whichever client the hub uses


def fetch(source: str, revision: str | None, roots: Sequence[Path], into: Path) -> str | None:
    """Copy the files that make the model. Returns the hub's commit. A `ValueError` says what is wrong."""
    if not is_folder(source):
        _copy(folder := download(source, revision), None, into)
        return folder.name
    if not is_allowed(folder := Path(source), roots):  # It may have become a link since it was named.
        raise ValueError("its folder leads outside FORGETD_MODEL_ROOTS")
    if not folder.is_dir():
        raise ValueError("the worker sees no such folder")
    _copy(folder, roots, into)
    return None


def locate(name: str) -> Path:
    """The folder of a helper model that the operator named: a folder as it is, or else the hub's copy."""
    folder = Path(name) if Path(name).is_dir() else download(name)
    check_configs(folder)
    return folder


def download(repository: str, revision: str | None = None) -> Path:
    """The hub cache's folder of a model, after fetching only the files that it needs."""
    if revision and ".." in revision:  # The hub's client makes a path of it.
        raise ValueError("a revision cannot hold `..`")
    folder = _snapshot(repository, revision, [*files.SIDE_FILES, files.SINGLE_FILE, files.INDEX])
    if (folder / files.INDEX).exists():
        _snapshot(repository, folder.name, files.weight_files(folder))
    return folder


def _copy(folder: Path, roots: Sequence[Path] | None, into: Path) -> None:
    """`roots` are None for the hub's cache, whose links are its client's own."""

    def copy(name: str) -> None:
        path = real_path(folder / name)
        if roots is not None and not is_allowed(path, roots):
            raise ValueError(f"{name} leads outside FORGETD_MODEL_ROOTS")
        if not path.is_file():
            raise ValueError(f"it has no {name}")
        shutil.copyfile(path, into / name)

    present = {path.name for path in folder.iterdir()}
    weights = [name for name in (files.SINGLE_FILE, files.INDEX) if name in present][:1]
    with files.writing():
        into.mkdir()
        for name in ("config.json", *files.side_files(present - {"config.json"}), *weights):
            copy(name)
        for name in files.weight_files(into)[1:]:  # The shards, by the copy of their index.
            copy(name)
    check_configs(into)


def _snapshot(repository: str, revision: str | None, wanted: list[str]) -> Path:
    try:
        with files.writing():
            return Path(snapshot_download(repository, revision=revision, allow_patterns=wanted))
    except UnavailableError:
        raise
    except Exception as error:
        if fault := _passing_fault(error):  # Its message may hold a signed address.
            detail = f"The Hugging Face hub did not provide the model: {fault}."
            raise UnavailableError("hub_unavailable", detail) from None
        reason = str(error).partition("\n")[0]
        raise ValueError(
            f"it is not an allowed folder, and the Hugging Face hub did not provide it ({reason})"
        ) from None


def _passing_fault(error: Exception) -> str | None:
    """The hub's client reports most faults as a file missing from its cache, raised from the cause."""
    for cause in files.causes(error):
        if isinstance(cause, OfflineModeIsEnabled):
            return None
        if isinstance(cause, HfHubHTTPError):
            status = cause.response.status_code
            return f"it answered {status}" if status in (408, 429) or status >= 500 else None
        is_the_network = any(kind.__name__ in _NETWORK_ERRORS for kind in type(cause).__mro__)
        # A large file comes through Xet, whose faults are plain `RuntimeError`s.
        if is_the_network or isinstance(cause, XetDownloadError) or type(cause) is RuntimeError:
            return "the connection failed"
        if str(cause).startswith("Consistency check failed"):
            return "a download was cut short"
    return None
