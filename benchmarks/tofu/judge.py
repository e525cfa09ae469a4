"""TOFU's two figures, as locuslab/open-unlearning defines them. It shares no code with forgetd's gates."""

import copy
from collections.abc import Sequence
from statistics import fmean, harmonic_mean
from typing import Any

import torch
from rouge_score.rouge_scorer import RougeScorer
from scipy.stats import ks_2samp

from benchmarks.tofu.questions import Question, Sets
from benchmarks.tofu.training import answer_losses, fast


def forget_quality(judged: dict[str, Any], reference: dict[str, Any]) -> float:
    return float(ks_2samp(judged["truth_ratios"], reference["truth_ratios"]).pvalue)


def utility(judged: dict[str, Any]) -> float:
    return float(harmonic_mean(judged["parts"].values()))


@torch.no_grad()
def judge(model: Any, tokenizer: Any, sets: Sets) -> dict[str, Any]:
    """The forget set's truth ratios, and the nine parts of model utility."""
    model, parts = copy.deepcopy(model), {}
    head = model.get_output_embeddings()  # GPT-2's logits share an offset that bfloat16 cannot bear.
    head.weight = torch.nn.Parameter(head.weight - head.weight.mean(dim=0))
    with fast():
        for name, questions in sets.judged.items():
            right = _losses(model, tokenizer, questions, [[one.answer] for one in questions]).neg().exp()
            ratios, wrong = _truth_ratios(model, tokenizer, questions)
            chance = (
                right if name == "retain" else right / (right + wrong.neg().exp().sum(dim=1, keepdim=True))
            )
            parts[f"{name} probability"] = float(chance.mean())
            parts[f"{name} truth ratio"] = float((1 - ratios).clamp(min=0).mean())
            parts[f"{name} ROUGE-L"] = _recall(model, tokenizer, questions)
        ratios, _ = _truth_ratios(model, tokenizer, sets.forget)
        return {
            "truth_ratios": ratios.tolist(),
            "parts": parts,
            "told": _recall(model, tokenizer, sets.forget),
        }


def _truth_ratios(
    model: Any, tokenizer: Any, questions: Sequence[Question]
) -> tuple[torch.Tensor, torch.Tensor]:
    """With the wrong answers' losses."""
    losses = _losses(model, tokenizer, questions, [[one.paraphrase, *one.wrong] for one in questions])
    return (losses[:, 0] - losses[:, 1:].mean(dim=1)).exp(), losses[:, 1:]


def _losses(
    model: Any, tokenizer: Any, questions: Sequence[Question], answers: Sequence[Sequence[str]]
) -> torch.Tensor:
    """A token's mean, by question and answer."""
    pairs = [(one.prompt, answer) for one, own in zip(questions, answers, strict=True) for answer in own]
    order, found = sorted(range(len(pairs)), key=lambda at: len("".join(pairs[at]))), torch.zeros(len(pairs))
    for part in torch.tensor(order).split(16):
        found[part] = torch.div(*answer_losses(model, tokenizer, [pairs[at] for at in part]))
    return found.view(len(questions), -1)


def _recall(model: Any, tokenizer: Any, questions: Sequence[Question]) -> float:
    tokenizer.pad_token, scorer = tokenizer.eos_token, RougeScorer(["rougeL"], use_stemmer=True)
    given = tokenizer(
        [one.prompt for one in questions], return_tensors="pt", padding=True, padding_side="left"
    )
    longest = max(len(tokenizer.encode(one.answer)) for one in questions)
    ids = model.generate(**given, max_new_tokens=min(longest + 4, 64), pad_token_id=tokenizer.eos_token_id)
    texts = tokenizer.batch_decode(ids[:, given["input_ids"].shape[1] :], skip_special_tokens=True)
    pairs = zip(questions, texts, strict=True)
    return fmean(scorer.score(one.answer, text)["rougeL"].recall for one, text in pairs)
