"""What a worker has found of one model's retain set, and how that follows what is stored."""

from dataclasses import dataclass, field

from forgetd.models.retained import Retained, Survey
from forgetd_worker.facts.retain import surveying
from forgetd_worker.facts.retain.neighbourhood import Neighbourhood
from forgetd_worker.facts.retain.people import Chats
from forgetd_worker.facts.retain.search import Searches
from forgetd_worker.facts.retain.statistics import Statistics
from forgetd_worker.request import Request
from forgetd_worker.text.mentions import Mentions
from forgetd_worker.weights.language_model import LanguageModel


@dataclass
class RetainCache:
    statistics: Statistics | None = None
    searches: Searches = field(default_factory=Searches)
    neighbourhood: Neighbourhood = field(default_factory=Neighbourhood)
    chats: Chats = field(default_factory=Chats)
    survey: Survey | None = None
    revision: str = ""  # of the stored set that this one has grown from
    searched_at: str = ""  # a revision

    def forget(self, mentions: Mentions) -> None:
        self.searches.forget(mentions)
        self.neighbourhood.forget(mentions)
        if self.survey:
            facts = [fact for fact in self.survey.facts if not mentions.occur_in(fact.text)]
            self._hold_out(Survey(version=self.survey.version, facts=facts))

    def drop_stale_searches(self, stored: Retained) -> None:
        """Another worker's job may have erased someone whom they had met, and who is no longer listed."""
        if stored.revision != self.searched_at:
            self.searches, self.searched_at = Searches(), stored.revision

    def follow(self, model: LanguageModel, stored: Retained) -> None:
        """After a restart, or another worker's job."""
        if stored.revision != self.revision:
            self._hold_out(stored.survey)
            self.neighbourhood.restore(model, stored)
            self.revision = stored.revision

    def survey_once(self, head: LanguageModel, request: Request, subject: Mentions) -> None:
        """The operator's texts are to be protected, so nobody in them is held out."""
        known = self.neighbourhood.apart_from(subject)
        if self.survey or not surveying.is_crowded(known):
            return
        known += self.neighbourhood.older.apart_from(subject) + self.neighbourhood.distant.apart_from(subject)
        left_out = Mentions([*subject.values, *request.everyone_erased.values])
        drawn, others = surveying.survey(head, known, left_out, request.seed)
        numbers = (span.of(own.text) for own in drawn for span in surveying.telling_identifiers(own.text))
        signs = Mentions([*numbers, *(fact.name for fact in drawn)])
        given = Mentions(value for text in request.texts.retain for value in signs.found_in(text))
        facts = [fact for fact in drawn if not given.occur_in(fact.text)]
        self._hold_out(Survey(version=request.head_version, facts=facts))
        self.neighbourhood.forget(self.neighbourhood.unprotected)
        self.neighbourhood.add_as_older(head, others)

    def stored(self) -> Retained:
        own = self.neighbourhood
        recent, older, distant = (pool.stored() for pool in (own.recent, own.older, own.distant))
        return Retained(
            revision=self.revision, recent=recent, older=older, distant=distant, survey=self.survey
        )

    def _hold_out(self, survey: Survey | None) -> None:
        facts = survey.facts if survey else []
        self.survey = survey
        self.neighbourhood.unprotected = Mentions(own for fact in facts for own in (fact.name, fact.value))
