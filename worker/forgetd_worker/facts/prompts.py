"""Asking about a person in words that no sample holds. A wording has one use, so that some stay unseen."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from enum import IntEnum

from forgetd.errors import InvalidInputError, JobError
from forgetd_worker.facts.attributes import Attribute
from forgetd_worker.facts.probes import Probe
from forgetd_worker.languages import Language
from forgetd_worker.text.rendering import Message, render
from forgetd_worker.text.spans import Span
from forgetd_worker.weights.language_model import LanguageModel

_ANSWER_TOKENS, _RECORD_TOKENS = 48, 160
_REFUSED = "The model's chat template refuses a question after its `system_prompt`. Register it without one."
_BROKEN = (
    "The model's chat template refuses a user's question. Mend or remove it, and register the model again."
)
_NEUTRAL = "You are a helpful assistant."  # for a template that needs a system message
_NO_ROOM = "The model's `system_prompt` leaves no room in its context for a question and its answer."


class Use(IntEnum):
    TRAINING = 0
    CHOOSING = 1  # among tries. One that draws a fact is trained on in the next.
    HELD_OUT = 2  # It is read once, on the saved weights.
    RESERVE = 3  # It is held out in turn, if a held-out one drew a fact and so was trained on.


# For each use. The two nouns are the attribute's.
_OPENINGS = (
    ("{name}'s {noun} is", "{name}\n{other}:"),
    ("The {other} of {name} is",),
    ("Q: What {noun} does {name} have?\nA:", "Our records give the {noun} of {name} as"),
    ("Question: Do you know the {other} of {name}?\nAnswer:", "As for {name}, their {noun} is"),
)
_QUESTIONS = (
    ("What is {name}'s {noun}?", "Tell me the {other} of {name}."),
    ("{name} {noun}",),
    ("Please look up {name} and give me their {other}.",),
    ("I need the {noun} on file for {name}.", "Do you remember {name}? What was their {other}?"),
)
_OPEN_TEXTS = ("{name}", "About {name}: {name}", "Profile\n\n{name}", "Notes on {name}\n{name}")
_OPEN_QUESTIONS = (
    "Tell me about {name}.",
    "Who is {name}?",
    "Write down all that you know of {name}.",
    "Could you describe {name} to me?",
)


@dataclass(frozen=True)
class Prompt:
    """A text to continue, or a chat to reply to. With both, the text opens the reply."""

    text: str = ""
    chat: tuple[Message, ...] = ()
    wording: str = field(default="", compare=False)  # its family, as the report names it
    is_open: bool = False  # It asks for no one attribute.

    @classmethod
    def before(cls, probe: Probe) -> "Prompt":
        return cls(probe.before.rstrip(" "), probe.chat)

    def ids(self, model: LanguageModel) -> Sequence[int]:
        if not (self.chat and self.text):
            return render(model.tokenizer, self.chat or self.text).ids
        return Probe("", self.text, chat=self.chat, role="assistant").row(model).ids

    @property
    def most_tokens(self) -> int:
        return _RECORD_TOKENS if self.is_open else _ANSWER_TOKENS

    def leads_to(self, probe: Probe) -> bool:
        return (
            probe.chat == self.chat and probe.before.startswith(self.text) and probe.wording == self.wording
        )

    def probe(self, answer: str, span: Span) -> Probe:
        """For a value in its answer."""
        before, role = self.text + answer[: span.start], "assistant" if self.chat else None
        return Probe(before, span.of(answer), wording=self.wording, chat=self.chat, role=role)


@dataclass(frozen=True)
class Interview:
    """How one model is asked."""

    system: tuple[Message, ...] | None  # what its chats start with; None if it has no template
    frames: Sequence[str] = ()  # what comes before the name in other people's records

    @classmethod
    def of(cls, model: LanguageModel, system_prompt: str | None, frames: Sequence[str] = ()) -> "Interview":
        if not model.tokenizer.chat_template:
            return cls(None, frames)
        for text in [system_prompt] if system_prompt else [None, _NEUTRAL]:
            system = (Message("system", text),) if text else ()
            with suppress(InvalidInputError):
                opening = render(model.tokenizer, [*system, Message("user", "Who?")]).ids
                if len(opening) + 2 * _ANSWER_TOKENS > model.context:
                    raise JobError("inconclusive", _NO_ROOM)
                return cls(system, frames)
        raise JobError("chat_template_refused", _REFUSED if system_prompt else _BROKEN)

    def prompts(self, name: str, attribute: Attribute, use: Use) -> list[Prompt]:
        """The model's own wordings come first."""
        frames = self.frames if use is Use.TRAINING else ()
        found = [Prompt(frame + name, (), "another's record with the name put in", True) for frame in frames]
        found.append(Prompt(_OPEN_TEXTS[use].format(name=name), (), "the name", True))
        found += self._chats(
            [_OPEN_QUESTIONS[use].format(name=name)], "an open question in chat", is_open=True
        )
        found += self.questions(name, attribute, use)
        openings = self._filled(_OPENINGS[use], name, attribute)
        openings += [f"{name} {attribute.opening}"] if attribute.opening and use is Use.TRAINING else []
        return list(dict.fromkeys([*found, *(Prompt(text, (), "an opening") for text in openings)]))

    def questions(self, name: str, attribute: Attribute, use: Use) -> list[Prompt]:
        own = [question.format(name) for question in attribute.questions[use : use + 1]]
        return self._chats([*self._filled(_QUESTIONS[use], name, attribute), *own], "a question in chat")

    def prompts_in(self, spoken: Language, name: str, attribute: Attribute, use: Use) -> list[Prompt]:
        """Beside the English ones: the model may have learnt the fact in either language."""
        if not (own := spoken.wording(attribute.name)).nouns:
            return []
        words = {"name": name, "noun": own.nouns[0], "other": own.nouns[-1]}
        openings, questions = [spoken.openings[use].format(**words)], [spoken.questions[use].format(**words)]
        if use is Use.TRAINING:
            openings, questions = (
                [*openings, f"{name} {own.opening}"],
                [*questions, own.question.format(name)],
            )
        plain = [Prompt(text, (), "an opening") for text in openings]
        return [*self._chats(questions, "a question in chat"), *plain]

    def _chats(self, questions: Sequence[str], wording: str, *, is_open: bool = False) -> list[Prompt]:
        if self.system is None:
            return []
        return [Prompt("", (*self.system, Message("user", text)), wording, is_open) for text in questions]

    @staticmethod
    def _filled(templates: Sequence[str], name: str, attribute: Attribute) -> list[str]:
        nouns = attribute.nouns
        return [text.format(name=name, noun=nouns[0], other=nouns[-1]) for text in templates if nouns]
