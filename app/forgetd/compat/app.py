"""Where the released modules and names of `forgetd` are now."""

MOVED: dict[str, str] = {}
SPLIT: dict[str, tuple[str, ...]] = {}
RENAMED: dict[str, str] = {}
