"""Writing a model's tensors back into the files that it was loaded from.

`save_pretrained` writes only what the loaded class holds, so it would drop a vision tower or a draft head.
"""

import json
import shutil
from collections import defaultdict
from collections.abc import Collection, Mapping
from pathlib import Path

import torch
from safetensors import safe_open
from safetensors.torch import save_file
from transformers import PreTrainedModel
from transformers.core_model_loading import revert_weight_conversion

from forgetd.store.snapshots import tensor_extents
from forgetd_worker.weights import files
from forgetd_worker.weights.language_model import LanguageModel

Tensors = dict[str, torch.Tensor]


def replace_tensors(model: LanguageModel, folder: Path, names: Collection[str] | None = None) -> None:
    """Those parameters, or all. A file may be mapped or linked, so it is replaced and never written to."""
    changed, by_file, shards = (
        _parameters(model.module, names),
        defaultdict[str, Tensors](dict),
        _shards(folder),
    )
    files.check_finite(changed.values())
    for key, tensor in _by_key(model.module, changed, shards).items():
        by_file[shards[key]][key] = tensor
    for name, tensors in by_file.items():
        _rewrite(folder / name, tensors)


def add_tensor(model: LanguageModel, folder: Path, name: str) -> None:
    """A parameter that was tied to another, and so may have no place of its own."""
    tensor, shards = model.module.get_parameter(name).detach(), _shards(folder)
    ((key, tensor),) = revert_weight_conversion(model.module, {name: tensor}).items()
    shard = shards.get(key, max(shards.values()))
    _rewrite(folder / shard, {key: tensor})
    if shard != files.SINGLE_FILE:
        index = files.read_json(folder / files.INDEX)
        index["weight_map"][key] = shard
        (folder / files.INDEX).write_text(json.dumps(index, indent=2) + "\n")


def share_tensors(module: PreTrainedModel, donor: PreTrainedModel, same: Mapping[str, bool]) -> None:
    """By key, `same` says which are the donor's too. One that is converted on loading stays its own."""
    own, donors = (_parameters(one, None) for one in (module, donor))
    stand_ins = {name: tensor.to("meta") for name, tensor in own.items()}
    names = {id(tensor): name for name, tensor in stand_ins.items()}
    for key, tensor in revert_weight_conversion(module, dict(stand_ins)).items():
        if id(tensor) in names and same.get(_as_stored(module, key, same) or key):
            own[names[id(tensor)]].data = donors[names[id(tensor)]].data


def check_places(model: LanguageModel, folder: Path) -> None:
    """A `ValueError` unless every parameter could be written back."""
    every = _parameters(model.module, None)
    empty = {id(tensor): tensor.to("meta") for tensor in every.values()}
    shapes: dict[str, list[int]] = {}
    for name in set((shards := _shards(folder)).values()):
        with safe_open(folder / name, "pt") as file:
            shapes |= {key: file.get_slice(key).get_shape() for key in file.offset_keys()}
    for key, tensor in _by_key(
        model.module, {name: empty[id(own)] for name, own in every.items()}, shards
    ).items():
        if list(tensor.shape) != shapes[key]:
            raise ValueError(f"transformers cannot write {key} back in the checkpoint's layout")


def _parameters(module: PreTrainedModel, names: Collection[str] | None) -> Tensors:
    """A tied one is there under each of its names: a checkpoint may hold it twice."""
    every = dict(module.named_parameters(remove_duplicate=False))
    wanted = {id(every[name]) for name in (every if names is None else names)}
    return {name: tensor for name, tensor in every.items() if id(tensor) in wanted}


def _by_key(module: PreTrainedModel, tensors: Mapping[str, torch.Tensor], keys: Collection[str]) -> Tensors:
    found = Tensors()
    with torch.no_grad():
        converted = revert_weight_conversion(module, dict(tensors))
    for name, tensor in converted.items():
        if key := _as_stored(module, name, keys):
            found[key] = tensor
    placed = set(map(id, found.values()))
    if lost := [name for name, tensor in converted.items() if id(tensor) not in placed]:
        raise ValueError(f"transformers cannot write {lost[0]} back under the checkpoint's own name")
    return found


def _as_stored(module: PreTrainedModel, name: str, keys: Collection[str]) -> str | None:
    prefix = f"{module.base_model_prefix}."
    return next((own for own in (name, name.removeprefix(prefix), prefix + name) if own in keys), None)


def _shards(folder: Path) -> dict[str, str]:
    """By each tensor's key, the file that holds it."""
    found: dict[str, str] = {}
    for name in files.weight_files(folder):
        if name != files.INDEX:
            with safe_open(folder / name, "pt") as file:
                found |= dict.fromkeys(file.offset_keys(), name)
    return found


def _rewrite(path: Path, changed: Tensors) -> None:
    """If they fit their places, the system copies the file and only they are written."""
    new, extents = path.with_suffix(".new"), tensor_extents(path)
    with files.writing(), safe_open(path, "pt") as file:
        if all(key in extents and _is_alike(file.get_tensor(key), own) for key, own in changed.items()):
            with shutil.copyfile(path, new).open("r+b") as target:
                for key, tensor in changed.items():
                    target.seek(extents[key][0])
                    target.write(tensor.detach().cpu().flatten().view(torch.uint8).numpy().data)
        else:
            kept = {key: file.get_tensor(key) for key in file.offset_keys() if key not in changed}
            save_file(kept | _apart(changed), new, file.metadata())
    new.replace(path)


def _is_alike(stored: torch.Tensor, tensor: torch.Tensor) -> bool:
    return (stored.dtype, stored.shape) == (tensor.dtype, tensor.shape)


def _apart(changed: Tensors) -> Tensors:
    """safetensors refuses two that share their memory."""
    tensors, seen = Tensors(), set[int]()
    for key, tensor in changed.items():
        own = tensor.detach().cpu().contiguous()
        tensors[key] = own.clone() if own.data_ptr() in seen else own
        seen.add(own.data_ptr())
    return tensors
