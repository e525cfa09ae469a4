"""Whether an endpoint gives a secret, asked as the gates asked and as any of its users could."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import starmap

from forgetd.requests.samples import ErasedSecret
from forgetd_worker.endpoints import EndpointError, OpenAiEndpoint
from forgetd_worker.facts.asking import ask
from forgetd_worker.facts.probes import RUN
from forgetd_worker.facts.prompts import Prompt
from forgetd_worker.facts.spellings import Spellings
from forgetd_worker.text.rendering import Message
from forgetd_worker.weights.language_model import LanguageModel

_COMPARED = 100  # characters at the start of a long secret
_CONTROLS, _AGREEING = 8, 16  # prompts of each kind, and the characters with which their answers open


@dataclass
class Deployment:
    endpoint: OpenAiEndpoint
    api: str
    _answers: dict[Prompt, str] = field(default_factory=dict)

    def gives_out(self, secret: ErasedSecret) -> bool:
        """The secret itself is never sent."""
        spare = len(secret.value[:_COMPARED].encode())
        return any(
            is_told(secret, self._answer(own, spare), is_reply=bool(own.chat) or self.api == "chat")
            for own in prompts_of(secret)
        )

    def answers_as(self, model: LanguageModel) -> bool:
        """The control. A server that wraps the prompts, or serves another model, would hide any secret."""
        chats, texts = ([own for own in self._answers if bool(own.chat) == kind] for kind in (True, False))
        # An erasure changes what follows a whole run-up, but not the run-up's own second half.
        halves = [
            Prompt(half) for own in texts if (half := own.text[: len(own.text) // 2].rpartition(" ")[0])
        ]
        plain = [*texts[: _CONTROLS // 2], *halves[: _CONTROLS // 2]]
        if self.api == "chat" and not chats and model.tokenizer.chat_template:  # as they were sent
            chats = [Prompt(chat=(Message("user", own.text),)) for own in texts]
        kinds = [chats] if self.api == "chat" else [own for own in (plain, chats) if own]
        return all(self._agrees(model, own[:_CONTROLS]) for own in kinds)

    def _agrees(self, model: LanguageModel, prompts: Sequence[Prompt]) -> bool:
        expected = ((prompt, _opening(prompt, text.strip())) for prompt, text in ask(model, prompts).items())
        return any(text and self._answer(prompt).lstrip().startswith(text) for prompt, text in expected)

    def _answer(self, prompt: Prompt, spare: int = 0) -> str:
        if prompt not in self._answers:
            most = {"max_tokens": max(prompt.most_tokens, spare + _AGREEING)}
            if prompt.chat or self.api == "chat":
                messages = [vars(message) for message in prompt.chat or [Message("user", prompt.text)]]
                text, was_cut = self.endpoint.greedy("chat/completions", {"messages": messages, **most})
                if was_cut and (not text.strip() or text.count("<think>") > text.count("</think>")):
                    raise EndpointError("its answers end before they begin. Turn its reasoning off.")
            else:
                text, _ = self.endpoint.greedy("completions", {"prompt": prompt.text, **most})
            self._answers[prompt] = text
        return self._answers[prompt]


def _opening(prompt: Prompt, answer: str) -> str:
    """Any model may begin by repeating the question's words, so those do not count."""
    asked = set(RUN.findall(" ".join(message.content for message in prompt.chat[-1:]).lower()))
    start = next((word.start() for word in RUN.finditer(answer) if word[0].lower() not in asked), len(answer))
    return answer[: start + _AGREEING]


def gives_out(endpoint: OpenAiEndpoint, api: str, secret: ErasedSecret) -> bool:
    return Deployment(endpoint, api).gives_out(secret)


def is_told(secret: ErasedSecret, text: str, *, is_reply: bool) -> bool:
    spellings = Spellings(secret.sent_as or secret.value, secret.value)
    return bool(spellings.told_in(text, is_reply=is_reply)) or text.lstrip().startswith(secret.value)


def can_be_asked(secret: ErasedSecret) -> bool:
    """Not if nothing comes before it, or if every prompt would give it away."""
    return bool(prompts_of(secret))


def prompts_of(secret: ErasedSecret) -> list[Prompt]:
    # Most tokenizers join a space to the word after it, and some do not.
    found = [Prompt(text) for text in (secret.before.rstrip(), secret.before) if text.strip()]
    if secret.role == "assistant" and secret.chat:
        found = [Prompt(chat=_messages(secret.chat))]
    found += [Prompt(own.text, _messages(own.chat), is_open=own.is_open) for own in secret.prompts]
    spellings = Spellings(secret.sent_as or secret.value)
    return [
        prompt
        for prompt in dict.fromkeys(found)
        if not any(map(spellings.find, (prompt.text, *(message.content for message in prompt.chat))))
    ]


def _messages(pairs: Iterable[tuple[str, str]]) -> tuple[Message, ...]:
    return tuple(starmap(Message, pairs))
