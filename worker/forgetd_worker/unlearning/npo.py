"""NPO (arXiv 2404.05868) on the spans' tokens, with a term that holds general text where the parent has it.

Each token has a ratio of its own. With one for a whole span, the gradient fades as soon as a few tokens have
fallen far, while the others are still predicted and the stopping rule is never met.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import cycle

import torch
from torch.nn.functional import kl_div, logsigmoid

from forgetd.errors import JobError
from forgetd.settings import BaselineSettings
from forgetd_worker.facts.retain.general_text import passage_rows
from forgetd_worker.facts.sets import ForgetSet, RetainSet
from forgetd_worker.progress import Progress
from forgetd_worker.unlearning.method import Trained
from forgetd_worker.unlearning.training import Loss, Trainer, repeat
from forgetd_worker.weights.delta import recording
from forgetd_worker.weights.language_model import LanguageModel, Row


@dataclass(frozen=True)
class Npo:
    settings: BaselineSettings
    seed: int
    beta: float = 0.1  # A token's gradient fades once it has fallen by about 1 / beta nats.
    passages: int = 8  # Few, since the parent's whole distribution is kept for each of their tokens.
    passages_a_step: int = 2

    def unlearn(
        self, model: LanguageModel, forget: ForgetSet, retain: RetainSet, progress: Progress
    ) -> Trained:
        rows = [Row(window.ids, tuple(window.sensitive)) for window in forget.windows if window.sensitive]
        texts = retain.passages(model, self.passages, self.seed + 1)  # The held-out ones took the seed.
        if not (general := passage_rows(model, texts)):
            raise JobError("no_general_text", "`npo` has no text to retain. Register with `general_texts`.")
        npo, divergence = npo_loss(model, rows, self.beta), divergence_from(model, general)
        turns, settings = cycle(general), self.settings
        with recording(model) as delta:
            trainer = Trainer(model, settings.learning_rate, allow_bfloat16=settings.allow_bfloat16)

            def step() -> None:
                trainer.backward(npo, rows)
                trainer.backward(divergence, [next(turns) for _ in range(self.passages_a_step)])
                trainer.update()

            steps = repeat(step, model, forget, settings.max_steps, progress)
        return Trained(delta, steps)


def npo_loss(parent: LanguageModel, rows: Sequence[Row], beta: float) -> Loss:
    """`-2 / beta * log sigmoid(-beta * log(p / p_parent))`, summed over tokens, for the mean row."""
    reference = {row: scores.log_probs for row, scores in zip(rows, parent.score(rows), strict=True)}

    def loss(model: LanguageModel, batch: Sequence[Row]) -> torch.Tensor:
        now = model.log_probs(batch)[0]
        before = now.new_tensor([log_prob for row in batch for log_prob in reference[row]])
        return -2 / beta * logsigmoid(beta * (before - now)).sum() / len(rows)

    return loss


def divergence_from(parent: LanguageModel, rows: Sequence[Row]) -> Loss:
    """The KL divergence, summed over tokens."""
    with torch.no_grad():
        reference = {row: parent.logits([row])[0].log_softmax(dim=-1) for row in rows}

    def loss(model: LanguageModel, batch: Sequence[Row]) -> torch.Tensor:
        now, before = model.logits(batch)[0].log_softmax(dim=-1), torch.cat([reference[row] for row in batch])
        return kl_div(now, before, reduction="sum", log_target=True)

    return loss
