"""Putting a model on one device, or spreading its blocks over several with Accelerate's device map."""

import gc
from collections.abc import Iterator, Sequence
from itertools import accumulate

import torch
from accelerate import dispatch_model
from torch import nn
from transformers import PreTrainedModel

from forgetd.errors import JobError


def choose_devices(setting: str) -> list[torch.device]:
    if setting == "auto":
        return [torch.device("cuda" if torch.cuda.is_available() else "cpu")]
    devices, count = [torch.device(name) for name in setting.split(",")], torch.cuda.device_count()
    if missing := [gpu for gpu in devices if gpu.type == "cuda" and (gpu.index or 0) >= count]:
        raise JobError("no_such_device", f"FORGETD_DEVICE names {missing[0]}, but torch sees {count} GPUs.")
    return devices


def choose_device(setting: str) -> torch.device:
    """The first, which also holds the helper models."""
    return choose_devices(setting)[0]


def has_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return bool(torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported())


def place(module: nn.Module, devices: Sequence[torch.device]) -> None:
    """Inputs and logits are always on the first device."""
    if len(devices) == 1 or not blocks(module):
        module.to(devices[0])
    else:
        gc.collect()  # Accelerate's hooks form cycles, so a model that was dropped still fills the devices.
        skipped = getattr(module, "_skip_keys_device_placement", None)
        dispatch_model(module, device_map(module, devices), devices[0], skip_keys=skipped)


def blocks(module: nn.Module) -> list[tuple[str, nn.Module]]:
    """The language model's, which a vision tower may outweigh."""
    own = set((module.get_decoder() if isinstance(module, PreTrainedModel) else module).modules())
    lists = [pair for pair in module.named_modules() if isinstance(pair[1], nn.ModuleList)]
    lists = [pair for pair in lists if pair[1] in own] or lists
    if not lists:
        return []
    name, largest = max(lists, key=lambda pair: _size(pair[1]))
    return [(f"{name}.{index}", block) for index, block in enumerate(largest)]


def device_map(module: nn.Module, devices: Sequence[torch.device]) -> dict[str, str]:
    """The blocks in order, so that each device holds an equal share of all the weights."""
    sizes, total = {name: _size(block) for name, block in blocks(module)}, _size(module)
    found = dict.fromkeys(_beside(module, "", next(iter(sizes)).rpartition(".")[0]), str(devices[0]))
    starts = accumulate(sizes.values(), initial=total - sum(sizes.values()))
    for (name, size), start in zip(sizes.items(), starts, strict=False):
        found[name] = str(devices[len(devices) * (start + size // 2) // total])
    return found


def _beside(module: nn.Module, prefix: str, path: str) -> Iterator[str]:
    """The names of everything but the module at `path`."""
    yield from (prefix + name for name, _ in module.named_parameters(recurse=False))
    yield from (prefix + name for name, _ in module.named_buffers(recurse=False))
    for name, child in module.named_children():
        if path.startswith(f"{prefix}{name}."):
            yield from _beside(child, f"{prefix}{name}.", path)
        elif prefix + name != path:
            yield prefix + name


def _size(module: nn.Module) -> int:
    return sum(weight.numel() for weight in module.parameters())
