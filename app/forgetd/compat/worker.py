"""Where the released modules and names of `forgetd_worker` are now."""

MOVED: dict[str, str] = {}
SPLIT: dict[str, tuple[str, ...]] = {}
RENAMED: dict[str, str] = {}
