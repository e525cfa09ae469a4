"""A job uses its freed memory again, and gives it back."""

import os
import platform
import resource

import psutil
import pytest
import torch

from forgetd_worker.runtime import heap
from tests.support.servers import eventually

pytestmark = pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="other allocators are left alone")
SIZE = 2**27


def fill():
    torch.ones(SIZE, dtype=torch.uint8)


def faults_of_a_fill():
    before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
    fill()
    return resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before


def resident():
    return psutil.Process().memory_info().rss


@pytest.fixture
def free(monkeypatch):
    amount = [heap.PLENTY]
    monkeypatch.setattr(heap, "free_memory", lambda: amount[0])
    was_keeping = os.environ.get("MALLOC_MMAP_MAX_") == "0"  # as `make test` does
    monkeypatch.delenv("MALLOC_MMAP_MAX_", raising=False)
    with heap.reusing_memory():
        pass  # What earlier tests have freed is given back.
    yield amount
    heap._set({heap._MMAP_MAX: 0, heap._TRIM_THRESHOLD: 2**29} if was_keeping else {})


def test_a_freed_tensor_s_pages_are_used_again_and_given_back_at_the_end(free):
    afresh = faults_of_a_fill()
    with heap.reusing_memory():
        assert min(faults_of_a_fill() for _ in range(8)) < afresh / 2
        held = resident()
    assert resident() < held - SIZE / 2


def test_they_are_given_back_as_soon_as_memory_is_short(free):
    with heap.reusing_memory():
        fill()
        held, free[0] = resident(), heap.PLENTY - 1
        eventually(lambda: resident() < held - SIZE / 2)


@pytest.mark.parametrize("cause", ["short", "set by the operator"])
def test_nothing_is_kept(free, monkeypatch, cause):
    if cause == "short":
        free[0] = heap.PLENTY - 1
    else:
        monkeypatch.setenv("MALLOC_MMAP_MAX_", "65536")
    with heap.reusing_memory():
        before = resident()
        fill()
        assert resident() < before + SIZE / 2
