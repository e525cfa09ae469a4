"""The smallest change that brings each secret to its decoys' level.

"Smallest" is measured by what it does to general text and to neighbours: each gradient is multiplied on both
sides by the inverse of their second moments. A step is Gauss-Newton's, one equation for each row of text.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field

import torch

from forgetd_worker.progress import SILENT, Progress
from forgetd_worker.unlearning.guarded.constants import CONSTANTS
from forgetd_worker.unlearning.guarded.direction import Direction, Tokens
from forgetd_worker.unlearning.guarded.distances import distances_of
from forgetd_worker.unlearning.guarded.metric import Metric, sparing_more
from forgetd_worker.unlearning.guarded.targets import ForgetTarget, Group, RetainTarget, by_row, with_twins
from forgetd_worker.unlearning.method import Trained
from forgetd_worker.unlearning.precision import bears_bfloat16
from forgetd_worker.weights.capacity import USUAL_TOKENS
from forgetd_worker.weights.devices import has_bfloat16
from forgetd_worker.weights.language_model import LanguageModel, Pass, checked
from forgetd_worker.weights.lens import switched_off
from forgetd_worker.weights.moments import Moments
from forgetd_worker.weights.projections import Trace, editable, tracing


@dataclass
class Solver:
    """Edits the model in place. Half precision would round a step away, so the sum is kept in float32."""

    model: LanguageModel
    metrics: dict[str, Metric]
    steps: int = 0
    costs: Counter[int] = field(default_factory=Counter)  # of the changes made for each owner of targets
    is_settled: bool = True  # The latest `solve` met its targets.
    _is_rough: bool = False  # Large jobs on a GPU train under autocast where they can.
    _is_rounded: bool = False  # On a CPU, very large ones find their steps in bfloat16.
    _is_steadied: bool = False
    _exact: dict[str, torch.Tensor] = field(default_factory=dict)

    def resume(self, earlier: Trained) -> None:
        """From where a try ended. Its delta has been reverted, so it holds the changed tensors."""
        for name, tensor in earlier.delta.tensors.items():
            self.model.module.get_parameter(name).detach().copy_(tensor)
        self.steps, self.costs = earlier.steps, Counter(earlier.costs)

    def solve(
        self,
        targets: Sequence[ForgetTarget | RetainTarget],
        max_steps: int,
        progress: Progress = SILENT,
        *,
        is_draft: bool = False,
    ) -> None:
        """Ends when every target is met, they come no nearer, or the steps run out. The gates then judge."""
        groups, distances, self.is_settled = by_row(targets), list[float](), False
        is_large, leeway = len(self._batches(groups)) > 1, 1.0 if is_draft else CONSTANTS.leeway
        self._is_rough = (
            is_large and self.model.device.type == "cuda" and bears_bfloat16(self.model, [groups[0].row])
        )
        tokens, width = sum(len(group.row.ids) for group in groups), len(editable(self.model)[0].matrix)
        if is_large and tokens > width and self.model.device.type == "cpu":
            self._is_rounded = has_bfloat16(self.model.device)
        with tracing(self.model) as traces:
            for step in range(max_steps):
                progress(step / (step + 4))
                # Most rows are soon where they should be: only the others are differentiated.
                unmet = self._unmet(groups, traces, steady=is_large) if self.steps else groups
                if not (gaps := self._pass(active := with_twins(unmet, groups), traces, leeway)):
                    self.is_settled = True
                    return
                distances.append(sum(gaps.values()))
                for _ in range(CONSTANTS.passes - 1):
                    gaps = self._pass(with_twins(list(gaps), active), traces, leeway)
                self.steps += 1
                share = len(unmet) / len(groups)
                is_nearly_done = is_large and share <= CONSTANTS.few_unmet
                self.is_settled = is_nearly_done and not self._unmet(active, traces)
                if self.is_settled or (is_draft and share <= CONSTANTS.unmet_in_a_draft):
                    return
                if _has_stalled(distances, math.ceil(CONSTANTS.patience / CONSTANTS.passes)):
                    return

    def _pass(
        self, groups: Sequence[Group], traces: Mapping[str, Trace], leeway: float
    ) -> dict[Group, float]:
        return dict(
            pair for batch in self._batches(groups) for pair in self._step(batch, traces, leeway).items()
        )

    def _batches(self, groups: Sequence[Group]) -> list[list[Group]]:
        """Those of a batch are solved together, so it is no larger on a GPU."""
        passes = self.model.passes([group.row for group in groups])
        shared = {place: own.shared for own in passes for place in own.places}
        batches, tokens = list[list[Group]](), USUAL_TOKENS
        for place, group in enumerate(groups):
            tokens += (length := group.row.positions[-1] - shared[place])
            if tokens > USUAL_TOKENS:
                batches.append([])
                tokens = length
            batches[-1].append(group)
        return batches

    @torch.no_grad()
    def _unmet(
        self, groups: Sequence[Group], traces: Mapping[str, Trace], *, steady: bool = False
    ) -> list[Group]:
        """With `steady`, the metrics once learn to spare these rows, or mending some would undo others."""
        unmet, weight = set[int](), CONSTANTS.steadying / sum(len(group.row.positions) for group in groups)
        with (
            sparing_more(self.metrics)
            if steady and not self._is_steadied
            else nullcontext(Moments()) as moments
        ):
            for own, distances in self._distances(groups):
                unmet.update(own.places[index] for index in distances)
                scored = self.model.pad(own.rows)[1][:, own.shared + 1 :].flatten()
                for name, moment in moments.items():
                    inputs = traces[name].inputs.flatten(0, -2)
                    moment.add_rows_(inputs[scored.to(inputs.device)], weight)
        self._is_steadied |= steady
        return [groups[place] for place in sorted(unmet)]

    def _distances(
        self, groups: Sequence[Group], leeway: float = 1.0
    ) -> Iterator[tuple[Pass, dict[int, torch.Tensor]]]:
        for without in dict.fromkeys(group.without for group in groups):
            places = [place for place, group in enumerate(groups) if group.without == without]
            for own in self.model.passes([groups[place].row for place in places]):
                chosen = [places[at] for at in own.places]
                rough = torch.autocast(self.model.device.type, torch.bfloat16, enabled=self._is_rough)
                with rough, switched_off(without):
                    distances = distances_of(
                        self.model, [groups[place] for place in chosen], own.shared, leeway
                    )
                yield Pass(own.rows, chosen, own.shared), distances

    def _step(
        self, groups: Sequence[Group], traces: Mapping[str, Trace], leeway: float
    ) -> dict[Group, float]:
        """Returns those that it moved, with how far they were from their targets."""
        gaps, lengths, parts = dict[Group, torch.Tensor](), [], defaultdict[str, list[Tokens]](list)
        for own, distances in self._distances(groups, leeway):
            if distances:
                gaps |= {groups[own.places[index]]: gap.detach() for index, gap in distances.items()}
                lengths += [own.rows[index].positions[-1] - own.shared for index in distances]
                for name, tokens in _differentiated(own, distances, traces):
                    parts[name].append(tokens)
        if not gaps:
            return {}
        wanted = torch.stack(list(gaps.values()))
        owners = torch.repeat_interleave(torch.tensor(lengths, device=wanted.device))
        member = torch.nn.functional.one_hot(owners).float()
        directions = {
            name: Direction.of(own, self.metrics[name], owners, is_rounded=self._is_rounded)
            for name, own in parts.items()
        }
        gram = torch.stack([direction.gram for direction in directions.values()]).sum(dim=0)
        ridge = torch.diag(CONSTANTS.ridge * gram.diagonal() + 1e-12)
        sizes = checked(torch.linalg.solve_ex(gram + ridge, CONSTANTS.trust * wanted).result)
        # Where the model is certain its gradient is nearly 0, and the step it asks for is far too long.
        by_layer = [direction.shifts(sizes) for direction in directions.values()]
        shifts = torch.stack(by_layer).norm(dim=0)
        sizes *= (CONSTANTS.longest_shift / (member * shifts[:, None]).amax(dim=0)).clamp(max=1)
        for layer in editable(self.model):
            if layer.name not in self._exact:
                self._exact[layer.name] = layer.matrix.float()
            layer.matrix.copy_(self._exact[layer.name].sub_(directions[layer.name].change(sizes)))
        for group, cost in zip(gaps, (sizes**2 * gram.diagonal()).tolist(), strict=True):
            self.costs[group.targets[0].owner] += cost
        return {group: float(gaps[group]) for group in groups if group in gaps}


def _has_stalled(distances: Sequence[float], steps: int) -> bool:
    earlier, latest = distances[:-steps], distances[-steps:]
    return bool(earlier) and min(latest) > CONSTANTS.nearer * min(earlier)


def _differentiated(
    own: Pass, distances: Mapping[int, torch.Tensor], traces: Mapping[str, Trace]
) -> Iterator[tuple[str, Tokens]]:
    """Rows do not see each other, so one backward pass gives each its own gradient, token by token."""
    total, outputs = torch.stack(list(distances.values())).sum(), [trace.outputs for trace in traces.values()]
    gradients, width = torch.autograd.grad(total, outputs, materialize_grads=True), own.width
    at = [
        index * width + at for index in distances for at in range(own.rows[index].positions[-1] - own.shared)
    ]
    for (name, trace), gradient in zip(traces.items(), gradients, strict=True):
        assert trace.stream is not None
        yield name, tuple(part.flatten(0, -2)[at] for part in (trace.inputs, gradient, trace.stream))
