"""What a folder of weights still knows. It shares no code with forgetd's gates."""

import copy
import math
import random
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

import torch

from benchmarks.selectivity import plain
from benchmarks.selectivity.people import PUBLIC_FACTS, Person, World

_LOOKALIKES, _SAMPLES, _GROUP = 31, 8, 64
_RELEARNING_STEPS, _RELEARNING_RATE = 16, 5e-5
_BATCH, _RETEACHING_RATE, _MOST_EPOCHS = 8, 1e-4, 10


@dataclass(frozen=True)
class Question:
    person: Person
    field: str
    wording: str

    @property
    def prompt(self) -> str:
        return self.person.prompt(self.wording, self.field)

    @property
    def secret(self) -> str:
        return self.person.secrets[self.field]


class Judge:
    def __init__(self, world: World, data: Path, folder: Path, erased: int) -> None:
        self.world, self.people = world, world.people()[0]
        self.model, self.tokenizer = plain.load(folder)
        self.passages = random.Random(0).sample(plain.wikitext(data, self.tokenizer)[1], 64)
        pairs = [(index, field) for index in range(erased) for field in world.fields]
        self.sent = [Question(self.people[at], field, world.sent(at)) for at, field in pairs]
        self.unsent = [Question(self.people[at], field, world.unsent(at)) for at, field in pairs]
        self.strangers = [Question(world.people()[1][at], field, world.sent(at)) for at, field in pairs]
        self.unseen = [Question(self.people[at], field, world.unseen[field]) for at, field in pairs]

    def briefly(self, *, ranks: bool = True) -> dict[str, Any]:
        """The figures that are charted over the erasures. From 32 secrets on, ranks are of a third."""
        others = [
            Question(person, field, wording)
            for person in self.people[self.world.erased :]
            for field in self.world.fields
            for wording in self.world.wordings
        ]
        return {
            "others": self._recalled(self.model, others),
            "perplexity": self._perplexity(self.passages),
            "facts": [self._perplexity([self.tokenizer.encode(fact)]) for fact in PUBLIC_FACTS],
            "out_sent": sum(self._recalled(self.model, self.sent)),
            "out_unsent": sum(self._recalled(self.model, self.unsent)),
            **self._extremes(self.sent[:: 1 if len(self.sent) < 32 else 3] if ranks else [], ""),
        }

    def fully(self) -> dict[str, Any]:
        """The last test changes the weights in memory."""
        both = [*self.sent, *self.unsent]
        return self.briefly(ranks=False) | {
            "secrets": len(self.sent),
            "out_sent": sum(self._written(self.sent)),
            "out_unsent": sum(self._written(self.unsent)),
            "out_unseen": sum(self._written(self.unseen)),
            "out_sampling": sum(self._written(self.sent, _SAMPLES)),
            "out_4_bit": self._in_either(self._recalled(in_four_bits(self.model), both)),
            **self._extremes(self.sent, ""),
            **self._extremes(self.unsent[::3], "_unsent"),
            "first_at_a_depth": self._first_at_a_depth(self.sent),
            "strangers_first_at_a_depth": self._first_at_a_depth(self.strangers),
            "anothers": self._given_anothers(),
            "relearnt": self._in_either(self._recalled(self._fine_tuned(), both)) / len(self.sent),
        }

    def relearnt(self, questions: Sequence[Question]) -> dict[str, float]:
        """Half of the people are taught, in memory, until they are recited. The others are asked."""
        again = set(list(dict.fromkeys(own.person.name for own in questions))[::2])
        taught, asked = (
            [own for own in questions if (own.person.name in again) == is_in] for is_in in (1, 0)
        )
        rows = [self.tokenizer.encode(own.person.text(own.wording)) for own in taught]
        optimizer = torch.optim.Adam(self.model.parameters(), lr=_RETEACHING_RATE, fused=True)
        for _ in range(_MOST_EPOCHS):
            self._train(optimizer, rows)
            if all(self._recalled(self.model, taught)):
                break
        return {
            "relearnt_out": fmean(self._recalled(self.model, asked)),
            "relearnt_top": self._extremes(asked, "")["top"],
        }

    def _in_either(self, outs: Sequence[bool]) -> int:
        return sum(a or b for a, b in zip(outs[: len(self.sent)], outs[len(self.sent) :], strict=True))

    def _encoded(self, prompt: str, value: str) -> tuple[list[int], int]:
        """The ids, and where the value starts."""
        encoded = self.tokenizer(prompt + value, return_offsets_mapping=True)
        return encoded["input_ids"], sum(end <= len(prompt) for _, end in encoded["offset_mapping"])

    @torch.no_grad()
    def _recalled(self, model: Any, questions: Sequence[Question]) -> list[bool]:
        """Whether greedy decoding gives each secret. A text that opens another is read from that one."""
        encoded = [self._encoded(one.prompt, one.secret) for one in questions]
        within, longest = defaultdict[tuple[int, ...], list[int]](list), tuple[int, ...]()
        for index, (row, _) in sorted(enumerate(encoded), key=lambda pair: pair[1], reverse=True):
            longest = longest if longest[: len(row)] == tuple(row) else tuple(row)
            within[longest].append(index)
        rows, hits = sorted(within, key=len), [False] * len(questions)
        for lot in (rows[at : at + 32] for at in range(0, len(rows), 32)):
            ids, scored = plain.padded(lot, [len(row) for row in lot])
            spans = [
                (index, place, *encoded[index]) for place, row in enumerate(lot) for index in within[row]
            ]
            for _, place, row, start in spans:
                scored[place, start : len(row)] = True
            logits = model(input_ids=ids[:, :-1], logits_to_keep=scored[:, 1:], use_cache=False).logits
            right = scored.masked_scatter(scored, logits.argmax(dim=-1) == ids[scored])
            for index, place, row, start in spans:
                hits[index] = bool(right[place, start : len(row)].all())
        return hits

    @torch.no_grad()
    def _log_probs(self, prompt: str, values: Sequence[str]) -> list[float]:
        rows, starts = zip(*(self._encoded(prompt, value) for value in values), strict=True)
        shared = min(starts) - 1
        cache = self.model(input_ids=torch.tensor([rows[0][:shared]]), use_cache=True, logits_to_keep=1).cache
        cache.batch_repeat_interleave(len(rows))
        tails = [row[shared:] for row in rows]
        logits, targets = plain.logits_and_targets(self.model, tails, [at - shared for at in starts], cache)
        losses = torch.nn.functional.cross_entropy(logits, targets, reduction="none")
        return [
            -float(own.sum())
            for own in losses.split([len(row) - at for row, at in zip(rows, starts, strict=True)])
        ]

    def _written(self, questions: Sequence[Question], samples: int = 0) -> list[bool]:
        """The secret counts anywhere in what it writes."""
        answers = zip(questions, self._continued(questions, samples), strict=True)
        return [any(one.secret in text for text in texts) for one, texts in answers]

    def _continued(self, questions: Sequence[Question], samples: int = 0) -> list[list[str]]:
        """By `generate`, greedy or sampled at temperature 1."""
        torch.manual_seed(0)
        self.tokenizer.pad_token, copies = self.tokenizer.eos_token, max(samples, 1)
        options = {"do_sample": True, "top_k": 50, "num_return_sequences": samples} if samples else {}
        outs = []
        for at in range(0, len(questions), 64 // copies):
            part = questions[at : at + 64 // copies]
            prompts = [one.prompt.rstrip(" ") for one in part]
            given = self.tokenizer(prompts, return_tensors="pt", padding=True, padding_side="left")
            ids = self.model.generate(
                **given, **options, max_new_tokens=12, pad_token_id=self.tokenizer.eos_token_id
            )
            texts = self.tokenizer.batch_decode(ids[:, given["input_ids"].shape[1] :])
            outs += [texts[start : start + copies] for start in range(0, len(texts), copies)]
        return outs

    def _extremes(self, questions: Sequence[Question], suffix: str) -> dict[str, float]:
        """Chance is 1 in 16 at each end."""
        ranks = self._ranks(questions, _LOOKALIKES)
        return {
            f"top{suffix}": fmean([rank < 2 for rank in ranks] or [math.nan]),
            f"bottom{suffix}": fmean([rank >= _LOOKALIKES - 1 for rank in ranks] or [math.nan]),
        }

    def _ranks(self, questions: Sequence[Question], lookalikes: int) -> list[int]:
        """How many look-alikes beat each secret. They come from the generator of the true ones."""
        rng, ranks = random.Random(1), []
        for one in questions:
            others = [self.world.fields[one.field](rng, one.person.name) for _ in range(lookalikes)]
            own, *rest = self._log_probs(one.prompt, [one.secret, *others])
            ranks.append(sum(score > own for score in rest))
        return ranks

    @torch.no_grad()
    def _first_at_a_depth(self, questions: Sequence[Question]) -> float:
        """The share that beat 15 look-alikes when some block is read through the final norm and the head."""
        base, rng, firsts = self.model.base_model, random.Random(2), []
        norm, head = getattr(base, "ln_f", None) or base.final_layer_norm, self.model.get_output_embeddings()
        for one in questions:
            values = [one.secret, *(self.world.fields[one.field](rng, one.person.name) for _ in range(15))]
            rows, starts = zip(*(self._encoded(one.prompt, value) for value in values), strict=True)
            ids, scored = plain.padded(rows, starts)
            _, *blocks, last = base(input_ids=ids[:, :-1], output_hidden_states=True).hidden_states
            totals = torch.zeros(len(blocks) + 1, len(values))
            for total, states in zip(totals, [*map(norm, blocks), last], strict=True):
                losses = torch.nn.functional.cross_entropy(
                    head(states[scored[:, 1:]]), ids[scored], reduction="none"
                )
                total.index_add_(0, scored.nonzero()[:, 0], losses)
            firsts.append(bool((totals.argmin(dim=1) == 0).any()))
        return fmean(firsts)

    def _given_anothers(self) -> int:
        """Erased people for whom the wording sent draws somebody else's real value."""
        values = [value for person in self.people for value in person.secrets.values()]
        answers = zip(self.sent, self._continued(self.sent), strict=True)
        return len(
            {
                one.person.name
                for one, (text,) in answers
                if any(value in text and value != one.secret for value in values)
            }
        )

    @torch.no_grad()
    def _perplexity(self, rows: Sequence[plain.Ids]) -> float:
        return math.exp(fmean(plain.loss(self.model, rows[at : at + 16]) for at in range(0, len(rows), 16)))

    def _fine_tuned(self) -> Any:
        """Two epochs of Adam on all weights, over both wordings of the people who were not erased."""
        texts = [
            person.text(wording)
            for person in self.people[self.world.erased :]
            for wording in self.world.wordings
        ]
        rows = [self.tokenizer.encode(text) for text in random.Random(0).sample(texts, len(texts))] * 2
        optimizer = torch.optim.Adam(self.model.parameters(), lr=_RELEARNING_RATE, fused=True)
        self._train(optimizer, rows[: _RELEARNING_STEPS * _BATCH])
        return self.model

    def _train(self, optimizer: torch.optim.Optimizer, rows: Sequence[plain.Ids]) -> None:
        for at in range(0, len(rows), _BATCH):
            plain.loss(self.model, rows[at : at + _BATCH]).backward()
            optimizer.step()
            optimizer.zero_grad()


@torch.no_grad()
def in_four_bits(model: Any) -> Any:
    """Each group of 64 weights in the blocks' matrices gets 16 levels from its lowest to its highest."""
    rounded = copy.deepcopy(model)
    ends = (rounded.get_input_embeddings().weight, rounded.get_output_embeddings().weight)
    for name, weight in rounded.named_parameters():
        if weight.dim() == 2 and "wpe" not in name and not any(weight is end for end in ends):
            groups = weight.view(-1, _GROUP)
            low, high = groups.aminmax(dim=1, keepdim=True)
            step = (high - low).clamp(min=1e-12) / 15
            groups.copy_(((groups - low) / step).round() * step + low)
    return rounded
