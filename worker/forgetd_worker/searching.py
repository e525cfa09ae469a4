"""The pipeline's search by name: what it adds to a request, and what it tells the report."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import regex

from forgetd.errors import JobError
from forgetd.files.names import of_a_person, plain
from forgetd.reports.schema import Search
from forgetd.requests.findings import StoredFinding, StoredFindings
from forgetd_worker.annotation.annotator import Annotator
from forgetd_worker.annotation.subject import SubjectMentions, name_parts
from forgetd_worker.facts.attributes import attribute_named, attribute_of, in_english
from forgetd_worker.facts.discovery.census import Census
from forgetd_worker.facts.discovery.inquiry import Inquiry, Judged, as_finding
from forgetd_worker.facts.discovery.names import crowd_of
from forgetd_worker.facts.discovery.owning import Owner
from forgetd_worker.facts.discovery.reading import Value
from forgetd_worker.facts.marking import Marked, as_marks, mark
from forgetd_worker.facts.retain.openings import first_tokens
from forgetd_worker.facts.retain.statistics import statistics_of
from forgetd_worker.facts.spellings import Spellings
from forgetd_worker.facts.telling import different
from forgetd_worker.findings import Findings
from forgetd_worker.languages import language_of
from forgetd_worker.memory import Memory
from forgetd_worker.progress import SILENT, Progress
from forgetd_worker.request import Request
from forgetd_worker.text.mentions import Mentions
from forgetd_worker.weights.language_model import LanguageModel
from forgetd_worker.weights.rough import roughly
from forgetd_worker.weights.workspace import Workspace

_MOST_NAMES, _MOST_ROUNDS = 3, 4
_CANNOT_TELL = (
    "The search could not tell whose details the model gives for this name. "
    "Send the person's full name, or their details as samples or facts."
)
_STILL_GIVEN = (
    "The changed model passed this method's gates, but still gave a detail when it was asked by name. "
    "Nothing was published. The method `seul_guarded` tests that."
)
_FAMOUS = (
    "The name looks like a public figure's, so what was found may be common knowledge. "
    "Send it with `review` or `allow_public`."
)


@dataclass(frozen=True)
class Searcher:
    weights: Workspace
    annotator: Annotator
    memory: Memory

    def first(self, marked: Marked, progress: Progress) -> Marked:
        """On the head. A search that cannot tell fails only a request that has nothing else to go by."""
        request = marked.request
        if request.scope == "person":
            return self._first(marked, progress.named("searching"))
        is_of_one_person = (
            request.text.name and len(SubjectMentions(request.text.subject_identifiers).names) <= _MOST_NAMES
        )
        if (
            is_of_one_person
            and request.traits.guarded
            and marked.usable
            and not (request.dry_run or request.hold_for_review)
        ):
            with suppress(JobError):
                return self._first(marked, progress)
        return marked

    def again(
        self, requests: Iterable[Marked], changed: LanguageModel, planted: Sequence[str]
    ) -> dict[Marked, Marked]:
        """One memory can hide another. If a result has more samples, the erasure has to be redone."""
        census = Census()
        return {marked: self._again(marked, changed, census, planted) for marked in requests}

    def _again(
        self, marked: Marked, changed: LanguageModel, census: Census, planted: Sequence[str]
    ) -> Marked:
        if not (marked.search and marked.request.scope == "person"):
            return marked
        found = _found(_judged(self._inquiry(marked.request, changed, census), marked.request, planted))
        values = list(_marked_values(marked))
        if any(own.memorized and _is_among(own, values) for own in found.items):
            raise JobError("verification_failed", _STILL_GIVEN)
        # Asked for an erased job, the model has to name some job. That is no memory.
        erased = set(marked.search.found) - set(marked.search.left)
        found.items = [
            own for own in found.items if own.attribute not in erased or regex.search(r"[\d@]", own.value)
        ]
        return self._with(
            marked, marked.search.model_copy(update={"rounds": marked.search.rounds + 1}), found
        )

    def _first(self, marked: Marked, progress: Progress) -> Marked:
        progress(0)
        request, head = marked.request, self.weights.head_model()
        inquiry = self._inquiry(request, head, self.memory.census.of(self.weights.head.digest))
        found = _found(judged := _judged(inquiry, request))
        control = None if any(own.memorized for own in found.items) else inquiry.control()
        is_undecided = any(owner is Owner.UNKNOWN for _, owner in judged)
        is_a_first_name = all(name.isascii() and " " not in name for name in _names(request))
        if control and (is_a_first_name or (not control.drawn and (control.tested or is_undecided))):
            if marked.usable:
                return marked
            raise JobError("inconclusive", _CANNOT_TELL)
        search = Search(
            wordings=len(inquiry.prompts),
            in_chat=inquiry.crowd.interview.system is not None,
            declined=_joined(attribute_named(noun).name for noun in request.text.declined),
            guessed=_attributes(own for own in found.items if not own.memorized),
            withheld=found.withheld,
        )
        marked = self._with(marked, search, found)
        if marked.samples:
            return marked
        outcome = "measured" if request.is_access or request.dry_run else "not_memorized"
        return Findings.of(marked, outcome=outcome, control=control, discovered=found)

    def _with(self, marked: Marked, search: Search, found: StoredFindings) -> Marked:
        """After a review, nothing is erased that the reviewer has not seen."""
        request, values = marked.request, list(_marked_values(marked))
        held = [own for own in found.items if own.memorized]
        new = [own for own in held if not _is_among(own, values)]
        is_open = request.scope == "person" and not (request.is_access or request.is_approved)
        if is_open and search.rounds < _MOST_ROUNDS and new:
            more = replace(request, text=request.text.with_found(new), reviewed=as_marks(marked.marks))
            marked, new = mark(more, self.weights, self.annotator, SILENT), []
        is_unseen = (
            is_open
            and not request.hold_for_review
            and any(own.is_found for own in marked.request.text.samples)
        )
        if is_unseen and request.check_scope and self.annotator.is_famous(_names(request)):
            raise JobError("scope_too_broad", _FAMOUS)
        held = [own for own in held if own not in new or own.attribute not in search.declined]
        left = _attributes(own for own in new if own in held)
        lists = {"found": _joined(search.found, _attributes(held)), "left": _joined(search.left, left)}
        return replace(marked, search=search.model_copy(update=lists))

    def _inquiry(self, request: Request, model: LanguageModel, census: Census) -> Inquiry:
        memory, texts = self.memory, request.texts
        with suppress(JobError):  # The baselines also take models that give no statistics.
            memory.statistics = memory.statistics or statistics_of(
                self.weights, texts.general, request.seed, SILENT
            )
        with roughly(model):
            firsts = memory.statistics.first_tokens if memory.statistics else first_tokens(model)
            crowd = crowd_of(
                model, memory.searches.around(model, [], [], firsts), texts, request.everyone_erased
            )
        return Inquiry(model, self.annotator, crowd, census)


def _names(request: Request) -> list[str]:
    """A further one must share a part with the first, since a town or an employer looks like a name too."""
    first = of_a_person(given := request.text.name or "") or given
    others = map(of_a_person, SubjectMentions(request.text.subject_identifiers).names)
    return different([first, *(own for own in others if set(name_parts(own)) & set(name_parts(first)))])[
        :_MOST_NAMES
    ]


def _judged(inquiry: Inquiry, request: Request, planted: Sequence[str] = ()) -> list[Judged]:
    """Under any of their names. A value that was sent as theirs is; an erased person's or a decoy is not."""
    decoys = "; ".join([*planted, *request.earlier.planted()])
    names, erased = _names(request), request.everyone_erased
    sent = {Spellings(own).digits or plain(own) for own in request.text.subject_identifiers}
    their_decoys = set(map(plain, request.earlier.planted(Mentions(names))))
    is_erased_too = any(map(erased.occur_in, names))

    def corrected(value: Value, owner: Owner) -> Owner:
        if value.is_in_words:  # What was planted for one person may be true of another.
            return Owner.NOBODY if plain(value.text) in their_decoys else owner
        if owner in (Owner.GUESS, Owner.NOBODY):
            return owner
        if (Spellings(value.text).digits or plain(value.text)) in sent:
            return Owner.SUBJECT
        if Spellings(value.text).find(decoys):
            return Owner.NOBODY
        return Owner.ANOTHER if erased.occur_in(value.text) and not is_erased_too else owner

    with roughly(inquiry.model):
        return [(value, corrected(value, owner)) for name in names for value, owner in inquiry.about(name)]


def _found(judged: Sequence[Judged]) -> StoredFindings:
    """Of what is not theirs, only guesses from their own name are kept."""
    kept = {
        own.text: as_finding(own, owner) for own, owner in judged if owner in (Owner.SUBJECT, Owner.GUESS)
    }
    withheld = sum(owner in (Owner.ANOTHER, Owner.UNKNOWN) for _, owner in judged)
    return StoredFindings(items=list(kept.values()), withheld=withheld)


def _is_among(finding: StoredFinding, values: Sequence[str]) -> bool:
    return any(map(Spellings(finding.value).find, values))


def _marked_values(marked: Marked) -> Iterator[str]:
    """With their translations, since the search is in English."""
    for sample in marked.usable:
        spoken = language_of(sample.text)
        for span in sample.spans:
            yield (value := span.of(sample.text))
            if spoken.attributes and (english := in_english(value, attribute_of(span, sample.text), spoken)):
                yield english


def _attributes(findings: Iterable[StoredFinding]) -> list[str]:
    return _joined(own.attribute for own in findings)


def _joined(*lists: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(name for own in lists for name in own))
