"""The methods by name. `forgetd.methods` tells the API of each, and says which standard judges it."""

from collections.abc import Callable
from typing import Any

from forgetd_worker.request import Request
from forgetd_worker.unlearning.ascent import kul, seul
from forgetd_worker.unlearning.guarded.method import Guarded
from forgetd_worker.unlearning.method import Method
from forgetd_worker.unlearning.npo import Npo

REGISTRY: dict[str, Callable[[Any, int], Method]] = {
    "seul_guarded": Guarded,
    "seul": seul,
    "kul": kul,
    "npo": Npo,
}


def method_for(request: Request) -> Method:
    return REGISTRY[request.method](request.method_settings, request.seed)
