"""How much work goes into one batch. It follows the free memory."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

import torch
from torch.cuda import mem_get_info, memory_allocated, memory_reserved
from transformers import PreTrainedModel

from forgetd.errors import UnavailableError
from forgetd.host import free_memory
from forgetd_worker.weights.caches import recurrent_bytes, token_bytes

USUAL_TOKENS = 1024  # in a pass on a CPU, where more are no faster
SMALLEST_SHARE = 2**-11  # Every batch is then a single row.
_MOST_TOKENS, _MOST_ROWS = 2**14, {"cpu": 512, "cuda": 2048}
_MOST_SPARE_BYTES = 3 * 2**30
# Smaller batches are slower on a CPU, and larger ones hardly faster.
_FEWEST_TOKENS, _CPU_BATCH_BYTES = 256, 2**29
_ACTIVATION_BYTES = 34  # for a token, layer and unit of width, when training in 16 bits (arXiv 2205.05198)
_REFUSALS = ("DefaultCPUAllocator", "CUDA error: out of memory", "CUBLAS_STATUS_ALLOC_FAILED")
_MOST_PADDING = 1 / 16  # of a full pass: about what it costs to start another
_STATE_COPIES = 3  # A step of a recurrent layer, or a copy of rows, makes new states beside the old.
_LOGIT_BYTES = 12  # three float32 copies

Item = TypeVar("Item")
_share: ContextVar[float] = ContextVar("share", default=1.0)


@contextmanager
def limited_to(share: float) -> Iterator[None]:
    """Every batch is this share of its usual size, for a job that has run out of memory before."""
    token = _share.set(share)
    try:
        yield
    finally:
        _share.reset(token)


def is_out_of_memory(error: Exception) -> bool:
    """torch reports a refusal by the CPU, the CUDA driver or cuBLAS as a plain `RuntimeError`."""
    is_refused = isinstance(error, RuntimeError) and any(sign in str(error) for sign in _REFUSALS)
    return is_refused or isinstance(error, MemoryError | torch.OutOfMemoryError)


@contextmanager
def whatever_the_batch(what: str) -> Iterator[None]:
    """For memory that smaller batches would not save."""
    try:
        yield
    except Exception as error:
        if is_out_of_memory(error):
            raise UnavailableError("out_of_memory", f"The worker has too little memory for {what}.") from None
        raise


def tokens_per_pass(module: PreTrainedModel) -> int:
    """With room for a backward pass."""
    logits = _LOGIT_BYTES * module.config.get_text_config().vocab_size
    each = _ACTIVATION_BYTES * _layers_by_width(module) * module.dtype.itemsize // 2 + logits
    if (budget := _gpu_budget(module)) is None:
        most = min(max(_cpu_budget(module) // each, _FEWEST_TOKENS), USUAL_TOKENS)
    else:
        most = min(budget // each, _MOST_TOKENS)
    return max(int(most * _share.get()), 1)


def is_tight(module: PreTrainedModel) -> bool:
    """Memory is so short that time is worth giving for it."""
    return _share.get() < 1 or (module.device.type == "cuda" and tokens_per_pass(module) < USUAL_TOKENS)


def in_batches(items: Iterable[Item], length: Callable[[Item], int], most_tokens: int) -> list[list[Item]]:
    """The items in order, in groups that stay within `most_tokens` when padded."""
    groups: list[list[Item]] = []
    width = 0
    for item in items:
        width = max(width, length(item))
        if not groups or width * (len(groups[-1]) + 1) > most_tokens:
            groups.append([])
            width = length(item)
        groups[-1].append(item)
    return groups


def by_length(lengths: Mapping[Item, int], most_tokens: int, most_rows: int) -> list[list[Item]]:
    """The longest first, in groups that stay within both limits and have little padding."""
    groups, padding = list[list[Item]](), 0
    for item in sorted(lengths, key=lambda item: -lengths[item]):
        size, width = (len(groups[-1]), lengths[groups[-1][0]]) if groups else (most_rows, 0)
        padding += width - lengths[item]
        if size >= most_rows or width * (size + 1) > most_tokens or padding > _MOST_PADDING * most_tokens:
            groups.append([])
            padding = 0
        groups[-1].append(item)
    return groups


def rows_that_fit(module: PreTrainedModel, length: int) -> int:
    """How many sequences to decode at once, with their keys and values beside any state."""
    budget, config = _gpu_budget(module), module.config.get_text_config()
    token = token_bytes(module) or 2 * _layers_by_width(module) * module.dtype.itemsize
    each = token * length + _LOGIT_BYTES * config.vocab_size
    each += _STATE_COPIES * recurrent_bytes(module)
    most = min((_cpu_budget(module) if budget is None else budget) // each, _MOST_ROWS[module.device.type])
    return max(int(most * _share.get()), 1)


def spare_bytes() -> int:
    """Of the host's memory, for what only saves time."""
    return int(min(free_memory() // 3, _MOST_SPARE_BYTES) * _share.get())


def free_bytes(module: PreTrainedModel) -> int:
    """Where the model lies."""
    return free_memory() if (budget := _gpu_budget(module)) is None else 2 * budget


def _cpu_budget(module: PreTrainedModel) -> int:
    """At most a third of what is free, since a process that takes too much is killed and cannot try again."""
    return min(free_memory() // 3, max(module.get_memory_footprint() // 4, _CPU_BATCH_BYTES))


def _gpu_budget(module: PreTrainedModel) -> int | None:
    """Half of what is free on the fullest of the model's GPUs, counting what torch holds but does not use."""
    if module.device.type != "cuda":
        return None
    gpus = {weight.device for weight in module.parameters()}
    return min(mem_get_info(gpu)[0] + memory_reserved(gpu) - memory_allocated(gpu) for gpu in gpus) // 2


def _layers_by_width(module: PreTrainedModel) -> int:
    config = module.config.get_text_config()
    return int(getattr(config, "num_hidden_layers", 32) * getattr(config, "hidden_size", 4096))
