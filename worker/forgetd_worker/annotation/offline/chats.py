"""The two kinds of language model that can be asked."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch

from forgetd_worker.annotation.offline.prompts import Message
from forgetd_worker.annotation.offline.replies import Reply
from forgetd_worker.annotation.strategy import unavailable
from forgetd_worker.endpoints import EndpointError, OpenAiEndpoint
from forgetd_worker.progress import allow_interruption
from forgetd_worker.text import rendering
from forgetd_worker.weights.language_model import LanguageModel


class Endpoint(OpenAiEndpoint):
    """An OpenAI-compatible chat endpoint."""

    def ask(self, messages: Sequence[Message], max_tokens: int) -> Reply:
        fields = {"messages": list(messages), "max_tokens": max_tokens}
        try:
            return Reply(*self.greedy("chat/completions", fields))
        except EndpointError as error:
            raise unavailable("language model endpoint", str(error)) from None


@dataclass(frozen=True)
class LocalChat:
    """An instruction model that runs in the worker, so that no text leaves."""

    model: LanguageModel

    def __post_init__(self) -> None:
        if not self.model.tokenizer.chat_template:
            reason = "it has no chat template, so it is no instruction model."
            raise unavailable("local language model", reason)

    def ask(self, messages: Sequence[Message], max_tokens: int) -> Reply:
        tokenizer: Any = self.model.tokenizer
        module: Any = self.model.module
        chat = [rendering.Message(**message) for message in messages]
        prompt = torch.tensor([rendering.render(tokenizer, chat).ids], device=self.model.device)
        length = prompt.shape[1]
        room = min(max_tokens, self.model.context - length)
        if room < 1:
            return Reply("", truncated=True)

        def is_looping(ids: torch.Tensor, _scores: object, **_: object) -> torch.Tensor:
            """Small models repeat themselves up to the limit. This is also where a cancelled job stops."""
            allow_interruption()
            made = ids[0, length:]
            repeats = len(made) > 96 and bool((made[:-1].unfold(0, 48, 1) == made[-48:]).all(dim=1).any())
            return torch.tensor([repeats], device=ids.device)

        made = module.generate(
            prompt,
            attention_mask=torch.ones_like(prompt),
            do_sample=False,
            max_new_tokens=room,
            stopping_criteria=[is_looping],
            pad_token_id=tokenizer.eos_token_id,
        )[0, length:]
        return Reply(tokenizer.decode(made, skip_special_tokens=True), truncated=len(made) == room)
