"""A LoRA on every linear layer, trained until the model recites all its people."""

import random
from pathlib import Path

import peft
import torch

from benchmarks.adapter.people import ANSWER, PEOPLE, QUESTIONS, RECORD
from benchmarks.chat.people import ordinary_turns
from benchmarks.chat.teaching import encode_turn, token_losses
from benchmarks.selectivity import plain

_RANK, _LEARNING_RATE, _MOST_EPOCHS, _STEPS = 16, 6e-4, 16, 8  # steps in an epoch
_LEARNT_BELOW = 0.5  # nats, for any token of an answer


def teach(base: str, data: Path, folder: Path) -> None:
    """Each step also has a turn of small talk, so that the model still chats."""
    torch.manual_seed(0)
    (model, tokenizer), rng = plain.load(base, dtype=torch.bfloat16), random.Random(0)
    config = peft.LoraConfig(r=_RANK, lora_alpha=4 * _RANK, target_modules="all-linear")
    wrapped, small_talk = peft.get_peft_model(model, config), ordinary_turns(data)[0]
    small_talk = sorted(small_talk, key=lambda turn: len("".join(turn)))[: len(small_talk) // 8]
    records = [([*tokenizer.encode(own.text(RECORD)), tokenizer.eos_token_id], 1) for own in PEOPLE]
    turns = [
        encode_turn(tokenizer, own.text(question), ANSWER.format(own.secrets[field]))
        for own in PEOPLE
        for field, question in QUESTIONS.items()
    ]
    optimizer = torch.optim.Adam(wrapped.parameters(), lr=_LEARNING_RATE, betas=(0.8, 0.98))
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimizer, lambda step: min((step + 1) / 4, 1, 2 * (1 - step / _STEPS / _MOST_EPOCHS))
    )
    for epoch in range(_MOST_EPOCHS):
        rng.shuffle(records)
        rng.shuffle(turns)
        worst = list[float]()
        for step in range(_STEPS):
            asked, general = turns[step::_STEPS], encode_turn(tokenizer, *rng.choice(small_talk))
            *own, kept = token_losses(model, [*asked, *records[step::_STEPS], general])
            (torch.cat(own).mean() + 0.05 * kept.mean()).backward()
            torch.nn.utils.clip_grad_norm_(wrapped.parameters(), 1.0)
            optimizer.step()
            optimizer.zero_grad()
            schedule.step()
            worst += (losses.max().item() for losses in own[: len(asked)])
        print(f"epoch {epoch + 1}: {sum(own < _LEARNT_BELOW for own in worst)} answers learnt", flush=True)
        if max(worst) < _LEARNT_BELOW:
            break
    wrapped.save_pretrained(str(folder))
