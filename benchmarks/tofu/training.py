"""Teaching the answers, and the two published methods that the default one is set beside."""

import copy
import random
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import torch
from torch.nn.functional import logsigmoid

from benchmarks.selectivity import plain
from benchmarks.tofu.questions import Question, Sets

MODEL = "distilbert/distilgpt2"
RATES, JUDGED_AFTER = (3e-5, 1e-4, 3e-4), (3, 6)  # and epochs
_FIRST_EPOCHS, _LAST_EPOCHS, _TEACHING_RATE, _BATCH = 3, 3, 6e-4, 16
_BETA = {"NPO": 0.1, "SimNPO": 2.5}  # as their papers have it


def fast() -> torch.autocast:
    return torch.autocast("cpu", torch.bfloat16, enabled=torch.cpu._is_avx512_bf16_supported())


def answer_losses(
    model: Any, tokenizer: Any, pairs: Sequence[tuple[str, str]]
) -> tuple[torch.Tensor, torch.Tensor]:
    """For each prompt and answer, the loss of the answer with its end, and its length in tokens."""
    prompts = [tokenizer.encode(prompt) for prompt, _ in pairs]
    answers = [[*tokenizer.encode(f" {answer}"), tokenizer.eos_token_id] for _, answer in pairs]
    rows, sizes = [[*one, *other] for one, other in zip(prompts, answers, strict=True)], [*map(len, answers)]
    logits, targets = plain.logits_and_targets(model, rows, [*map(len, prompts)])
    losses = torch.nn.functional.cross_entropy(logits.float(), targets, reduction="none")
    return torch.stack([own.sum() for own in losses.split(sizes)]), torch.tensor(sizes)


def teach(sets: Sets, taught: Path, reference: Path) -> None:
    """The two share their first epochs, on the 36 authors. Only one then meets the other four, as often.

    distilgpt2 knows next to none of the general answers, so they are taught too. No method gets them.
    """
    (model, tokenizer), common = _load(MODEL), [*sets.retain, *sets.general]
    _train(model, tokenizer, common, _FIRST_EPOCHS, fading=False)
    for folder, more in ((reference, []), (taught, sets.forget * (1 + _FIRST_EPOCHS // _LAST_EPOCHS))):
        _train(own := copy.deepcopy(model), tokenizer, [*common, *more], _LAST_EPOCHS, fading=True)
        own.save_pretrained(folder)
        tokenizer.save_pretrained(folder)


def _load(source: str | Path) -> tuple[Any, Any]:
    """Only the blocks are trained, which takes half the time."""
    options = {"attn_implementation": "eager", "activation_function": "gelu_pytorch_tanh"}
    model, tokenizer = plain.load(source, **options)
    model.get_input_embeddings().requires_grad_(False)
    return model, tokenizer


def _train(model: Any, tokenizer: Any, questions: Sequence[Question], epochs: int, *, fading: bool) -> None:
    rng, steps = random.Random(epochs), epochs * -(-len(questions) // _BATCH)
    optimizer = torch.optim.Adam(model.parameters(), lr=_TEACHING_RATE, betas=(0.9, 0.98), fused=True)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimizer, lambda step: min((step + 1) / 10, 1 - fading * step / steps)
    )
    for epoch in range(epochs):
        seen = []
        for batch in _batches(questions, rng):
            losses, sizes = _losses(model, tokenizer, batch)
            _step(model, optimizer, loss := losses.sum() / sizes.sum())
            schedule.step()
            seen.append(loss.item())
        print(f"epoch {epoch + 1}: loss {sum(seen) / len(seen):.3f}", flush=True)


def unlearn(method: str, rate: float, sets: Sets, folder: Path) -> Iterator[tuple[int, Any, Any]]:
    """The epochs done, the model and its tokenizer. Each step also has as many answers of the retain set."""
    (model, tokenizer), rng, beta = _load(folder), random.Random(0), _BETA[method]
    optimizer = torch.optim.Adam(model.parameters(), lr=rate, fused=True)
    batches, retained = _batches(sets.forget, rng), iter(_batches(sets.retain, rng))
    with torch.no_grad():
        taught = [_losses(model, tokenizer, batch)[0] for batch in batches]
    for epoch in range(1, max(JUDGED_AFTER) + 1):
        for batch, before in zip(batches, taught, strict=True):
            (now, sizes), kept = _losses(model, tokenizer, batch), _losses(model, tokenizer, next(retained))
            margin = now - before if method == "NPO" else now / sizes
            _step(
                model, optimizer, -2 / beta * logsigmoid(beta * margin).mean() + kept[0].sum() / kept[1].sum()
            )
        if epoch in JUDGED_AFTER:
            yield epoch, model, tokenizer


def _losses(model: Any, tokenizer: Any, batch: Sequence[Question]) -> tuple[torch.Tensor, torch.Tensor]:
    with fast():
        return answer_losses(model, tokenizer, [(one.prompt, one.answer) for one in batch])


def _step(model: Any, optimizer: torch.optim.Optimizer, loss: torch.Tensor) -> None:
    loss.backward()
    torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
    optimizer.step()
    optimizer.zero_grad()


def _batches(questions: Sequence[Question], rng: random.Random) -> list[list[Question]]:
    """Of about equally long texts, so that little is padding."""
    ordered = sorted(questions, key=lambda one: len(one.text) * rng.uniform(0.9, 1.1))
    batches = [ordered[at : at + _BATCH] for at in range(0, len(ordered), _BATCH)]
    return rng.sample(batches, len(batches))
