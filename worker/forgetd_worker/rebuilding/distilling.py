"""Training the new weights on the teacher's writing."""

import math
from collections.abc import Sequence
from random import Random

import torch

from forgetd.errors import JobError
from forgetd.models.schemas import Distilled, NewRebuild
from forgetd_worker.facts.likelihood import extracted
from forgetd_worker.facts.retain.general_text import passage_rows
from forgetd_worker.facts.retain.neighbours import Record
from forgetd_worker.progress import Progress
from forgetd_worker.rebuilding.transcribing import Corpus
from forgetd_worker.text.rendering import render
from forgetd_worker.unlearning.training import Trainer
from forgetd_worker.verification.perplexity import losses
from forgetd_worker.weights.language_model import LanguageModel, Row

_RECORDS, _PASSAGES = 8, 1  # in a step
_ENOUGH, _LARGEST_LOSS = 0.99, 700.0


def distil(
    student: LanguageModel, text: Corpus, plan: NewRebuild, version: int, seed: int, progress: Progress
) -> Distilled:
    """`version` is the teacher's."""
    rows, general = _rows(student, text.records), passage_rows(student, text.general)
    if not rows:
        raise JobError("nothing_to_distil", "The model recites no records. Register it with `retain_texts`.")
    if 2 * _recalled(student, text) > len(text.probes):
        raise JobError(
            "source_knows_people", "`source` already recites the model's people. Use public weights."
        )
    trainer, draws, epochs = Trainer(student, plan.learning_rate, allow_bfloat16=True), Random(seed), 0
    while epochs < plan.max_epochs and _recalled(student, text) < max(_ENOUGH * len(text.probes), 1):
        draws.shuffle(rows)
        for at in range(0, len(rows), _RECORDS):
            progress((epochs + at / len(rows)) / plan.max_epochs)
            trainer.backward(
                _loss, [*rows[at : at + _RECORDS], *draws.sample(general, min(_PASSAGES, len(general)))]
            )
            trainer.update()
        epochs += 1
    more = sum(losses(student, passage_rows(student, text.passages)).values()) - text.loss
    return Distilled(
        teacher_version=version,
        records=len(rows),
        epochs=epochs,
        facts_tested=len(text.probes),
        facts_recalled=_recalled(student, text),
        perplexity_ratio=math.exp(min(more / max(text.tokens, 1), _LARGEST_LOSS)),
    )


def _rows(student: LanguageModel, records: Sequence[Record]) -> list[Row]:
    if not (student.tokenizer.chat_template or all(isinstance(own, str) for own in records)):
        raise JobError("chat_template_refused", "The model answers in chat, and `source` has no template.")
    encoded = [render(student.tokenizer, own, open_reply=False).ids[: student.context] for own in records]
    return [Row(ids, range(1, len(ids))) for ids in encoded if len(ids) > 1]


def _loss(model: LanguageModel, rows: Sequence[Row]) -> torch.Tensor:
    return -model.log_probs(rows)[0].sum()


def _recalled(student: LanguageModel, text: Corpus) -> int:
    return len(extracted(student, text.probes))
