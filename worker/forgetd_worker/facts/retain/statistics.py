"""What general text does to each editable projection: the two factors of K-FAC (arXiv 1503.05671).

They are gathered once, from version 0. Later versions differ from it too little to matter.
"""

import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file

from forgetd_worker.facts.retain.general_text import PASSAGE_TOKENS, passage_rows, to_train_on, topped_up
from forgetd_worker.facts.retain.openings import first_tokens
from forgetd_worker.progress import SILENT, Progress
from forgetd_worker.weights.files import writing
from forgetd_worker.weights.language_model import LanguageModel, Row
from forgetd_worker.weights.moments import Moment, Moments
from forgetd_worker.weights.projections import editable, inputs_on, tracing, unpadded
from forgetd_worker.weights.rough import roughly
from forgetd_worker.weights.workspace import Workspace

# In a subfolder, which is no part of a version's files or digest.
STATISTICS = Path("statistics", "projections.safetensors")
_CHECKSUM = "crc32"
_TOKENS_PER_DIMENSION = 8
_FEWEST_TOKENS, _MOST_TOKENS = 2**11, {"cpu": 2**14, "cuda": 2**17}


@dataclass(frozen=True)
class Statistics:
    """By projection: the second moment of its inputs, and of the loss's gradient at its outputs."""

    inputs: Moments
    outputs: Moments
    first_tokens: list[int]  # from which to search for records

    def save(self, path: Path) -> None:
        tensors = {"first_tokens": torch.tensor(self.first_tokens, dtype=torch.long)}
        for side, moments in (("inputs", self.inputs), ("outputs", self.outputs)):
            tensors |= {f"{side}/{name}": moment.matrix().cpu() for name, moment in moments.items()}
        with writing():
            path.parent.mkdir()
            save_file(tensors | {_CHECKSUM: torch.tensor(_checksum(tensors))}, path)


def statistics_of(
    weights: Workspace, general_texts: Sequence[str], seed: int, progress: Progress
) -> Statistics:
    """Those of the registration. If their file is lost or damaged, they are gathered again."""
    model = weights.head_model()
    with weights.cache.copies.beside(weights.base, STATISTICS) as path:
        stored = load_statistics(path, model)
    return stored or gather(weights.base_model(), general_texts, seed, progress.phase("statistics", 0, 0))


def load_statistics(path: Path, model: LanguageModel) -> Statistics | None:
    try:
        tensors = load_file(path)
        if int(tensors.pop(_CHECKSUM)) != _checksum(tensors):
            return None
        inputs, outputs = (
            {
                own.name: Moment.of(tensors[f"{side}/{own.name}"].to(own.matrix.device))
                for own in editable(model)
            }
            for side in ("inputs", "outputs")
        )
        return Statistics(inputs, outputs, tensors["first_tokens"].tolist())
    except (OSError, SafetensorError, KeyError):
        return None


def _checksum(tensors: dict[str, torch.Tensor]) -> int:
    """The file is no part of a version, so no digest covers it."""
    total = 0
    for name in sorted(tensors):
        total = zlib.crc32(tensors[name].flatten().view(torch.uint8).numpy().data, total)
    return total


def gather(
    model: LanguageModel, general_texts: Sequence[str], seed: int, progress: Progress = SILENT
) -> Statistics:
    """The outputs are narrower, so only some of the passages are also differentiated."""
    most, widths = _MOST_TOKENS[model.device.type], editable(model)[0].matrix.shape
    sizes = (max(_TOKENS_PER_DIMENSION * width, _FEWEST_TOKENS) for width in widths)
    wanted = [min(size, cap) // PASSAGE_TOKENS for size, cap in zip(sizes, (most, most // 2), strict=True)]
    given, stride = to_train_on(model, general_texts, wanted[0]), max(wanted[0] // wanted[1], 1)
    inputs, outputs = zero_moments(model), zero_moments(model, of_outputs=True)
    with roughly(model):
        rows = passage_rows(model, topped_up(model, given, wanted[0], seed, progress.part(0, 0.55)))
        both, rest = rows[::stride], [row for at, row in enumerate(rows) if at % stride]
        shares = [1 / sum(len(row.positions) for row in own) for own in (rows, both)]
        for batch, _ in progress.part(0.55, 0.75).each(model.batches(rest)):
            for name, own in inputs_on(model, batch).items():
                inputs[name].add_rows_(own, shares[0])
        for batch, _ in progress.part(0.75, 1).each(model.batches(both)):
            for name, own, gradient in _with_gradients(model, batch):
                inputs[name].add_rows_(own, shares[0])
                outputs[name].add_rows_(gradient, shares[1])
        return Statistics(inputs, outputs, first_tokens(model))


def zero_moments(model: LanguageModel, *, of_outputs: bool = False) -> Moments:
    return {own.name: Moment.zero(own.matrix.shape[of_outputs], own.matrix.device) for own in editable(model)}


def _with_gradients(
    model: LanguageModel, rows: Sequence[Row]
) -> Iterator[tuple[str, torch.Tensor, torch.Tensor]]:
    with tracing(model) as traces:
        loss = model.log_probs(rows)[0].sum()
        gradients = torch.autograd.grad(loss, [trace.outputs for trace in traces.values()])
    for (name, trace), gradient in zip(traces.items(), gradients, strict=True):
        yield name, torch.cat(unpadded(trace.inputs, rows)), gradient.flatten(0, -2)
