"""What a worker has found of one model's retain set."""

from dataclasses import dataclass, field

from forgetd_worker.facts.retain.neighbours import Neighbourhood
from forgetd_worker.facts.retain.people import Chats
from forgetd_worker.facts.retain.search import Searches
from forgetd_worker.facts.retain.statistics import Statistics
from forgetd_worker.text.mentions import Mentions


@dataclass
class RetainCache:
    statistics: Statistics | None = None
    searches: Searches = field(default_factory=Searches)
    neighbourhood: Neighbourhood = field(default_factory=Neighbourhood)
    chats: Chats = field(default_factory=Chats)

    def forget(self, mentions: Mentions) -> None:
        self.searches.forget(mentions)
        self.neighbourhood.forget(mentions)
