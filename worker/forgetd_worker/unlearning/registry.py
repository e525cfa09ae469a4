"""The methods by name. `forgetd.methods` tells the API of each, and says which standard judges it."""

from collections.abc import Callable
from typing import Any

from forgetd_worker.request import Request
from forgetd_worker.unlearning.guarded.method import Guarded
from forgetd_worker.unlearning.kul import Kul
from forgetd_worker.unlearning.method import Method
from forgetd_worker.unlearning.npo import Npo
from forgetd_worker.unlearning.seul import Seul

REGISTRY: dict[str, Callable[[Any, int], Method]] = {
    "seul_guarded": Guarded,
    "seul": Seul,
    "kul": Kul,
    "npo": Npo,
}


def method_for(request: Request) -> Method:
    return REGISTRY[request.method](request.method_settings, request.seed)
