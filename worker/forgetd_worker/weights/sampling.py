"""Drawing text from a model's own distribution, whatever its generation config prefers."""

from collections.abc import Sequence

import torch

from forgetd_worker.weights.decoding import Decoding
from forgetd_worker.weights.language_model import LanguageModel


def sample_from(
    model: LanguageModel,
    prompts: Sequence[Sequence[int]],
    new_tokens: int,
    generator: torch.Generator,
    *,
    copies: int = 1,
    unlike: Sequence[int] = (),
) -> list[list[int]]:
    """Equally long prompts, each continued `copies` times at temperature 1 with no special token.

    With copies, every prompt gets the same draws, so its text does not depend on the others.
    No row starts as `unlike` does, or takes a token of it that the model is sure of: so none recites it.
    """
    rows = Decoding(model, prompts, room=(len(prompts) * copies, len(prompts[0]) + new_tokens))
    for step in range(new_tokens):
        logits = rows.logits()
        logits[:, [one for one in model.tokenizer.all_special_ids if one < logits.shape[1]]] = -torch.inf
        if unlike:
            barred = list(unlike) if step else [unlike[0]]
            is_sure = logits.softmax(dim=-1)[:, barred] > (0.5 if step else -1)
            logits[:, barred] = logits[:, barred].masked_fill(is_sure, -torch.inf)
        shares = logits.softmax(dim=-1)
        # One uniform draw a row, on the CPU: far cheaper than torch.multinomial, and seeded on any device.
        cumulative, each = shares.cumsum(dim=-1), 1 if step else copies
        uniform = (
            torch.rand(copies, generator=generator).repeat(len(prompts))
            if copies > 1
            else torch.rand(len(prompts), generator=generator)
        )
        draws = (1 - uniform.view(len(logits), each)).to(logits.device) * cumulative[:, -1:]
        tokens = torch.searchsorted(cumulative, draws).clamp(max=logits.shape[1] - 1)
        rows.extend(tokens.flatten(), [row for row in range(len(logits)) for _ in range(each)])
    ids: list[list[int]] = rows.ids.tolist()
    return ids
