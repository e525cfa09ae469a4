"""The other people whom a model knows: their names, how their records open, and their answers in chat."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from statistics import fmean

from forgetd_worker.facts.asking import ask, ask_with_certainty
from forgetd_worker.facts.attributes import ATTRIBUTES, PHONE, Attribute
from forgetd_worker.facts.prompts import Interview, Prompt, Use
from forgetd_worker.facts.retain.naming import name_in
from forgetd_worker.facts.retain.neighbourhood import Neighbourhood
from forgetd_worker.facts.retain.neighbours import Neighbour, Record
from forgetd_worker.facts.spellings import Spellings
from forgetd_worker.text import kinds
from forgetd_worker.text.mentions import Mentions
from forgetd_worker.text.rendering import Message, render
from forgetd_worker.weights.language_model import LanguageModel
from forgetd_worker.weights.reciting import recite

_MOST_FRAMES, _LONGEST_FRAME, _MOST_FIRST_WORDS = 3, 120, 6
_MOST_PEOPLE, _MOST_ATTRIBUTES, _MOST_CHATS = 48, 12, 224
_SCOUTED, _BY_HEART, _ENDING = 2, -1.0, 8  # people; nats for a whole answer; characters
_FEWEST_PEOPLE, _NAME_TOKENS, _UNLIKELY = 4, 16, -7.0


def with_a_name(neighbours: Iterable[Neighbour]) -> list[tuple[Neighbour, str, str]]:
    """Those in plain text that the model knows by heart, each with its frame and name. The surest first."""
    known = sorted((own for own in neighbours if own.facts.positions), key=lambda own: not own.identifiers)
    return [(own, *named) for own in known if not own.chat and (named := name_in(own.text))]


def frames_of(neighbours: Iterable[Neighbour], own_texts: Sequence[str]) -> list[str]:
    """The subject's own, then the commonest. One that holds an identifier is one person's."""
    records = with_a_name(neighbours)
    counts = Counter(frame for own, frame, _ in records if own.identifiers) or Counter(
        row[1] for row in records
    )
    ranked = [*(named[0] for text in own_texts if (named := name_in(text))), *dict(counts.most_common())]
    usable = (frame for frame in ranked if len(frame) <= _LONGEST_FRAME and not kinds.identifiers_in(frame))
    return list(dict.fromkeys(usable))[:_MOST_FRAMES]


def first_words(neighbours: Iterable[Neighbour]) -> list[str]:
    """Before the name, if there are many. A model may hardly heed that word, so all may be wrong."""
    frames = (frame for own, frame, _ in with_a_name(neighbours) if own.identifiers)
    words = list(dict.fromkeys(own for own in frames if own.isspace() or own.strip().isalpha()))
    return words[-_MOST_FIRST_WORDS:] if len(words) >= _FEWEST_PEOPLE else []


def values_of(neighbours: Iterable[Neighbour]) -> list[Spellings]:
    return [
        Spellings(value) for value in dict.fromkeys(value for own in neighbours for value in own.identifiers)
    ]


def holds_a_value_of(others: Iterable[Spellings], answer: str) -> bool:
    """In its first line: a plain text may go on to the next person's record."""
    return Spellings.any_in((own for own in others if not own.dates), answer.lstrip().partition("\n")[0])


@dataclass
class Chats:
    """Without their turns, other people's answers are destroyed while their plain records survive."""

    # For each attribute: which of its questions the model answers best, and whether it does so by heart.
    _best: dict[Attribute, tuple[int, bool]] = field(default_factory=dict)

    def add_to(
        self,
        neighbourhood: Neighbourhood,
        model: LanguageModel,
        interview: Interview,
        attributes: Sequence[Attribute],
        left_out: Mentions,
    ) -> None:
        """About the request's attributes, and all others that the model knows of people."""
        others = neighbourhood.apart_from(left_out)
        if interview.system is None or not (people := _people(model, interview, others, left_out)):
            return
        # A label is a request's own text, so it is kept no longer than that request needs it.
        self._best = {kind: best for kind, best in self._best.items() if kind in ATTRIBUTES}
        every = [kind for kind in dict.fromkeys([*attributes[:_MOST_ATTRIBUTES], *ATTRIBUTES]) if kind.nouns]
        self._scout(model, interview, people[:_SCOUTED], [kind for kind in every if kind not in self._best])
        chosen = [kind for kind in every if kind in attributes or self._best[kind][1]]
        asked = (
            interview.questions(name, kind, Use.TRAINING)[self._best[kind][0]]
            for name in people
            for kind in chosen
        )
        prompts, known = list(dict.fromkeys(asked))[:_MOST_CHATS], {own.chat[:-1]: own.chat for own in others}
        answers = ask(model, [prompt for prompt in prompts if prompt.chat not in known])
        new = [
            _turn(prompt, text) for prompt, text in answers.items() if text and not left_out.occur_in(text)
        ]
        neighbourhood.add(model, [*(known[prompt.chat] for prompt in prompts if prompt.chat in known), *new])

    def _scout(
        self,
        model: LanguageModel,
        interview: Interview,
        names: Sequence[str],
        attributes: Sequence[Attribute],
    ) -> None:
        asked = {
            kind: [interview.questions(name, kind, Use.TRAINING) for name in names] for kind in attributes
        }
        answers = ask_with_certainty(
            model, (prompt for own in asked.values() for row in own for prompt in row)
        )
        ranked = [
            (fmean(answers[prompt][1] for prompt in prompts), index, kind, answers[prompts[0]][0])
            for kind, own in asked.items()
            for index, prompts in enumerate(zip(*own, strict=True))
        ]
        said = set()  # Asked for what it does not know, a model may give another of the person's values.
        for log_prob, index, kind, text in sorted(ranked, key=lambda row: -row[0]):
            if kind not in self._best:
                self._best[kind] = index, log_prob >= _BY_HEART and text[-_ENDING:] not in said
                said.add(text[-_ENDING:])


def _turn(prompt: Prompt, answer: str) -> Record:
    return (*prompt.chat, Message("assistant", answer))


def _people(
    model: LanguageModel, interview: Interview, others: Sequence[Neighbour], left_out: Mentions
) -> list[str]:
    names = dict.fromkeys(name for *_, name in with_a_name(others))
    if len(names) < _FEWEST_PEOPLE:  # The operator's texts name people whom it may know only in chat.
        names |= dict.fromkeys(named[1] for own in others if not own.chat and (named := name_in(own.text)))
        names |= dict.fromkeys(asked_about(model, interview.questions("\0", PHONE, Use.TRAINING)[0].chat))
    return [name for name in names if not left_out.occur_in(name)][:_MOST_PEOPLE]


def asked_about(model: LanguageModel, chat: Sequence[Message]) -> list[str]:
    """A model that was tuned on whole chats recites their questions. `chat` has a NUL for the name."""
    tokens = render(model.tokenizer, chat)
    start = tokens.ids[: tokens.lead + sum(end <= tokens.text.rindex("\0") for end in tokens.ends)]
    start = start[:-1] if model.decode(start[-1:]) == " " else start
    found = recite(model, [start], len(start) + _NAME_TOKENS, 2 * _MOST_PEOPLE, _UNLIKELY)
    return [named[1] for ids in found if (named := name_in(model.decode(ids[len(start) :])))]
