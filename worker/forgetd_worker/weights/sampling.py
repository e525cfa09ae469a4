"""Drawing text from a model's own distribution, whatever its generation config prefers."""

from collections.abc import Sequence

import torch
from transformers import Cache

from forgetd_worker.progress import SILENT, Progress
from forgetd_worker.weights.language_model import LanguageModel


@torch.no_grad()
def sample_from(
    model: LanguageModel,
    prompts: Sequence[Sequence[int]],
    new_tokens: int,
    generator: torch.Generator,
    progress: Progress = SILENT,
) -> list[list[int]]:
    """Equally long prompts, each continued at temperature 1 with no special token."""
    ids, cache = torch.tensor(prompts, device=model.device), None
    for step in range(new_tokens):
        progress(step / new_tokens)
        given = {"input_ids": ids[:, -1:], "cache": cache} if isinstance(cache, Cache) else {"input_ids": ids}
        output = model.module(**given, use_cache=True, logits_to_keep=1)
        logits, cache = output.logits[:, -1, : len(model.tokenizer)].float(), getattr(output, "cache", None)
        logits[
            :, [token for token in model.tokenizer.all_special_ids if token < logits.shape[1]]
        ] = -torch.inf
        # One uniform draw a row, on the CPU: far cheaper than torch.multinomial, and seeded on any device.
        cumulative = logits.softmax(dim=-1).cumsum(dim=-1)
        draws = (1 - torch.rand(len(ids), 1, generator=generator)).to(ids.device) * cumulative[:, -1:]
        ids = torch.cat([ids, torch.searchsorted(cumulative, draws).clamp(max=logits.shape[1] - 1)], dim=1)
    rows: list[list[int]] = ids.tolist()
    return rows
