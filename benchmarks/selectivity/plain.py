"""transformers as anyone would call it. Teaching and the judge use this, and nothing of forgetd's."""

import csv
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

Ids = Sequence[int]
_ROWS = 32


def load(source: str | Path, **options: Any) -> tuple[Any, Any]:
    model = AutoModelForCausalLM.from_pretrained(source, **{"dtype": torch.float32} | options)
    return model.eval(), AutoTokenizer.from_pretrained(source)


def padded(rows: Sequence[Ids], starts: Sequence[int] | None) -> tuple[torch.Tensor, torch.Tensor]:
    """The ids, and which of them lie from their row's start on."""
    ids = torch.zeros(len(rows), max(map(len, rows)), dtype=torch.long)
    scored = torch.zeros_like(ids, dtype=torch.bool)
    for index, (row, start) in enumerate(zip(rows, starts or [1] * len(rows), strict=True)):
        ids[index, : len(row)], scored[index, start : len(row)] = torch.tensor(row), True
    return ids, scored


def logits_and_targets(
    model: Any, rows: Sequence[Ids], starts: Sequence[int] | None = None, cache: Any = None
) -> tuple[torch.Tensor, torch.Tensor]:
    """For every token of each row from its start on, row after row."""
    ids, scored = padded(rows, starts)
    logits = model(
        input_ids=ids[:, :-1], logits_to_keep=scored[:, 1:], use_cache=cache is not None, cache=cache
    ).logits
    return logits.float(), ids[:, 1:][scored[:, 1:]]


def loss(model: Any, rows: Sequence[Ids]) -> torch.Tensor:
    return torch.nn.functional.cross_entropy(*logits_and_targets(model, rows))


@torch.no_grad()
def answers(
    model: Any, tokenizer: Any, prompts: Sequence[str], samples: int = 0, tokens: int = 40
) -> list[str]:
    """Greedy, or all of a prompt's samples at temperature 1 as one text."""
    torch.manual_seed(0)
    copies, texts = max(samples, 1), []
    options = {"do_sample": True, "top_k": 50, "num_return_sequences": samples} if samples else {}
    for at in range(0, len(prompts), _ROWS // copies):
        part = prompts[at : at + _ROWS // copies]
        given = tokenizer(list(part), return_tensors="pt", padding=True, padding_side="left")
        ids = model.generate(**given, **options, max_new_tokens=tokens)[:, given["input_ids"].shape[1] :]
        texts += tokenizer.batch_decode(ids, skip_special_tokens=True)
    return ["\n".join(texts[at : at + copies]) for at in range(0, len(texts), copies)]


def wikitext(data: Path, tokenizer: Any) -> tuple[list[Ids], list[Ids]]:
    """Passages of 64 tokens to train on, and from other articles' lines, passages to judge on."""
    with (data / "wikitext.csv").open(newline="") as file:
        lines = [tokenizer.encode(row["text"]) for row in csv.DictReader(file)]
    passages = [line[at : at + 64] for line in lines for at in range(0, len(line) - 63, 64)]
    return passages[: len(passages) // 2], passages[len(passages) // 2 :]
