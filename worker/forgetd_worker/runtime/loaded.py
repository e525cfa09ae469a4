"""The models that a worker keeps in memory from one job to the next."""

from dataclasses import dataclass

from forgetd_worker.annotation.annotator import Annotator
from forgetd_worker.weights.workspace import ModelCache


@dataclass
class Loaded:
    cache: ModelCache
    annotator: Annotator
