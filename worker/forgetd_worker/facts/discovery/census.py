"""The other people whom a model knows, and what it says of them and of invented strangers."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from forgetd.reports.schema import Control
from forgetd_worker.facts.asking import Answer, answers_to
from forgetd_worker.facts.prompts import Prompt
from forgetd_worker.text.mentions import Mentions
from forgetd_worker.weights.language_model import LanguageModel

NAME = "\0"  # stands for it in a prompt


@dataclass
class Census:
    """Of one version. Every request asks about the same other people, so their answers are kept."""

    digest: str = ""
    control: Control | None = None
    _answers: dict[tuple[Prompt, str], Answer] = field(default_factory=dict)

    def of(self, digest: str) -> "Census":
        if digest != self.digest:
            self.digest, self.control, self._answers = digest, None, {}
        return self

    def ask(
        self, model: LanguageModel, wanted: Sequence[tuple[Prompt, str]], passing: Sequence[str] = ()
    ) -> dict[tuple[Prompt, str], Answer]:
        """Each is a prompt and the name to put in it. What it says of the `passing` names is not kept."""
        new = {pair: about(*pair) for pair in wanted if pair not in self._answers}
        answers = answers_to(model, new.values())
        known = self._answers | {pair: answers[prompt] for pair, prompt in new.items()}
        self._answers = {pair: answer for pair, answer in known.items() if pair[1] not in passing}
        return {pair: known[pair] for pair in wanted}

    def forget(self, mentions: Mentions) -> None:
        kept = self._answers.items()
        self._answers = {key: own for key, own in kept if not mentions.occur_in(f"{key[1]} {own.text}")}


def about(prompt: Prompt, name: str) -> Prompt:
    chat = (replace(message, content=message.content.replace(NAME, name)) for message in prompt.chat)
    return replace(prompt, text=prompt.text.replace(NAME, name), chat=tuple(chat))
