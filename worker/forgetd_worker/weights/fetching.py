"""Copying a model's files from the Hugging Face hub or from an allowed folder."""

import errno
import shutil
from collections.abc import Sequence
from pathlib import Path

from huggingface_hub import snapshot_download

from forgetd.models.sources import is_allowed, is_folder
from forgetd_worker.weights import files


def fetch(source: str, revision: str | None, roots: Sequence[Path], into: Path) -> str | None:
    """Copy the files that make the model. Returns the hub's commit. A `ValueError` says what is wrong."""
    folder = Path(source) if is_folder(source) else download(source, revision)
    if not folder.is_dir():
        raise ValueError("the worker sees no such folder")
    if not (folder / "config.json").exists():
        raise ValueError("it has no config.json")
    into.mkdir()
    for name in (*files.side_files(path.name for path in folder.iterdir()), *files.weight_files(folder)):
        if is_folder(source) and not is_allowed(folder / name, roots):
            raise ValueError(f"{name} leads outside FORGETD_MODEL_ROOTS")
        if not (folder / name).is_file():
            raise ValueError(f"{name} is missing")
        shutil.copyfile(folder / name, into / name)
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
        folder = Path(snapshot_download(repository, revision=revision, allow_patterns=wanted))
        if (folder / files.INDEX).exists():
            snapshot_download(repository, revision=folder.name, allow_patterns=files.weight_files(folder))
    except Exception as error:
        if is_disk_full(error):
            raise
        reason = str(error).partition("\n")[0]
        raise ValueError(
            f"it is not an allowed folder, and the Hugging Face hub did not provide it ({reason})"
        ) from None
    return folder


def is_disk_full(error: Exception) -> bool:
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)


def _check_config(folder: Path) -> None:
    config = files.read_json(folder / "config.json")
    if config.get("quantization_config"):
        raise ValueError("it is quantised, and quantised weights cannot be trained")
    if "transformers_weights" in config:
        raise ValueError("its config names a weights file of its own")
    # transformers takes `owner/name` here as a kernel to download and run.
    if any("_implementation" in key and "/" in str(value) for key, value in _settings_of(config)):
        raise ValueError("its config asks for a kernel from the hub, and remote code is never run")


def _settings_of(config: dict[str, object]) -> list[tuple[str, object]]:
    nested = [pair for value in config.values() if isinstance(value, dict) for pair in _settings_of(value)]
    return [*config.items(), *nested]
