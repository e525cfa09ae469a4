"""Copying a model's files from the Hugging Face hub or from an allowed folder, and refusing unsafe ones."""

import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from huggingface_hub import HfApi, hf_hub_download, snapshot_download
from huggingface_hub.errors import (
    EntryNotFoundError,
    GatedRepoError,
    HfHubHTTPError,
    OfflineModeIsEnabled,
    RepositoryNotFoundError,
    RevisionNotFoundError,
    XetDownloadError,
)

from forgetd.errors import UnavailableError
from forgetd.models.sources import is_allowed, is_folder, real_path
from forgetd_worker.weights import files

_ALSO_REGISTERED = (*files.CARRIED_FILES, files.ADAPTER_CONFIG, files.ADAPTER_WEIGHTS)
_REFUSALS = {
    GatedRepoError: "it is gated: accept its terms on the hub, and give the worker that account's HF_TOKEN",
    RepositoryNotFoundError: "there is no such repository, or it is private and the worker needs HF_TOKEN",
    RevisionNotFoundError: "the repository has no such revision",
}
_NETWORK_ERRORS = ("TransportError", "ConnectionError", "TimeoutError")  # whichever client the hub uses
# Each setting in these files becomes an argument of the tokenizer, but for those that transformers replaces.
_REPLACED = {
    "tokenizer_config.json": ("tokenizer_file", "special_tokens_map_file"),
    "special_tokens_map.json": (),
}


def fetch(source: str, revision: str | None, roots: Sequence[Path], into: Path) -> str | None:
    """Copy the files that make the model. Returns the hub's commit. A `ValueError` says what is wrong."""
    (found := Origin.of(source, revision, roots)).copy_model(into)
    return found.commit


@dataclass(frozen=True)
class Origin:
    """A folder of the operator's, or of the hub's cache."""

    folder: Path
    roots: Sequence[Path] | None  # None for the cache, whose links are its client's own

    @classmethod
    def of(cls, source: str, revision: str | None, roots: Sequence[Path]) -> Self:
        if not is_folder(source):
            return cls(download(source, revision, _ALSO_REGISTERED), None)
        if not is_allowed(folder := Path(source), roots):  # It may have become a link since it was named.
            raise ValueError("its folder leads outside FORGETD_MODEL_ROOTS")
        if not folder.is_dir():
            raise ValueError("the worker sees no such folder")
        return cls(folder, roots)

    @property
    def commit(self) -> str | None:
        return self.folder.name if self.roots is None else None

    @cached_property
    def names(self) -> set[str]:
        return {path.name for path in self.folder.iterdir()}

    @property
    def weights(self) -> list[str]:
        """The file, or the index of the files, if it has a whole model's."""
        return [name for name in (files.SINGLE_FILE, files.INDEX) if name in self.names][:1]

    def copy_model(self, into: Path) -> None:
        self.copy(["config.json", *files.side_files(self.names - {"config.json"}), *self.weights], into)
        self.copy(files.weight_files(into)[1:], into)  # The shards, by the copy of their index.
        check_configs(into)

    def copy_adapter(self, into: Path) -> None:
        if files.ADAPTER_WEIGHTS not in self.names:
            raise ValueError(f"it has no {files.ADAPTER_WEIGHTS}. {files.NO_PICKLES}")
        self.copy([files.ADAPTER_CONFIG, files.ADAPTER_WEIGHTS], into)

    def copy_tokenizer(self, over: Path) -> None:
        """An adapter was trained with the tokenizer and chat template beside it, if it has any."""
        if "tokenizer.json" in self.names:
            for name in files.side_files((path.name for path in over.iterdir()), files.TEXT_FILES):
                (over / name).unlink()
        self.copy(files.side_files(self.names, files.TEXT_FILES), over)
        check_configs(over)

    def copy(self, names: Sequence[str], into: Path) -> None:
        with files.writing():
            into.mkdir(exist_ok=True)
            for name in names:
                path = real_path(self.folder / name)
                if self.roots is not None and not is_allowed(path, self.roots):
                    raise ValueError(f"{name} leads outside FORGETD_MODEL_ROOTS")
                if not path.is_file():
                    raise ValueError(f"it has no {name}")
                shutil.copyfile(path, into / name)


def locate(name: str) -> Path:
    """The folder of a helper model that the operator named: a folder as it is, or else the hub's copy."""
    folder = Path(name) if Path(name).is_dir() else download(name)
    check_configs(folder)
    return folder


def download(repository: str, revision: str | None = None, also: Sequence[str] = ()) -> Path:
    """The hub cache's folder of a model, after fetching only the files that it needs."""
    if revision and ".." in revision:  # The hub's client makes a path of it.
        raise ValueError("a revision cannot hold `..`")
    folder = _snapshot(repository, revision, [*files.SIDE_FILES, files.SINGLE_FILE, files.INDEX, *also])
    if (folder / files.INDEX).exists():
        _snapshot(repository, folder.name, files.weight_files(folder))
    return folder


def _commit(repository: str, revision: str | None) -> str:
    """A mirror's listing can name another commit than the one whose files it has."""
    try:
        return Path(hf_hub_download(repository, "config.json", revision=revision)).parent.name
    except EntryNotFoundError:
        with suppress(EntryNotFoundError):
            return Path(hf_hub_download(repository, files.ADAPTER_CONFIG, revision=revision)).parent.name
        raise


def _snapshot(repository: str, revision: str | None, wanted: list[str]) -> Path:
    try:
        with files.writing():
            commit = _commit(repository, revision)
            folder = Path(snapshot_download(repository, revision=commit, allow_patterns=wanted))
            if not any(
                (folder / name).exists() for name in (files.SINGLE_FILE, files.INDEX, files.ADAPTER_WEIGHTS)
            ):
                HfApi().list_repo_files(repository, revision=commit)  # The cache may have hidden an outage.
            return folder
    except UnavailableError:
        raise
    except Exception as error:
        if fault := _passing_fault(error):  # Its message may hold a signed address.
            detail = f"The Hugging Face hub did not provide the model: {fault}."
            raise UnavailableError("hub_unavailable", detail) from None
        detail = f"it is not an allowed folder, and the Hugging Face hub did not provide it ({_why(error)})"
        raise ValueError(detail) from None


def _why(error: Exception) -> str:
    """The first line of the client's own message is often only a status."""
    for cause in files.causes(error):
        for kind, reason in _REFUSALS.items():
            if isinstance(cause, kind):
                return reason
    return str(error).partition("\n")[0]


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


def check_configs(folder: Path) -> None:
    """A `ValueError` for settings that would make transformers run code, or read outside the folder."""
    config = files.read_json(folder / "config.json")
    if config.get("quantization_config"):
        raise ValueError("it is quantised, and quantised weights cannot be trained")
    if "transformers_weights" in config:
        raise ValueError("its config names a weights file of its own")
    # transformers takes `owner/name` here as a kernel to download and run.
    if any("_implementation" in key and "/" in str(value) for key, value in _settings_of(config)):
        raise ValueError("its config asks for a kernel from the hub, and remote code is never run")
    for name, replaced in _REPLACED.items():
        settings = files.read_json(folder / name) if (folder / name).exists() else {}
        if any(_names_a_file(key, value) for key, value in settings.items() if key not in replaced):
            raise ValueError(f"its {name} names a file of its own")


def _settings_of(config: dict[str, Any]) -> Iterator[tuple[str, object]]:
    for key, value in config.items():
        yield key, value
        yield from _settings_of(value) if isinstance(value, dict) else ()


def _names_a_file(key: str, value: object) -> bool:
    if key in ("gguf_file", "vocab", "merges"):
        return isinstance(value, str)
    if key == "init_inputs":  # The same, by position.
        return bool(value)
    if key == "fast_tokenizer_files":
        return "/" in str(value)
    # Many older models keep a path on their author's machine here, which leads nowhere and does no harm.
    return key.endswith("_file") and isinstance(value, str) and os.path.lexists(value)
