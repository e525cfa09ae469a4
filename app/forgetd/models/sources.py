"""Where a model may come from: the Hugging Face hub, or a folder under an allowed root."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from forgetd.errors import InvalidInputError

_HUB_ID = re.compile(r"\w[\w.-]{0,95}(/\w[\w.-]{0,95})?", re.ASCII)


def resolve_source(source: str, roots: Sequence[Path], field: str = "source") -> str:
    """An absolute folder, or a hub id. As in transformers, an allowed folder wins over an id."""
    candidates = [real_path(base / os.path.expanduser(source)) for base in (Path.cwd(), *roots)]  # noqa: PTH111
    allowed = [folder for folder in candidates if is_allowed(folder, roots)]
    for folder in allowed:
        if os.path.isdir(folder):  # noqa: PTH112 - Path.is_dir raises on a name that is too long
            return str(folder)
    if _HUB_ID.fullmatch(source):
        return source
    if allowed and source.startswith(("/", ".", "~")):
        return str(allowed[0])  # Only the workers need to see the folder.
    detail = f"The {field} is neither a Hugging Face id nor a folder under FORGETD_MODEL_ROOTS"
    raise InvalidInputError("source_not_allowed", detail, [field])


def is_folder(resolved_source: str) -> bool:
    return Path(resolved_source).is_absolute()


def is_allowed(path: Path, roots: Sequence[Path]) -> bool:
    """Whether `path` lies under a root once `..` and links are followed."""
    return any(real_path(path).is_relative_to(root) for root in roots)


def real_path(path: Path) -> Path:
    return Path(os.path.realpath(path))  # Unlike Path.resolve, this does not raise on a loop of links.
