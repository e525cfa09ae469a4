"""What this machine has left."""

from contextlib import suppress
from pathlib import Path

import psutil

_CONTAINER_LIMITS = (Path("/sys/fs/cgroup/memory.max"), Path("/sys/fs/cgroup/memory/memory.limit_in_bytes"))


def free_memory(*, with_children: bool = False) -> int:
    """In bytes. A container's limit counts, less what this process holds."""
    free, own = psutil.virtual_memory().available, psutil.Process()
    held = own.memory_info().rss
    for child in own.children(recursive=True) if with_children else ():
        with suppress(psutil.NoSuchProcess):
            held += child.memory_info().rss
    for limit in _CONTAINER_LIMITS:
        with suppress(OSError, ValueError):
            free = min(free, int(limit.read_text()) - held)
    return int(free)
