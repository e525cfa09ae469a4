"""The one flow, for every method: annotate, search, measure, derive the facts, unlearn, verify, publish.

Nothing here changes what is served: a new version counts only once the caller commits it.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeVar

from forgetd.errors import JobError
from forgetd.fields import Failure
from forgetd_worker.annotation.annotator import Annotator
from forgetd_worker.facts.marking import Marked, mark
from forgetd_worker.findings import Findings
from forgetd_worker.memory import Memory
from forgetd_worker.progress import SILENT, Progress
from forgetd_worker.request import Request
from forgetd_worker.searching import Searcher
from forgetd_worker.tries import Round
from forgetd_worker.unlearning.registry import method_for
from forgetd_worker.verification.baseline import BaselineStandard
from forgetd_worker.verification.guarded import GuardedStandard
from forgetd_worker.verification.measure import Measurement, measure_each
from forgetd_worker.verification.perplexity import measure_utility
from forgetd_worker.verification.standard import Judgement, Prepared, Standard, Trial, Verdict
from forgetd_worker.weights.language_model import LanguageModel
from forgetd_worker.weights.workspace import Workspace

_CONTRADICTED = (
    "The model gives a detail when it is asked by name, but this method's tests do not draw it. "
    "Use `seul_guarded`, or send the text that the model was trained on."
)
_SMALL_MODEL_BYTES = 400e6
_SHARE_OF_A_TRY = 0.7  # of what is left of the progress bar, so that it moves in a retry too
Ending = Findings | Failure
Scored = tuple[Marked, list[Measurement]]
Before = TypeVar("Before")
After = TypeVar("After")


def forget(
    tasks: Sequence[Request],
    weights: Workspace,
    annotator: Annotator,
    memory: Memory | None = None,
    progress: Progress = SILENT,
) -> list[Ending]:
    """One version serves all the requests. They are all dry runs, all of a guarded method, or only one."""
    shared, memory = tasks[0], memory or Memory()
    if not shared.dry_run:
        memory.drop_stale_searches(shared.retained)
    job = _Job(shared, weights, annotator, memory)
    marked = _each(job.annotate, tasks, progress.part(0, 0.05).named("annotating"))
    job.make_room()
    states = _each(job.search, marked, progress.part(0.05, 0.1).named("annotating"))
    while len(endings := [state for state in states if isinstance(state, Findings | Failure)]) < len(states):
        measuring = progress.part(0.1, 1 if shared.dry_run else 0.3).named("measuring")
        measured = _together(job.measure, states, measuring.part(0, 1 if shared.dry_run else 0.4))
        prepared = _each(job.prepare, measured, measuring.part(0.4, 1))
        states = _together(job.erase, prepared, progress.part(0.3, 1))
    return endings


@dataclass(frozen=True)
class _Job:
    """The steps. Each gives a request's next state, or its ending."""

    shared: Request  # Any of them: what is read from it belongs to the model.
    weights: Workspace
    annotator: Annotator
    memory: Memory

    @cached_property
    def standard(self) -> Standard[Any]:
        if self.shared.traits.guarded:
            return GuardedStandard(self.shared, self.weights, self.annotator, self.memory)
        return BaselineStandard(self.shared, self.weights, self.memory.losses, self.memory)

    @cached_property
    def searcher(self) -> Searcher:
        return Searcher(self.weights, self.annotator, self.memory)

    def make_room(self) -> None:
        """A later step loads the helpers that it needs. Beside the work on a larger model that is quick."""
        if (
            not self.shared.dry_run
            and sum(file.size for file in self.weights.head.files) > _SMALL_MODEL_BYTES
        ):
            self.annotator.unload()

    def annotate(self, request: Request, progress: Progress) -> Marked | Ending:
        marked = mark(request, self.weights, self.annotator, progress)
        is_refused = any(reason.code == "scope_too_broad" for reason in marked.skipped.values())
        if is_refused and not request.hold_for_review:
            return Findings.of(marked, error=marked.why_all_were_skipped)
        return marked

    def search(self, marked: Marked, progress: Progress) -> Marked | Ending:
        if isinstance(marked := self.searcher.first(marked, progress), Findings):
            return marked
        if marked.request.hold_for_review:
            return Findings.of(marked, is_held=True)
        return marked if marked.usable else Findings.of(marked, error=marked.why_all_were_skipped)

    def measure(self, requests: Sequence[Marked], progress: Progress) -> Sequence[Scored | Ending]:
        progress(0)
        measured = measure_each(self.weights.head_model(), [marked.usable for marked in requests], progress)
        pairs = list(zip(requests, measured, strict=True))
        if self.shared.dry_run:
            return [Findings.of(marked, outcome="measured", before=before) for marked, before in pairs]
        self.standard.expect(requests)
        return pairs

    def prepare(self, measured: Scored, progress: Progress) -> Prepared[Any] | Ending:
        if not isinstance(found := self.standard.prepare(*measured, progress), Verdict):
            return found
        if (search := measured[0].search) and set(search.found) - set(search.left):
            raise JobError("inconclusive", _CONTRADICTED)
        return Findings.not_memorized(measured[0], found)

    def erase(self, requests: Sequence[Prepared[Any]], progress: Progress) -> Sequence[Marked | Ending]:
        """Try until the saved weights pass every gate, or no request is left.

        If those weights turn out to hold more, they are dropped, and their requests start again with it.
        """
        shared, weights, memory, standard = self.shared, self.weights, self.memory, self.standard
        progress.phase("measuring", 0, 0.05)
        self.make_room()
        current, method = Round(requests), method_for(shared)
        utility = measure_utility(shared, weights, current.forget.mentions, memory.losses)
        memory.evaluation.of_parent(weights.head.digest, weights.head_model(), shared.evaluations.by_name)
        model, rest = weights.take_head_model(), progress.part(0.05, 0.95)
        while current.requests:
            this_try, rest = rest.part(0, _SHARE_OF_A_TRY), rest.part(_SHARE_OF_A_TRY, 1)
            retain = standard.retain_set(model, current.forget)
            trained = method.unlearn(model, current.forget, retain, this_try.phase("unlearning", 0, 0.5))
            trained.delta.apply(model)

            verifying = this_try.phase("verifying", 0.5, 1)
            trial = Trial(current.requests, trained.delta, retain, utility)
            # What is published is judged as it will be served: saved, and loaded again. A try that is not
            # likely to pass must first do so in memory.
            if current.is_likely_to_pass or (judgement := standard.judge(model, trial, verifying)).passed:
                weights.save(model, trained.delta.tensors)
                del model
                model = weights.saved_model()
                judgement = standard.judge(model, replace(trial, is_saved=True), verifying)
            current = current.after(trained, judgement, utility)
            if judgement.passed:
                planted = [value for own in trained.planted.values() for value in own]
                again = self.searcher.again((own.marked for own in current.requests), model, planted)
                if any(len(new.samples) > len(old.samples) for old, new in again.items()):
                    return [again.get(own.marked) or current.findings[own.marked] for own in requests]
                searched = {
                    old: replace(current.findings[old], search=new.search) for old, new in again.items()
                }
                current = replace(current, findings={**current.findings, **searched})
                current = self._publish(model, current, judgement, progress.part(0.95, 1))
            else:
                trained.delta.revert(model)
                current = current.next(model, judgement, trained, standard)
        return [current.findings[request.marked] for request in requests]

    def _publish(self, model: LanguageModel, last: Round, judgement: Judgement, progress: Progress) -> Round:
        tasks = self.memory.evaluation.of_child(model)
        progress.phase("publishing", 0, 1)
        version = self.weights.seal(model)
        self.memory.evaluation.child_is(version.digest)
        self.memory.losses.keep(version.digest, judgement.side_effects.losses)
        self.memory.neighbourhood.end_turn()
        self.memory.forget(last.forget.mentions)
        return last.published(judgement, version, tasks)


def _together(
    step: Callable[[Sequence[Before], Progress], Sequence[After | Ending]],
    states: Sequence[Before | Ending],
    progress: Progress,
) -> list[After | Ending]:
    """A step for all the requests that have not ended."""
    ongoing = [state for state in states if not isinstance(state, Findings | Failure)]
    results = iter(step(ongoing, progress) if ongoing else ())
    return [state if isinstance(state, Findings | Failure) else next(results) for state in states]


def _each(
    step: Callable[[Before, Progress], After | Ending], states: Sequence[Before | Ending], progress: Progress
) -> list[After | Ending]:
    """A step for one request at a time, whose failure is its own."""

    def attempt(state: Before, share: Progress) -> After | Ending:
        try:
            return step(state, share)
        except JobError as error:
            return Failure(code=error.code, detail=error.detail)

    return _together(lambda ongoing, bar: [attempt(*pair) for pair in bar.each(ongoing)], states, progress)
