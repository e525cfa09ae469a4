"""transformers downloads and runs compiled kernels from the hub for some layers. That is remote code."""

import os
from typing import Any, NoReturn

from transformers.integrations import hub_kernels


def forbid_hub_kernels() -> None:
    """With the variable, layers use their own torch code. Flash attention and RWKV do not read it."""
    os.environ["USE_HUB_KERNELS"] = "NO"
    vars(hub_kernels)["get_kernel_hub"] = _refuse


def _refuse(*_: Any, **__: Any) -> NoReturn:
    raise ImportError("it needs a kernel from the hub, and remote code is never run")
