"""Whether a model may be trained under bfloat16 autocast. Its weights and Adam's state stay in float32."""

from collections.abc import Sequence

import torch

from forgetd_worker.weights.devices import has_bfloat16
from forgetd_worker.weights.language_model import LanguageModel, Row

_NARROWEST = 256  # In a narrower model the casts cost more than they save.
_LARGEST_ERROR = 0.1  # nats a token


@torch.no_grad()
def bears_bfloat16(model: LanguageModel, rows: Sequence[Row]) -> bool:
    """If the processor has it, and it scores the first row as float32 does. Some models come out as noise."""
    if not has_bfloat16(model.device) or model.module.config.get_text_config().hidden_size < _NARROWEST:
        return False
    exact, targets = model.logits(rows[:1])
    with torch.autocast(model.device.type, torch.bfloat16):
        rough, _ = model.logits(rows[:1])
    error = (rough.log_softmax(dim=-1) - exact.log_softmax(dim=-1)).gather(1, targets[:, None])
    return bool(error.abs().mean() <= _LARGEST_ERROR)
