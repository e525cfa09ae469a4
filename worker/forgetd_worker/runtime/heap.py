"""Letting a job use again the memory that it has freed.

glibc maps each large tensor afresh, and the kernel then clears it a page at a time. On a CPU that can take a
third of a job. Memory that stays with the process is fragmented, so this is done only while there is plenty.
"""

import ctypes
import os
from collections.abc import Iterator
from contextlib import contextmanager

from forgetd.host import free_memory
from forgetd.repeating import repeating

PLENTY = 8 * 2**30
_GLANCE_SECONDS = 0.25
_TRIM_THRESHOLD, _MMAP_THRESHOLD, _MMAP_MAX = -1, -3, -4  # mallopt(3)
_KEEPING = {_MMAP_MAX: 0, _TRIM_THRESHOLD: -1}
_USUAL = {_MMAP_MAX: 2**16, _MMAP_THRESHOLD: 2**25, _TRIM_THRESHOLD: 2**26}  # where glibc would settle
_libc = ctypes.CDLL(None)


@contextmanager
def reusing_memory() -> Iterator[None]:
    """It is all given back at the end, or as soon as memory is no longer plentiful."""
    is_ours = hasattr(_libc, "malloc_trim") and "MALLOC_MMAP_MAX_" not in os.environ
    is_keeping = is_ours and free_memory() >= PLENTY

    def stop(*, if_short: bool) -> None:
        nonlocal is_keeping
        if is_keeping and not (if_short and free_memory() >= PLENTY):
            is_keeping = False
            _set(_USUAL)
            _libc.malloc_trim(0)

    _set(_KEEPING if is_keeping else {})
    try:
        with repeating(lambda: stop(if_short=True), _GLANCE_SECONDS):
            yield
    finally:
        stop(if_short=False)


def _set(options: dict[int, int]) -> None:
    for option, value in options.items():
        _libc.mallopt(option, value)
