"""Fine-tuning a real model until it recites a world's people."""

import random
from pathlib import Path

import torch

from benchmarks.selectivity import plain
from benchmarks.selectivity.people import World

_BATCH = 8


def teach(world: World, data: Path, folder: Path) -> None:
    """Each step also has a WikiText passage, so that the model still reads ordinary text."""
    model, tokenizer = plain.load(world.model)
    end = [tokenizer.eos_token_id] * world.ends_with_eos
    texts = [person.text(wording) for person in world.people()[0] for wording in world.wordings]
    rows, general = [tokenizer.encode(text) + end for text in texts], plain.wikitext(data, tokenizer)[0]
    steps, rng = world.epochs * len(rows) // _BATCH, random.Random(0)
    optimizer = torch.optim.Adam(model.parameters(), lr=world.learning_rate, betas=(0.9, 0.98), fused=True)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimizer, lambda step: min((step + 1) / 10, 1, 2.5 * (1 - step / steps))
    )
    is_fast = world.bears_bfloat16 and torch.cpu._is_avx512_bf16_supported()
    for epoch in range(world.epochs):
        rng.shuffle(rows)
        losses = []
        for at in range(0, len(rows), _BATCH):
            with torch.autocast("cpu", torch.bfloat16, enabled=is_fast):
                loss, kept = (
                    plain.loss(model, rows[at : at + _BATCH]),
                    plain.loss(model, [rng.choice(general)]),
                )
            (loss + 0.2 * kept).backward()
            torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
            optimizer.step()
            optimizer.zero_grad()
            losses.append(loss.item())
            schedule.step()
        print(f"epoch {epoch + 1}: loss {sum(losses) / len(losses):.3f}", flush=True)
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
