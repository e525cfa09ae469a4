"""Time and peak memory of the main kinds of work, on random weights of a given shape. It needs no network.

python -m benchmarks.shapes --device cuda --shapes 1B 7B

A random model leaves its text at nearly every position, so its rollouts are the worst case.
"""

import argparse
import gc
import random
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from transformers import AutoConfig, AutoModelForCausalLM

from benchmarks.results import markdown
from benchmarks.speed import by_generate
from benchmarks.speed.stack import timed
from forgetd_worker.facts.retain.statistics import Statistics
from forgetd_worker.unlearning.ascent import Ascent
from forgetd_worker.unlearning.guarded.metric import metrics
from forgetd_worker.unlearning.guarded.solver import Solver
from forgetd_worker.unlearning.guarded.targets import ForgetTarget
from forgetd_worker.verification.rollouts import roll_out
from forgetd_worker.weights.capacity import is_out_of_memory
from forgetd_worker.weights.devices import choose_devices, place
from forgetd_worker.weights.language_model import LanguageModel, Row, silence_libraries
from forgetd_worker.weights.moments import Moment
from forgetd_worker.weights.projections import editable
from tests.support import tiny

_FIELDS = ("hidden_size", "intermediate_size", "num_hidden_layers", "num_attention_heads", "vocab_size")
SHAPES = {"tiny": (64, 128, 2, 4, 512), "1B": (2048, 5504, 24, 16, 32000), "7B": (4096, 11008, 32, 32, 32000)}
_PREFIXES, _ROWS, _SECRET_TOKENS, _SOLVER_STEPS = 4, 8, 8, 4


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="auto", help="as FORGETD_DEVICE")
    parser.add_argument("--shapes", nargs="*", choices=SHAPES, default=["1B", "7B"])
    parser.add_argument("--tokens", type=int, default=200)
    options = parser.parse_args()
    silence_libraries()
    devices = choose_devices(options.device)
    print(markdown(["Shape", "Work", "Seconds", "Peak GB on a GPU", "Note"], []))
    for shape in options.shapes:
        for name, work in _WORK.items():
            cells = _measure(partial(_random_model, shape, devices), work, options.tokens, devices)
            print(f"| {' | '.join([shape, name, *cells])} |", flush=True)


def _measure(
    make: Callable[[], LanguageModel],
    work: Callable[[LanguageModel, list[int]], tuple[float, str]],
    tokens: int,
    devices: list[torch.device],
) -> list[str]:
    gc.collect()
    torch.cuda.empty_cache()
    gpus = [one for one in devices if one.type == "cuda"]
    try:
        model = make()
        for one in gpus:
            torch.cuda.reset_peak_memory_stats(one)
        seconds, note = work(model, random.Random(0).choices(range(1, 300), k=tokens))
    except RuntimeError as error:
        if not is_out_of_memory(error):
            raise
        return ["", "", "does not fit"]
    peak = max((torch.cuda.max_memory_allocated(one) for one in gpus), default=0)
    return [f"{seconds:.2f}", f"{peak / 1e9:.1f}" if peak else "", note]


def _random_model(shape: str, devices: list[torch.device]) -> LanguageModel:
    torch.manual_seed(0)
    config = AutoConfig.for_model("llama", **dict[str, Any](zip(_FIELDS, SHAPES[shape], strict=True)))
    with torch.device(devices[0]):
        module = AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16)
    place(module, devices)
    return LanguageModel(module.eval(), tiny.tokenizer())


def _rollouts(model: LanguageModel, ids: list[int]) -> tuple[float, str]:
    roll_out(model, ids[:8])
    seconds, ours = timed(partial(roll_out, model, ids))
    plain = by_generate.one_for_each_prefix(model.module, [ours], _PREFIXES)
    differing = f"{plain['differing']} of {plain['compared']} differ, as near ties do in bfloat16"
    return seconds, f"{plain['seconds'] / seconds:.0f}x one `generate` a prefix; {differing}"


def _seul_step(model: LanguageModel, ids: list[int]) -> tuple[float, str]:
    ascent, rows = Ascent(model, 5e-5, allow_bfloat16=True), [Row(ids, range(1, len(ids), 4))] * _ROWS

    def step() -> None:
        ascent.step(rows)
        float(next(model.module.parameters()).detach().sum())  # A GPU has finished only when it answers.

    step()
    return timed(step)[0], f"{_ROWS} samples, autocast {'on' if ascent.in_bfloat16 else 'off'}"


def _guarded_edit(model: LanguageModel, ids: list[int]) -> tuple[float, str]:
    inputs, outputs = (
        {
            one.name: Moment.of(torch.eye(one.matrix.shape[side], device=one.matrix.device))
            for one in editable(model)
        }
        for side in (0, 1)
    )
    rows = [
        Row(ids[at : at + 3 * _SECRET_TOKENS], range(2 * _SECRET_TOKENS, 3 * _SECRET_TOKENS))
        for at in range(_ROWS)
    ]
    targets = [ForgetTarget(0, row, row.positions, log_prob=-200.0) for row in rows]

    def edit() -> int:
        solver = Solver(model, metrics(Statistics(inputs, outputs, [])))
        solver.solve(targets, _SOLVER_STEPS)
        return solver.steps

    seconds, steps = timed(edit)
    return seconds, f"factorising, and {steps} steps on {_ROWS} wordings"


_WORK = {"rollouts of one sample": _rollouts, "`seul` step": _seul_step, "guarded edit": _guarded_edit}

if __name__ == "__main__":
    main()
