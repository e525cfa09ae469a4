"""Greedy answers to many prompts at once."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import takewhile

import torch

from forgetd.errors import JobError
from forgetd_worker.facts.prompts import Prompt
from forgetd_worker.text.rendering import end_of_turn
from forgetd_worker.text.spans import Span
from forgetd_worker.weights.capacity import rows_that_fit, spare_bytes
from forgetd_worker.weights.decoding import Decoding, without_gaps
from forgetd_worker.weights.language_model import LanguageModel
from forgetd_worker.weights.onednn import laid_out

_SURE, _SETTLED_AFTER = math.log(0.5), 5
_LOST_AFTER = 14  # unsure tokens since it last settled: more than an invented number has
_ANSWER_STEPS = 40  # about what a batch takes
_LOOP = 12  # tokens that it has written before
_REASONING = (
    "The model's answers end before its reasoning does. Turn that off in its template or `system_prompt`."
)


@dataclass(frozen=True)
class Answer:
    text: str
    ends: Sequence[int]  # of its tokens, in the text
    log_probs: Sequence[float]

    def log_prob_of(self, span: Span) -> float:
        return sum(self.log_probs[bisect_right(self.ends, span.start) : bisect_left(self.ends, span.end) + 1])


@dataclass
class _Writing:
    ids: list[int]
    start: int
    end: int
    sure: int = 0
    doubts: int = 0
    log_probs: list[float] = field(default_factory=list)

    def add(self, token: int, log_prob: float) -> bool:
        """Whether to go on. A model that is rambling or looping recites nothing more."""
        self.ids.append(token)
        self.log_probs.append(log_prob)
        self.sure = self.sure + 1 if log_prob >= _SURE else 0
        self.doubts = 0 if self.sure >= _SETTLED_AFTER else self.doubts + (not self.sure)
        starts = range(self.start, len(self.ids) - _LOOP)
        is_looping = any(self.ids[at : at + _LOOP] == self.ids[-_LOOP:] for at in starts)
        return len(self.ids) < self.end and self.doubts < _LOST_AFTER and not is_looping


def ask(model: LanguageModel, prompts: Iterable[Prompt]) -> dict[Prompt, str]:
    return {prompt: text for prompt, (text, _) in ask_with_certainty(model, prompts).items()}


def ask_with_certainty(model: LanguageModel, prompts: Iterable[Prompt]) -> dict[Prompt, tuple[str, float]]:
    """Each answer with its log-probability."""
    return {prompt: (own.text, sum(own.log_probs)) for prompt, own in answers_to(model, prompts).items()}


def answers_to(model: LanguageModel, prompts: Iterable[Prompt]) -> dict[Prompt, Answer]:
    answers = {}
    for prompt in dict.fromkeys(prompts):
        ids = prompt.ids(model)
        answers[prompt] = _Writing(list(ids), len(ids), min(len(ids) + prompt.most_tokens, model.context))
    plain, chats = (
        [row for prompt, row in answers.items() if bool(prompt.chat) == in_chat and 0 < row.start < row.end]
        for in_chat in (False, True)
    )
    # Each step reads all the weights, so they share their steps. A long system prompt is quicker in one.
    for own in (plain, chats) if _shared(chats) > _ANSWER_STEPS else (plain + chats,):
        own.sort(key=lambda row: -row.end)  # A batch's cache is as long as its first row.
        with laid_out(model.module, spare_bytes() if own else 0):
            while own:
                _write(model, own[: (size := rows_that_fit(model.module, own[0].end))])
                del own[:size]
    texts = {
        prompt: model.decode(row.ids)[len(model.decode(row.ids[: row.start])) :]
        for prompt, row in answers.items()
    }
    if any(
        own.chat and _is_reasoning(model.decode(row.ids[: row.start]), texts[own])
        for own, row in answers.items()
    ):
        raise JobError("inconclusive", _REASONING)
    return {
        own: _answer(model, answers[own], text if own.text else text.lstrip()) for own, text in texts.items()
    }


def _answer(model: LanguageModel, row: _Writing, text: str) -> Answer:
    """The ends are counted back from the last, since a decoder may drop a text's first space."""
    lengths = [len(model.decode(row.ids[row.start - 1 : end + 1])) for end in range(row.start, len(row.ids))]
    return Answer(text, [len(text) - lengths[-1] + length for length in lengths], row.log_probs)


def _is_reasoning(prompt: str, answer: str) -> bool:
    """Some templates open the reasoning themselves."""
    return prompt.rstrip().endswith("<think>") + answer.count("<think>") > answer.count("</think>")


def _shared(answers: Sequence[_Writing]) -> int:
    """How many tokens they all open with."""
    columns = zip(*(row.ids for row in answers), strict=False)
    return len(list(takewhile(lambda tokens: len(set(tokens)) == 1, columns)))


def _write(model: LanguageModel, live: Sequence[_Writing]) -> None:
    """Prompts are one row for as long as they are alike."""
    ends, shared = {*model.tokenizer.all_special_ids, end_of_turn(model.tokenizer)}, max(_shared(live), 1)
    starts, places = _distinct([tuple(row.ids[:shared]) for row in live])
    rows = Decoding(model, starts, room=(len(live), live[0].end))
    while live:
        log_probs, tokens = (part.tolist() for part in rows.logits().log_softmax(dim=-1).max(dim=-1))
        at = rows.ids.shape[1]
        going = [
            (row, place)
            for row, place in zip(live, places, strict=True)
            if at < row.start or (tokens[place] not in ends and row.add(tokens[place], log_probs[place]))
        ]
        if live := [row for row, _ in going]:
            wanted = [(place, row.ids[at]) for row, place in going]
            steps = without_gaps(list(dict.fromkeys(wanted)))
            order = {step: place for place, step in enumerate(steps)}
            places = [order[step] for step in wanted]
            rows.extend(torch.tensor([token for _, token in steps]), [parent for parent, _ in steps])


def _distinct(items: Sequence[tuple[int, ...]]) -> tuple[list[tuple[int, ...]], list[int]]:
    """With where each item is among them."""
    order: dict[tuple[int, ...], int] = {}
    places = [order.setdefault(item, len(order)) for item in items]
    return list(order), places
