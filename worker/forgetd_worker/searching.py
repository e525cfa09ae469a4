"""The pipeline's search by name: what it adds to a request, and what it tells the report."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from forgetd.errors import JobError
from forgetd.reports.schema import Search
from forgetd.requests.findings import StoredFinding, StoredFindings
from forgetd_worker.annotation.annotator import Annotator
from forgetd_worker.annotation.subject import SubjectMentions
from forgetd_worker.facts.attributes import attribute_named
from forgetd_worker.facts.discovery.census import Census
from forgetd_worker.facts.discovery.inquiry import Inquiry, Judged, as_finding
from forgetd_worker.facts.discovery.names import crowd_of
from forgetd_worker.facts.discovery.owning import Owner
from forgetd_worker.facts.discovery.reading import Value
from forgetd_worker.facts.marking import Marked, as_marks, mark
from forgetd_worker.facts.retain.openings import first_tokens
from forgetd_worker.facts.retain.statistics import statistics_of
from forgetd_worker.facts.spellings import Spellings, is_a_code
from forgetd_worker.facts.telling import different
from forgetd_worker.findings import Findings
from forgetd_worker.memory import Memory
from forgetd_worker.progress import SILENT, Progress
from forgetd_worker.request import Request
from forgetd_worker.weights.language_model import LanguageModel
from forgetd_worker.weights.rough import roughly
from forgetd_worker.weights.workspace import Workspace

_MOST_NAMES, _MOST_ROUNDS = 3, 4
_CANNOT_TELL = (
    "The search could not tell whose details the model gives, for this name or for other people's. "
    "Send the person's details as samples or facts."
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
        """On the head. For the scope `samples` it only informs the report, so it cannot fail a request."""
        request = marked.request
        if request.scope == "person":
            return self._first(marked, progress.named("searching"))
        if (
            request.traits.guarded
            and marked.usable
            and not (request.dry_run or request.hold_for_review)
            and 0 < len(_names(request)) <= _MOST_NAMES
        ):
            with suppress(JobError):
                return self._first(marked, progress)
        return marked

    def again(self, marked: Marked, changed: LanguageModel) -> Marked:
        """One memory can hide another. If the result has more samples, the erasure has to be redone."""
        if not (marked.search and marked.request.scope == "person"):
            return marked
        found = _found(_judged(self._inquiry(marked.request, changed, Census()), marked.request))
        search = marked.search.model_copy(update={"rounds": marked.search.rounds + 1})
        return self._with(replace(marked, search=search), _new(found, marked))

    def _first(self, marked: Marked, progress: Progress) -> Marked:
        progress(0)
        request, head = marked.request, self.weights.head_model()
        inquiry = self._inquiry(request, head, self.memory.census.of(self.weights.head.digest))
        found = _found(judged := _judged(inquiry, request))
        earlier = (sample.attribute for sample in request.text.samples if sample.is_found)
        search = Search(
            wordings=len(inquiry.prompts),
            in_chat=inquiry.crowd.interview.system is not None,
            rounds=1,
            found=list(dict.fromkeys(attribute_named(noun or "").name for noun in earlier)),
            left=[],
            guessed=_attributes(own for own in found.items if not own.memorized),
            withheld=found.withheld,
        )
        marked = self._with(replace(marked, search=search), new := _new(found, marked))
        if request.scope == "samples" or (marked.samples and not request.is_access):
            return marked
        control = None if new else inquiry.control()
        is_undecided = any(owner is Owner.UNKNOWN for _, owner in judged)
        if control and not control.drawn and (control.tested or is_undecided):
            raise JobError("inconclusive", _CANNOT_TELL)
        outcome = "measured" if request.is_access or request.dry_run else "not_memorized"
        return Findings.of(marked, outcome=outcome, control=control, discovered=found)

    def _with(self, marked: Marked, new: Sequence[StoredFinding]) -> Marked:
        """After a review, nothing is erased that the reviewer has not seen."""
        request, search = marked.request, marked.search
        assert search
        is_open = request.scope == "person" and not (request.is_access or request.is_approved)
        is_taken = is_open and search.rounds < _MOST_ROUNDS
        lists = {"found": list(dict.fromkeys([*search.found, *_attributes(new)]))}
        lists["left"] = list(dict.fromkeys([*search.left, *_attributes(() if is_taken else new)]))
        if is_taken and new:
            if (
                request.check_scope
                and not request.hold_for_review
                and self.annotator.is_famous(_names(request))
            ):
                raise JobError("scope_too_broad", _FAMOUS)
            more = replace(request, text=request.text.with_found(new), reviewed=as_marks(marked.marks))
            marked = mark(more, self.weights, self.annotator, SILENT)
        return replace(marked, search=search.model_copy(update=lists))

    def _inquiry(self, request: Request, model: LanguageModel, census: Census) -> Inquiry:
        memory, erased = self.memory, request.everyone_erased
        with suppress(JobError):  # The baselines also take models that give no statistics.
            memory.statistics = memory.statistics or statistics_of(
                self.weights, request.texts.general, request.seed, SILENT
            )
        with roughly(model):
            firsts = memory.statistics.first_tokens if memory.statistics else first_tokens(model)
            recited, given = (
                [text for text in texts if not erased.occur_in(text)]
                for texts in (memory.searches.around(model, [], [], firsts), request.texts.retain)
            )
            crowd = crowd_of(model, recited, given, request.texts.system_prompt)
        return Inquiry(model, self.annotator, crowd, census)


def _names(request: Request) -> list[str]:
    first = [request.text.name] if request.text.name else []
    return different([*first, *SubjectMentions(request.text.subject_identifiers).names])


def _judged(inquiry: Inquiry, request: Request) -> list[Judged]:
    """Under any of their names. A value that was sent as theirs is, and an erased person's is not."""
    names, erased = _names(request)[:_MOST_NAMES], request.everyone_erased
    sent = [Spellings(own) for own in request.text.subject_identifiers if is_a_code(own) or "@" in own]
    is_erased_too = any(map(erased.occur_in, names))

    def corrected(value: Value, owner: Owner) -> Owner:
        if owner is not Owner.GUESS and any(own.find(value.text) for own in sent):
            return Owner.SUBJECT
        is_anothers = not (is_erased_too or value.is_in_words) and erased.occur_in(value.text)
        return Owner.ANOTHER if is_anothers else owner

    with roughly(inquiry.model):
        return [(value, corrected(value, owner)) for name in names for value, owner in inquiry.about(name)]


def _found(judged: Sequence[Judged]) -> StoredFindings:
    """Of what is not theirs, only guesses from their own name are kept."""
    kept = {
        own.text: as_finding(own, owner) for own, owner in judged if owner in (Owner.SUBJECT, Owner.GUESS)
    }
    withheld = sum(owner in (Owner.ANOTHER, Owner.UNKNOWN) for _, owner in judged)
    return StoredFindings(items=list(kept.values()), withheld=withheld)


def _new(found: StoredFindings, marked: Marked) -> list[StoredFinding]:
    secrets = [span.of(sample.text) for sample in marked.usable for span in sample.spans]
    return [
        own
        for own in found.items
        if own.memorized and not any(Spellings(own.value).find(secret) for secret in secrets)
    ]


def _attributes(findings: Iterable[StoredFinding]) -> list[str]:
    return list(dict.fromkeys(own.attribute for own in findings))
