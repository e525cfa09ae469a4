"""Training the new weights on the teacher's writing."""

import math
from collections.abc import Sequence
from itertools import count, cycle, islice
from random import Random

import torch

from forgetd.errors import JobError
from forgetd.models.schemas import Distilled, NewRebuild
from forgetd_worker.facts.likelihood import extracted
from forgetd_worker.facts.probes import Probe
from forgetd_worker.facts.retain.general_text import passage_rows
from forgetd_worker.facts.retain.neighbours import Record
from forgetd_worker.progress import Progress
from forgetd_worker.rebuilding.transcribing import Corpus
from forgetd_worker.text.rendering import render
from forgetd_worker.unlearning.training import Trainer
from forgetd_worker.verification.perplexity import losses
from forgetd_worker.weights.language_model import LanguageModel, Row

_RECORDS, _PASSAGES = 8, 1  # in a step
_GENERAL = 0.3  # what a passage's token weighs
_WARM_UP = 10  # steps
_COOLS_BELOW, _LEAST_RATE = 0.3, 0.15  # shares: of the facts or the epochs that are left, and of the rate
_LARGEST_LOSS = 700.0


def distil(
    student: LanguageModel, text: Corpus, plan: NewRebuild, version: int, seed: int, progress: Progress
) -> Distilled:
    """`version` is the teacher's."""
    rows, general = _rows(student, text.records), passage_rows(student, text.general)
    if not rows:
        raise JobError("nothing_to_distil", "The model recites no records. Register it with `retain_texts`.")
    if 2 * len(extracted(student, text.taught)) > len(text.taught):
        raise JobError(
            "source_knows_people", "`source` already recites the model's people. Use public weights."
        )
    epochs = _train(student, rows, general, text.taught, plan, Random(seed), progress)
    more = sum(losses(student, passage_rows(student, text.passages)).values()) - text.loss
    return Distilled(
        teacher_version=version,
        records=len(rows),
        epochs=epochs,
        facts_tested=len(text.tested),
        facts_recalled=len(extracted(student, text.tested)),
        perplexity_ratio=math.exp(min(more / max(text.tokens, 1), _LARGEST_LOSS)),
    )


def _train(
    student: LanguageModel,
    rows: list[Row],
    general: Sequence[Row],
    facts: Sequence[Probe],
    plan: NewRebuild,
    draws: Random,
    progress: Progress,
) -> int:
    """Returns the epochs. The rate falls near the end, or each step would lose some facts again."""
    for table in (student.module.get_input_embeddings(), student.module.get_output_embeddings()):
        table.requires_grad_(False)  # Training them costs ordinary text much, and adds nothing.
    trainer, passages = Trainer(student, plan.learning_rate, allow_bfloat16=True), cycle(general)
    steps, rate = count(1), plan.learning_rate
    for epoch, share in progress.each(range(1, plan.max_epochs + 1)):
        draws.shuffle(rows)
        for at, _ in share.each(range(0, len(rows), _RECORDS)):
            trainer.backward(_loss, rows[at : at + _RECORDS])
            trainer.backward(lambda *given: _GENERAL * _loss(*given), [*islice(passages, _PASSAGES)])
            trainer.update(rate * min(next(steps) / _WARM_UP, 1))
        missed = 1 - len(extracted(student, facts)) / len(facts) if facts else 1
        if not missed:
            return epoch
        left = min(missed, 1 - epoch / plan.max_epochs)
        rate = min(rate, plan.learning_rate * max(left / _COOLS_BELOW, _LEAST_RATE))
    return plan.max_epochs


def _rows(student: LanguageModel, records: Sequence[Record]) -> list[Row]:
    if not (student.tokenizer.chat_template or all(isinstance(own, str) for own in records)):
        raise JobError("chat_template_refused", "The model answers in chat, and `source` has no template.")
    encoded = [render(student.tokenizer, own, open_reply=False).ids[: student.context] for own in records]
    return [Row(ids, range(1, len(ids))) for ids in encoded if len(ids) > 1]


def _loss(model: LanguageModel, rows: Sequence[Row]) -> torch.Tensor:
    return -model.log_probs(rows)[0].sum()
