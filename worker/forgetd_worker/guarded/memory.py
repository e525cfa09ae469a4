"""What a worker remembers of one model between jobs. None of it is stored, and all can be found again."""

from dataclasses import dataclass, field

from forgetd_worker.guarded.discovery import Searches
from forgetd_worker.guarded.neighbours import Neighbourhood
from forgetd_worker.guarded.statistics import Statistics
from forgetd_worker.text.mentions import Mentions
from forgetd_worker.verification.choices import Evaluation
from forgetd_worker.verification.perplexity import KnownLosses


@dataclass
class Memory:
    statistics: Statistics | None = None
    losses: KnownLosses = field(default_factory=KnownLosses)
    evaluation: Evaluation = field(default_factory=Evaluation)
    searches: Searches = field(default_factory=Searches)
    neighbourhood: Neighbourhood = field(default_factory=Neighbourhood)

    def forget(self, mentions: Mentions) -> None:
        self.searches.forget(mentions)
        self.neighbourhood.forget(mentions)
