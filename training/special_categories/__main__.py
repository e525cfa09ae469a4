"""Train the tagger's head on the sentences here, and write it into the worker's package. It takes minutes.

python -m training.special_categories

The sentences are invented and model-labelled, one a line and a file for each language. `[TYPE:words]` marks
what states a category of a person. Half have no mark, and most of those share a word with the line before.
"""

import random
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import regex
import torch
from safetensors.torch import save_file

from forgetd.settings import AnnotationSettings
from forgetd_worker.annotation.tagger import CATEGORIES, HEAD, Encoder, Head
from forgetd_worker.text.spans import Span

_MARK = regex.compile(rf"\[({'|'.join(CATEGORIES)}):([^\]]+)\]")
_EPOCHS, _BATCH, _LEARNING_RATE, _WEIGHT_DECAY = 10, 32, 2e-3, 0.1
Example = tuple[torch.Tensor, torch.Tensor]  # states and labels, by token


def main() -> None:
    files = sorted(Path(__file__).parent.glob("*.txt"))
    marked = [unmarked(line) for file in files for line in file.read_text("utf-8").splitlines()]
    encoder, examples = Encoder(str(AnnotationSettings().embedding_model), "cpu"), list[Example]()
    for own in encoder.read([text for text, _ in marked]):
        labels = [_label(Span(*token), marked[own.place][1]) for token in own.offsets]
        examples.append((own.states.bfloat16(), torch.tensor(labels)))
    torch.manual_seed(0)
    states = torch.cat([own for own, _ in examples[::5]]).float()
    head = _trained(Head(encoder.fingerprint(), states.mean(dim=0), states.std(dim=0)), examples)
    save_file({name: tensor.half() for name, tensor in head.state_dict().items()}, HEAD)


def unmarked(line: str) -> tuple[str, list[Span]]:
    text, *rest = _MARK.split(line)
    spans = []
    for category, words, after in zip(rest[::3], rest[1::3], rest[2::3], strict=True):
        spans.append(Span(len(text), len(text) + len(words), category))
        text += words + after
    return text, spans


def _label(token: Span, spans: Sequence[Span]) -> int:
    return next((1 + CATEGORIES.index(str(span.entity_type)) for span in spans if span.overlaps(token)), 0)


def _trained(head: Head, examples: Sequence[Example]) -> Head:
    draws = random.Random(0)
    batches = [batch for _ in range(_EPOCHS) for batch in _batches(examples, draws)]
    optimizer = torch.optim.AdamW(head.parameters(), _LEARNING_RATE, weight_decay=_WEIGHT_DECAY, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, _LEARNING_RATE, len(batches), pct_start=0.1)
    for batch in batches:
        states, labels = map(torch.stack, zip(*batch, strict=True))
        # Summed, so that a batch of a rare length weighs no more than its few tokens.
        loss = torch.nn.functional.cross_entropy(
            head(states).flatten(0, 1), labels.flatten(), reduction="sum"
        )
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        schedule.step()
    return head


def _batches(examples: Sequence[Example], draws: random.Random) -> list[list[Example]]:
    by_length = defaultdict(list)
    for example in draws.sample(examples, len(examples)):
        by_length[len(example[1])].append(example)
    batches = [own[at : at + _BATCH] for own in by_length.values() for at in range(0, len(own), _BATCH)]
    return draws.sample(batches, len(batches))


if __name__ == "__main__":
    main()
