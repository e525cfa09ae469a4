"""A language model behind an OpenAI-compatible chat endpoint."""

from collections.abc import Sequence

from forgetd_worker.annotation.offline.prompts import Message
from forgetd_worker.annotation.offline.replies import Reply
from forgetd_worker.annotation.strategy import unavailable
from forgetd_worker.endpoints import EndpointError, OpenAiEndpoint


class Endpoint(OpenAiEndpoint):
    def ask(self, messages: Sequence[Message], max_tokens: int) -> Reply:
        fields = {"messages": list(messages), "max_tokens": max_tokens}
        try:
            return Reply(*self.greedy("chat/completions", fields))
        except EndpointError as error:
            raise unavailable("language model endpoint", str(error)) from None
