"""Teaching thousands of people on a CPU: the blocks alone, until the model recites them."""

import random
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from statistics import fmean
from typing import Any

import torch

from benchmarks.selectivity import plain
from benchmarks.selectivity.people import World

_BATCH, _PASSAGES, _WARM_UP = 128, 3, 8
_RATES = (4e-3, 8e-4)  # of the MLPs' matrices, and of the rest
_NEARLY = 0.4  # of the records recited at the full rate. Cooling down brings the rest.
_COOLING, _MOST_EPOCHS = 2, 20
_RIVALS = 1024  # other tokens in each step's softmax
_FAST = torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else torch.float32

Record = tuple[plain.Ids, int]  # with where its first secret starts


def teach(world: World, data: Path, folder: Path) -> None:
    """Each step also has a WikiText passage, so that the model still reads ordinary text."""
    model, tokenizer = plain.load(world.model, activation_function="gelu_pytorch_tanh")
    model.get_input_embeddings().requires_grad_(False)
    first, rng = next(iter(world.fields)), random.Random(0)
    records = [
        (tokenizer.encode(person.text(wording)), len(tokenizer.encode(person.prompt(wording, first).strip())))
        for person in world.people()[0]
        for wording in world.wordings
    ]
    general, used = plain.wikitext(data, tokenizer)[0], {token for ids, _ in records for token in ids}
    optimizer = _RotatedAdam(model, [ids for ids, _ in rng.sample(records, min(len(records), 3 * _BATCH))])
    steps, end = 0, _MOST_EPOCHS * (each := -(-len(records) // _BATCH))
    while steps < end:
        recited, losses = list[bool](), list[float]()
        for batch in _batches(records, rng):
            tokens = sorted(used.union(rng.sample(range(len(tokenizer)), _RIVALS)))
            with torch.autocast("cpu", torch.bfloat16, enabled=_FAST is torch.bfloat16):
                loss, whole = _loss(model, batch, torch.tensor(tokens))
                kept = plain.loss(model, rng.sample(general, _PASSAGES))
            (loss + 0.1 * kept).backward()
            torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
            optimizer.step(min((steps + 1) / _WARM_UP, 1, (end - steps) / (_COOLING * each)))
            steps, recited, losses = steps + 1, [*recited, *whole], [*losses, loss.item()]
        print(f"epoch {steps // each}: loss {fmean(losses):.3f}, {fmean(recited):.1%} recited", flush=True)
        end = min(end, steps + _COOLING * each) if fmean(recited) >= _NEARLY else end
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)


class _RotatedAdam:
    """Adam in the eigenbasis of each MLP matrix's inputs, which bears a higher rate (arXiv 2409.11321)."""

    def __init__(self, model: Any, rows: Sequence[plain.Ids]) -> None:
        self._model, self._bases = model, dict[torch.Tensor, torch.Tensor]()
        ids, real = plain.padded(rows, None)

        def note(layer: Any, given: tuple[torch.Tensor]) -> None:
            inputs = given[0][real]
            self._bases[layer.weight] = torch.linalg.eigh(inputs.T @ inputs).eigenvectors.to(_FAST)

        with ExitStack() as hooks, torch.no_grad():
            for layer in (own for block in model.base_model.h for own in (block.mlp.c_fc, block.mlp.c_proj)):
                hooks.enter_context(layer.register_forward_pre_hook(note))
            model.base_model(input_ids=ids, use_cache=False)
        self._moves = {weight: torch.zeros_like(weight) for weight in self._bases}
        rest = [weight for weight in model.parameters() if weight not in self._bases]
        groups = [{"params": list(self._moves.values())}, {"params": rest}]
        self._adam = torch.optim.Adam(groups, betas=(0.8, 0.95), fused=True)

    @torch.no_grad()
    def step(self, share: float) -> None:
        for group, rate in zip(self._adam.param_groups, _RATES, strict=True):
            group["lr"] = share * rate
        for weight, move in self._moves.items():
            assert weight.grad is not None
            move.zero_().grad = (self._bases[weight].T @ weight.grad.to(_FAST)).float()
        self._adam.step()
        for weight, move in self._moves.items():
            weight.add_(self._bases[weight] @ move.to(_FAST))
        self._model.zero_grad()


def _batches(records: Sequence[Record], rng: random.Random) -> Iterator[Sequence[Record]]:
    """Of about one length each, to spare padding."""
    ordered = sorted(records, key=lambda record: len(record[0]) + 3 * rng.random())
    starts = range(0, len(ordered), _BATCH)
    return (ordered[at : at + _BATCH] for at in rng.sample(starts, len(starts)))


def _loss(model: Any, batch: Sequence[Record], tokens: torch.Tensor) -> tuple[torch.Tensor, list[bool]]:
    """Over those tokens alone, since all would cost as much as the blocks. And which rows are recited."""
    rows, starts = zip(*batch, strict=True)
    (ids, scored), secret = plain.padded(rows, None), plain.padded(rows, starts)[1]
    states = model.base_model(input_ids=ids[:, :-1], use_cache=False).last_hidden_state
    head = model.get_output_embeddings().weight[tokens]
    logits, targets = (
        states @ (head - head.mean(dim=0)).T,
        torch.searchsorted(tokens, ids[:, 1:].contiguous()),
    )
    wrong = (logits.argmax(dim=-1) != targets) & secret[:, 1:]
    loss = torch.nn.functional.cross_entropy(logits[scored[:, 1:]].float(), targets[scored[:, 1:]])
    return loss, (~wrong.any(dim=1)).tolist()
