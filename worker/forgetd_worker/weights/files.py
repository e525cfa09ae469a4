"""Which files make a model, and writing a version's folder."""

import errno
import json
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

import torch

from forgetd.disk import file_sha256
from forgetd.errors import UnavailableError
from forgetd.store.snapshots import model_digest
from forgetd_worker.weights.language_model import LanguageModel, checked

SINGLE_FILE = "model.safetensors"
INDEX = "model.safetensors.index.json"
ADAPTER_CONFIG, ADAPTER_WEIGHTS = "adapter_config.json", "adapter_model.safetensors"
_TOKENIZER_FILES = ("tokenizer*.json", "special_tokens_map.json", "added_tokens.json", "merges.txt")
_VOCABULARIES = ("vocab.json", "vocab.txt", "tokenizer.model", "spiece.model", "sentencepiece.bpe.model")
TEXT_FILES = (*_TOKENIZER_FILES, *_VOCABULARIES, "chat_template.jinja", "chat_template.json")
SIDE_FILES = ("config.json", "generation_config.json", *TEXT_FILES)
# What servers and people read, and forgetd does not.
CARRIED_FILES = (
    "*processor_config.json",
    "tekken.json",
    "README.md",
    "LICEN[CS]E*",
    "NOTICE*",
    "USE_POLICY.md",
)
DISK_FAULTS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EIO, errno.EROFS, errno.ESTALE)
NO_PICKLES = "Pickled weights are never loaded: convert them first"
_SHARD = re.compile(r"[\w.-]+\.safetensors", re.ASCII)


def side_files(names: Iterable[str], patterns: Sequence[str] = (*SIDE_FILES, *CARRIED_FILES)) -> list[str]:
    """An allowlist: pickles, code, training data and other copies of the weights never reach the store."""
    return [name for name in names if "/" not in name and any(fnmatch(name, known) for known in patterns)]


def weight_files(folder: Path) -> list[str]:
    """The names that transformers would read, with the same preference for a single file."""
    if (folder / SINGLE_FILE).exists():
        return [SINGLE_FILE]
    if not (folder / INDEX).exists():
        raise ValueError(f"it has no {SINGLE_FILE}. {NO_PICKLES}")
    listed = read_json(folder / INDEX).get("weight_map")
    shards = sorted(set(map(str, listed.values()))) if isinstance(listed, dict) else []
    if not shards or not all(_SHARD.fullmatch(shard) for shard in shards):
        raise ValueError(f"{INDEX} must list safetensors files in the same folder")
    return [INDEX, *shards]


def weights_digest(folder: Path) -> str:
    return model_digest({name: file_sha256(folder / name) for name in weight_files(folder)})


def save(model: LanguageModel, folder: Path) -> None:
    """Write the model's weights alone, into a new folder.

    transformers 5 rewrites a config in ways that servers on version 4 misread, so its copy is not kept.
    """
    check_finite(model.module.parameters())
    with writing():
        model.module.save_pretrained(folder)
    keep = weight_files(folder)
    for path in folder.iterdir():
        if path.name not in keep:
            path.unlink()


def check_finite(weights: Iterable[torch.Tensor]) -> None:
    """No gate would see a weight that its texts do not use."""
    for weight in weights:
        if weight.numel():
            checked(torch.stack(weight.detach().aminmax()))


@contextmanager
def writing() -> Iterator[None]:
    """A disk's fault may pass. Libraries in Rust, and shutil for a tree, name it only in their message."""
    try:
        yield
    except Exception as error:
        for cause in causes(error):
            for number in DISK_FAULTS:
                signs = (f"(os error {number})", f"[Errno {number}]")
                if any(sign in str(cause) for sign in signs):
                    detail = f"The worker cannot write to its disk: {os.strerror(number)}."
                    raise UnavailableError("storage_error", detail) from error
        raise


def causes(error: BaseException | None) -> Iterator[BaseException]:
    """The error, and those that it was raised from."""
    while error is not None:
        yield error
        error = error.__cause__


def declare_dtype(folder: Path, dtype: str) -> None:
    """Make a plain `from_pretrained` load the dtype that is measured. Nothing else in the config changes."""
    config = read_json(folder / "config.json")
    keys = [key for key in ("dtype", "torch_dtype") if key in config] or ["torch_dtype"]
    if any(config.get(key) != dtype for key in keys):
        declare(folder, dict.fromkeys(keys, dtype))


def declare(folder: Path, settings: dict[str, Any]) -> None:
    path = folder / "config.json"
    path.write_text(json.dumps(read_json(path) | settings, indent=2) + "\n")


def read_json(path: Path) -> dict[str, Any]:
    try:
        value = json.loads(path.read_bytes())
    except ValueError:
        value = None
    if not isinstance(value, dict):
        raise ValueError(f"{path.name} is not a JSON object")
    return value
