"""Refusing a model whose settings would make transformers run code, or read files outside its folder."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from forgetd_worker.weights.files import read_json

# Each setting in these files becomes an argument of the tokenizer, but for those that transformers replaces.
_REPLACED = {
    "tokenizer_config.json": ("tokenizer_file", "special_tokens_map_file"),
    "special_tokens_map.json": (),
}


def check_configs(folder: Path) -> None:
    """A `ValueError` says what is wrong."""
    config = read_json(folder / "config.json")
    if config.get("quantization_config"):
        raise ValueError("it is quantised, and quantised weights cannot be trained")
    if "transformers_weights" in config:
        raise ValueError("its config names a weights file of its own")
    # transformers takes `owner/name` here as a kernel to download and run.
    if any("_implementation" in key and "/" in str(value) for key, value in _settings_of(config)):
        raise ValueError("its config asks for a kernel from the hub, and remote code is never run")
    for name, replaced in _REPLACED.items():
        settings = read_json(folder / name) if (folder / name).exists() else {}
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
