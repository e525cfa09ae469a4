"""What a worker remembers of one model between jobs. All of it is stored, or can be found again."""

from dataclasses import dataclass, field

from forgetd_worker.facts.discovery.census import Census
from forgetd_worker.facts.retain.cache import RetainCache
from forgetd_worker.text.mentions import Mentions
from forgetd_worker.verification.choices import Evaluation
from forgetd_worker.verification.perplexity import KnownLosses


@dataclass
class Memory(RetainCache):
    losses: KnownLosses = field(default_factory=KnownLosses)
    evaluation: Evaluation = field(default_factory=Evaluation)
    census: Census = field(default_factory=Census)

    def forget(self, mentions: Mentions) -> None:
        super().forget(mentions)
        self.census.forget(mentions)
