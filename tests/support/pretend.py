"""Makes `cpu:0` and `cpu:1` as strict as two GPUs: a tensor remembers its device, and mixing two is an error.

torch itself drops the index of a CPU device, so a tensor that is left on the wrong one would go unnoticed.
The plain `cpu` stands for the host.
"""

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

_ACROSS = {
    "copy_",
    "__set__",
    "_has_compatible_shallow_copy_type",
    "backward",
    "_fused_adam_",
    "_foreach_add_",
}
_INDEXING = {"__getitem__", "__setitem__"}


def index_of(tensor):
    return getattr(tensor.untyped_storage(), "pretended", None)


def _tensors(values):
    return [one for one in tree_leaves(values) if isinstance(one, torch.Tensor)]


def _on_the_host(value):
    return "cpu" if isinstance(value, str | torch.device) and str(value).startswith("cpu:") else value


def _put(values, index):
    for tensor in _tensors(values):
        tensor.untyped_storage().pretended = index
    return values


class PretendDevices(TorchFunctionMode):
    def __torch_function__(self, func, _types, args=(), kwargs=None):
        kwargs, name = kwargs or {}, getattr(func, "__name__", "")
        if func == torch.Tensor.device.__get__ and (index := index_of(args[0])) is not None:
            return torch.device("cpu", index)
        if func in (torch.device, torch._C._nn._parse_to):
            return func(*args, **kwargs)
        if func == torch.Tensor.is_cpu.__get__:
            return index_of(args[0]) is None
        result = func(*map(_on_the_host, args), **{key: _on_the_host(one) for key, one in kwargs.items()})
        if name in _ACROSS or (not _tensors(result) and name != "__setitem__"):
            return result
        if func is torch.autograd.grad:
            return tuple(
                _put(one.clone(), index_of(source)) for one, source in zip(result, args[1], strict=True)
            )
        if name == "__deepcopy__":
            return _put(result, index_of(args[0]))
        if name in ("to", "cpu", "type_as"):
            index = self._target(name, args, kwargs)
            return _put(result if index == index_of(args[0]) else result.clone(), index)
        if kwargs.get("device") is not None:
            return _put(result, torch.device(kwargs["device"]).index)
        return _put(result, self._common(name, args, kwargs))

    def _target(self, name, args, kwargs):
        for given in (*args[1:], kwargs.get("device")):
            if isinstance(given, torch.Tensor):
                return index_of(given)
            if isinstance(given, str | torch.device):
                return torch.device(given).index
        return None if name == "cpu" else index_of(args[0])

    def _common(self, name, args, kwargs):
        tensors = _tensors((args, kwargs))
        if name in _INDEXING:  # An index may be on the host.
            tensors = [
                args[0],
                *(one for one in _tensors(args[1]) if index_of(one) is not None),
                *_tensors(args[2:]),
            ]
        found = {index_of(one) for one in tensors if one.dim() or index_of(one) is not None}
        if len(found) > 1:
            raise RuntimeError(f"{name} got tensors on several devices: {found}")
        return next(iter(found), None)
