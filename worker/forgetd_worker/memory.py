"""What a worker remembers of one model between jobs. None of it is stored, and all can be found again."""

from dataclasses import dataclass, field

from forgetd_worker.facts.retain.cache import RetainCache
from forgetd_worker.verification.choices import Evaluation
from forgetd_worker.verification.perplexity import KnownLosses


@dataclass
class Memory(RetainCache):
    losses: KnownLosses = field(default_factory=KnownLosses)
    evaluation: Evaluation = field(default_factory=Evaluation)
