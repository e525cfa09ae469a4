"""Copying a model's files from the Hugging Face hub or from an allowed folder."""

import shutil
from collections.abc import Sequence
from pathlib import Path

from huggingface_hub import snapshot_download
from huggingface_hub.errors import HfHubHTTPError, OfflineModeIsEnabled, XetDownloadError

from forgetd.errors import UnavailableError
from forgetd.models.sources import is_allowed, is_folder, real_path
from forgetd_worker.weights import files

_NETWORK_ERRORS = ("TransportError", "ConnectionError", "TimeoutError")  # whichever client the hub uses


def fetch(source: str, revision: str | None, roots: Sequence[Path], into: Path) -> str | None:
    """Copy the files that make the model. Returns the hub's commit. A `ValueError` says what is wrong."""
    folder = Path(source) if is_folder(source) else download(source, revision)

    def checked(name: str) -> Path:
        path = real_path(folder / name)
        if is_folder(source) and not is_allowed(path, roots):
            raise ValueError(f"{name} leads outside FORGETD_MODEL_ROOTS")
        if not path.is_file():
            raise ValueError(f"it has no {name}")
        return path

    if is_folder(source) and not is_allowed(folder, roots):  # It may have become a link since it was named.
        raise ValueError("its folder leads outside FORGETD_MODEL_ROOTS")
    if not folder.is_dir():
        raise ValueError("the worker sees no such folder")
    checked("config.json")
    present = [path.name for path in folder.iterdir()]
    weights = [name for name in (files.SINGLE_FILE, files.INDEX) if name in present][:1]
    with files.writing():
        into.mkdir()
        for name in (*files.side_files(present), *weights):
            shutil.copyfile(checked(name), into / name)
        for name in files.weight_files(into)[1:]:  # The shards, by the copy of their index.
            shutil.copyfile(checked(name), into / name)
    _check_config(into)
    return None if is_folder(source) else folder.name


def locate(name: str) -> Path:
    """The folder of a helper model that the operator named: a folder as it is, or else the hub's copy."""
    folder = Path(name) if Path(name).is_dir() else download(name)
    _check_config(folder)
    return folder


def download(repository: str, revision: str | None = None) -> Path:
    """The hub cache's folder of a model, after fetching only the files that it needs."""
    wanted = [*files.SIDE_FILES, files.SINGLE_FILE, files.INDEX]
    try:
        with files.writing():
            folder = Path(snapshot_download(repository, revision=revision, allow_patterns=wanted))
            if (folder / files.INDEX).exists():
                snapshot_download(repository, revision=folder.name, allow_patterns=files.weight_files(folder))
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
    return folder


def _passing_fault(error: Exception) -> str | None:
    """The hub's client reports most faults as a file that is missing from its cache, raised from the cause."""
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
    return None


def _check_config(folder: Path) -> None:
    config = files.read_json(folder / "config.json")
    if config.get("quantization_config"):
        raise ValueError("it is quantised, and quantised weights cannot be trained")
    if "transformers_weights" in config:
        raise ValueError("its config names a weights file of its own")
    # transformers takes `owner/name` here as a kernel to download and run.
    if any("_implementation" in key and "/" in str(value) for key, value in _settings_of(config)):
        raise ValueError("its config asks for a kernel from the hub, and remote code is never run")
    if (
        path := folder / "tokenizer_config.json"
    ).exists():  # transformers would open these, wherever they lie.
        tokenizer = files.read_json(path)
        if any(isinstance(tokenizer.get(key), str) for key in ("gguf_file", "vocab", "merges")):
            raise ValueError("its tokenizer's config names a file of its own")


def _settings_of(config: dict[str, object]) -> list[tuple[str, object]]:
    nested = [pair for value in config.values() if isinstance(value, dict) for pair in _settings_of(value)]
    return [*config.items(), *nested]
