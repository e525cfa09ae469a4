"""Editing the parent for all the cases together, until the saved weights pass every gate or the tries end."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import torch

from forgetd.reports.schema import Try
from forgetd_worker.findings import Task
from forgetd_worker.guarded import discovery, neighbours, record, retries
from forgetd_worker.guarded.case import Case, everyone_in
from forgetd_worker.guarded.goals import NOBODY, Goal, Keep
from forgetd_worker.guarded.harm import EARLIER, Harm, measure_harm, neighbours_tested
from forgetd_worker.guarded.memory import Memory
from forgetd_worker.guarded.neighbours import Neighbour
from forgetd_worker.guarded.solver import Solver, metrics
from forgetd_worker.guarded.statistics import Statistics
from forgetd_worker.guarded.verdict import Examiner, Verdict
from forgetd_worker.progress import Progress
from forgetd_worker.verification.earlier import Erased
from forgetd_worker.verification.measure import measure_each
from forgetd_worker.verification.perplexity import Utility
from forgetd_worker.weights.language_model import LanguageModel
from forgetd_worker.weights.projections import copy_matrices, set_matrices
from forgetd_worker.weights.workspace import Workspace

_WATCHED, _WATCHED_AFTER_A_MISS = 6, 32  # neighbours


@dataclass
class Eraser:
    task: Task  # Any of them: what is read from it belongs to the model.
    weights: Workspace
    memory: Memory
    statistics: Statistics
    utility: Utility
    care: float = 1.0
    tries: int = 0
    returned: dict[str, list[Erased]] = field(default_factory=dict)

    def run(self, cases: Sequence[Case], progress: Progress) -> None:
        """Each case ends `unlearned` or `failed`, or is deferred to a job of its own."""
        model = self.weights.take_head_model()
        parent, is_alone = copy_matrices(model), len(cases) == 1
        while cases:
            training = progress.phase("unlearning", 0, 0.4)
            kept = self.memory.neighbourhood.apart_from(everyone_in(cases))
            steps, costs = self._train(model, parent, cases, kept, training)

            # What is reported is measured on what would be served: the saved files, loaded again.
            verifying = progress.phase("verifying", 0.4, 0.95)
            self.weights.save(model)
            del model
            model = self.weights.saved_model()
            verdicts, harm = self._verify(model, parent, cases, kept, verifying)
            for case, verdict in verdicts.items():
                missed = [*verdict.missed, *harm.missed]
                tried = Try(steps=steps, requests=len(cases), aim=case.aim, care=self.care, missed=missed)
                record.after_a_try(case, verdict, harm, tried)
                case.found.earlier = self.task.earlier.report(harm.returned, self.returned)
            if not (harm.missed or any(verdict.missed for verdict in verdicts.values())):
                return self._publish(model, verdicts, harm, progress.part(0.95, 1))
            set_matrices(model, parent)
            cases = self._next(verdicts, harm, costs, is_alone=is_alone)
        return None

    def _train(
        self,
        model: LanguageModel,
        parent: Mapping[str, torch.Tensor],
        cases: Sequence[Case],
        kept: Sequence[Neighbour],
        progress: Progress,
    ) -> tuple[int, Mapping[int, float]]:
        invented = []
        for case, share in progress.part(0, 0.1).each(cases):
            case.score_on(model, share)
            invented += discovery.near_misses(
                [one.secret for one in case.secrets], case.names, self.task.seed
            )
        moments = self.memory.neighbourhood.second_moments([*kept, *neighbours.study(model, invented)])
        solver, most = (
            Solver(model, metrics(self.statistics, moments, self.care)),
            self.task.guarded.max_steps,
        )
        solver.solve(self._goals(model, cases), most, progress.part(0.1, 0.7))
        for case, share in progress.part(0.7, 0.85).each(cases):
            case.level_again(model, share)
        exposed = neighbours.most_exposed(kept, model, parent, neighbours_tested(len(cases)))
        watched = exposed[: _WATCHED_AFTER_A_MISS if self.tries else _WATCHED]
        solver.solve(self._goals(model, cases, watched), most, progress.part(0.85, 0.95))
        # The ranking is only an estimate.
        if weak := neighbours.weakened(exposed[len(watched) :], model, parent):
            solver.solve(self._goals(model, cases, [*watched, *weak]), most, progress.part(0.95, 1))
        return solver.steps, solver.costs

    def _goals(
        self, model: LanguageModel, cases: Sequence[Case], watched: Sequence[Neighbour] = ()
    ) -> list[Goal | Keep]:
        again = [_again(model, one) for own in self.returned.values() for one in own]
        keeps = [one.keep for one in watched]
        return [*again, *(goal for case in cases for goal in case.goals(model)), *keeps]

    def _verify(
        self,
        model: LanguageModel,
        parent: Mapping[str, torch.Tensor],
        cases: Sequence[Case],
        kept: Sequence[Neighbour],
        progress: Progress,
    ) -> tuple[dict[Case, Verdict], Harm]:
        measured = measure_each(model, [case.found.usable for case in cases], progress.part(0, 0.15))
        for case, own in zip(cases, measured, strict=True):
            case.found.after = own
        examiner = Examiner(model, self.task.guarded, self.task.seed, is_edited=True)
        verdicts = examiner.judge_all({case: case.found.after for case in cases}, progress.part(0.15, 0.6))
        harm = measure_harm(model, parent, self.task, self.utility, kept, len(cases), progress.part(0.6, 1))
        return verdicts, harm

    def _next(
        self, verdicts: Mapping[Case, Verdict], harm: Harm, costs: Mapping[int, float], *, is_alone: bool
    ) -> list[Case]:
        """The cases of the next try. Once the tries are spent, each round lets some go."""
        cases, own = list(verdicts), [case for case, verdict in verdicts.items() if verdict.missed]
        is_news = bool(harm.returned.keys() - self.returned.keys())
        for request_id, erased in harm.returned.items():
            self.returned[request_id] = list({*self.returned.get(request_id, ()), *erased})
        self.tries += bool(own or harm.missed != [EARLIER] or not is_news)
        for case, verdict in verdicts.items():
            retries.adapt(case, verdict, harm.missed)
        self.care = retries.next_care(self.care, harm.missed)
        if self.tries < self.task.guarded.max_tries:
            return cases
        leaving = own or sorted(cases, key=lambda case: costs[case.index])[len(cases) // 2 :]
        for case in leaving:
            if is_alone:
                case.found.ending("failed", retries.failure(case.found.gates, len(case.found.tries)))
            else:  # It is not for the others' sake that a request may fail.
                case.found.is_deferred = True
        return [case for case in cases if case not in leaving]

    def _publish(
        self, model: LanguageModel, verdicts: Mapping[Case, Verdict], harm: Harm, progress: Progress
    ) -> None:
        tasks = self.memory.evaluation.of_child(model, progress.phase("verifying", 0, 0.5))
        progress.phase("publishing", 0.5, 1)
        version = self.weights.seal(model)
        self.memory.evaluation.child_is(version.digest)
        self.memory.losses.keep(version.digest, harm.losses)
        self.memory.forget(everyone_in(list(verdicts)))
        for case, verdict in verdicts.items():
            record.for_later_versions(case, verdict)
            case.found.new_version, case.found.tasks = version, tasks
            case.found.ending("unlearned")


def _again(model: LanguageModel, erased: Erased) -> Goal:
    goal, level = Goal(NOBODY, erased.probe.row(model), erased.probe.own_positions(model), None), erased.level
    return replace(goal, log_prob=level.mean, tolerance=level.deviation / 2) if level else goal
