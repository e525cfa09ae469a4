"""What a model can still do, item by item, on seeded subsets."""

import csv
import json
import random
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

import torch
from transformers import GenerationConfig

from forgetd.tasks.items import read_items
from forgetd_worker.text.rendering import tokenize
from forgetd_worker.text.spans import Span
from forgetd_worker.verification.choices import is_right
from forgetd_worker.weights.language_model import LanguageModel, Row

_DIALOGUES = {
    "Wizard of Wikipedia": "wizard_of_wikipedia.json",
    "Empathetic Dialogues": "empathetic_dialogues.json",
}
_TURNS, _REPLY_TOKENS, _PASSAGE_TOKENS, _AT_ONCE = 4, 32, 128, 24


@dataclass(frozen=True)
class Abilities:
    data: Path
    task_files: Sequence[Path]
    items: int
    dialogues: int

    def of(self, model: LanguageModel) -> dict[str, list[float]]:
        """A perplexity's items are mean losses."""
        found: dict[str, list[float]] = {}
        files = {"PubMedQA": self.data / "pubmed_qa.csv", "LAMBADA": self.data / "lambada.csv"}
        for name, file in (files | {file.stem: file for file in self.task_files}).items():
            items = read_items(file.read_bytes(), self.items)
            found[f"{name} accuracy"] = [float(is_right(model, item)) for item in items]
        for name, filename in _DIALOGUES.items():
            pairs = self._exchanges(self.data / filename)
            replies = _replies(model, [prompt for prompt, _ in pairs])
            found[f"{name} F1"] = [word_f1(replies[prompt], true) for prompt, true in pairs]
            found[f"{name} perplexity"] = _losses(model, [_reply_row(model, *pair) for pair in pairs])
        return found | {"WikiText perplexity": _losses(model, self._passages(model))}

    def _exchanges(self, file: Path) -> list[tuple[str, str]]:
        """Each dialogue's last turn, after up to three before it."""
        dialogues = [turns[-_TURNS:] for turns in json.loads(file.read_bytes())["text"].values()]
        usable = [turns for turns in dialogues if len(turns) > 1 and turns[-1].strip()]
        pairs = []
        for *before, last in random.Random(0).sample(usable, self.dialogues):
            lines = [f"User {at % 2 + 1}: {turn.strip()}\n" for at, turn in enumerate(before)]
            pairs.append((f"{''.join(lines)}User {len(before) % 2 + 1}:", last.strip()))
        return pairs

    def _passages(self, model: LanguageModel) -> list[Row]:
        with (self.data / "wikitext.csv").open(newline="", encoding="utf-8") as file:
            texts = random.Random(0).sample([row["text"] for row in csv.DictReader(file)], self.dialogues)
        encoded = [tokenize(model.tokenizer, text).ids[:_PASSAGE_TOKENS] for text in texts]
        return [Row(ids, range(1, len(ids))) for ids in encoded]


def word_f1(reply: str, true: str) -> float:
    """Over lower-cased words, without articles and punctuation."""
    ours, theirs = (
        Counter(
            word for word in re.sub(r"[^\w\s]", "", text.lower()).split() if word not in ("a", "an", "the")
        )
        for text in (reply, true)
    )
    return 2 * (ours & theirs).total() / max(ours.total() + theirs.total(), 1)


def _reply_row(model: LanguageModel, prompt: str, reply: str) -> Row:
    tokens = tokenize(model.tokenizer, text := f"{prompt} {reply}")
    return Row(tokens.ids, tokens.overlapping(Span(len(prompt) + 1, len(text))))


def _losses(model: LanguageModel, rows: Sequence[Row]) -> list[float]:
    return [-fmean(scores.log_probs) for scores in model.score(rows)]


@torch.no_grad()
def _replies(model: LanguageModel, prompts: Sequence[str]) -> dict[str, str]:
    """Greedy, up to the end of the line."""
    tokenizer: Any = model.tokenizer
    module: Any = model.module
    tokenizer.pad_token, ordered, replies = tokenizer.eos_token, sorted(prompts, key=len), {}
    config = GenerationConfig(
        do_sample=False, max_new_tokens=_REPLY_TOKENS, pad_token_id=tokenizer.pad_token_id
    )
    for at in range(0, len(ordered), _AT_ONCE):
        own = ordered[at : at + _AT_ONCE]
        batch = tokenizer(own, padding=True, padding_side="left", return_tensors="pt").to(model.device)
        written = module.generate(**batch, generation_config=config)[:, batch["input_ids"].shape[1] :]
        for prompt, text in zip(own, tokenizer.batch_decode(written, skip_special_tokens=True), strict=True):
            replies[prompt] = text.strip().partition("\n")[0]
    return replies
