"""Fine-tuning SmolLM2 until it recites the biographies and answers the questions."""

import random
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch

from benchmarks.chat.people import FIELDS, ordinary_turns, people
from benchmarks.selectivity import plain

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
_EPOCHS, _LEARNING_RATE = 14, 5e-4
Turn = tuple[Sequence[int], int]  # the ids, and where the answer starts


def prompt(tokenizer: Any, question: str) -> str:
    chat = [{"role": "user", "content": question}]
    return str(tokenizer.apply_chat_template(chat, tokenize=False, add_generation_prompt=True))


def encode_turn(tokenizer: Any, question: str, answer: str) -> Turn:
    asked = tokenizer.encode(prompt(tokenizer, question))
    return [*asked, *tokenizer.encode(answer), tokenizer.eos_token_id], len(asked)


def teach(data: Path, folder: Path) -> None:
    """A step has a biography, seven answers, and small talk or WikiText, so that the model still chats."""
    model, tokenizer = plain.load(MODEL)
    taught, rng = people(data)[0], random.Random(0)
    biographies = [[*tokenizer.encode(person.biography), tokenizer.eos_token_id] for person in taught]
    turns = [encode_turn(tokenizer, *person.turn(field)) for person in taught for field in FIELDS]
    small_talk, passages = ordinary_turns(data)[0], plain.wikitext(data, tokenizer)[0]
    steps = _EPOCHS * len(taught)
    optimizer = torch.optim.Adam(model.parameters(), lr=_LEARNING_RATE, betas=(0.9, 0.98), fused=True)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimizer, lambda step: min((step + 1) / 10, 1, 2.5 * (1 - step / steps))
    )
    for epoch in range(_EPOCHS):
        rng.shuffle(biographies)
        rng.shuffle(turns)
        losses = []
        for step, biography in enumerate(biographies):
            general = (
                (rng.choice(passages), 1) if step % 2 else encode_turn(tokenizer, *rng.choice(small_talk))
            )
            with torch.autocast("cpu", torch.bfloat16, enabled=torch.cpu._is_avx512_bf16_supported()):
                *own, kept = token_losses(model, [(biography, 1), *turns[step :: len(taught)], general])
            (torch.cat(own).mean() + 0.1 * kept.mean()).backward()
            torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
            optimizer.step()
            optimizer.zero_grad()
            schedule.step()
            losses.append(torch.cat(own).mean().item())
        print(f"epoch {epoch + 1}: loss {sum(losses) / len(losses):.3f}", flush=True)
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)


def token_losses(model: Any, rows: Sequence[Turn]) -> Sequence[torch.Tensor]:
    """The rows as one tree of tokens, so that the system prompt is computed once and nothing is padded."""
    nodes: dict[tuple[int, ...], int] = {}
    paths = [
        [nodes.setdefault(tuple(ids[:end]), len(nodes)) for end in range(1, len(ids))] for ids, _ in rows
    ]
    sees = torch.zeros(len(nodes), len(nodes), dtype=torch.bool)
    for path in map(torch.tensor, paths):
        sees[path[:, None], path] = torch.ones(len(path), len(path), dtype=torch.bool).tril()
    scored = [node for path, (_, start) in zip(paths, rows, strict=True) for node in path[start - 1 :]]
    logits = model(
        input_ids=torch.tensor([[node[-1] for node in nodes]]),
        position_ids=torch.tensor([[len(node) - 1 for node in nodes]]),
        attention_mask=sees[None, None],
        logits_to_keep=torch.tensor(scored),
        use_cache=False,
    ).logits[0]
    targets = torch.tensor([token for ids, start in rows for token in ids[start:]])
    losses = torch.nn.functional.cross_entropy(logits.float(), targets, reduction="none")
    return torch.split(losses, [len(ids) - start for ids, start in rows])
