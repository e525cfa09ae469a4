"""The values in a model's answers about a name."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from statistics import mode

import regex

from forgetd_worker.annotation.annotator import Annotator
from forgetd_worker.annotation.patterns import find_spans
from forgetd_worker.annotation.subject import name_parts
from forgetd_worker.facts.asking import Answer
from forgetd_worker.facts.attributes import ATTRIBUTES, OTHER, Attribute, alternatives, attribute_of
from forgetd_worker.facts.probes import Probe
from forgetd_worker.facts.prompts import Prompt
from forgetd_worker.facts.spellings import Spellings
from forgetd_worker.text import kinds
from forgetd_worker.text.spans import Span

_IN_WORDS = [own for own in ATTRIBUTES if own.form == OTHER.form]
_LISTED = regex.compile(r"\b\L<words>\b", words=[word for own in _IN_WORDS for word in alternatives(own)])
_PLACE = regex.compile(
    r"(?i:\b(?:(?:lives?|living|resides?|based) in|(?:is|comes) from|(?:city|town)(?: is|:))) "
    r"(?P<value>\p{Lu}[\p{L}'-]+(?: \p{Lu}[\p{L}'-]+){0,2})"
)
# A whole answer of a few words, as in "She is a welder."
_SHORT = regex.compile(
    r"(?:[^.\n]*?\b(?:is|has|was|as|with|from))? ?(?:an? )?(?P<value>[\p{L}-]+(?: [\p{L}-]+){0,2})(?:[.\n]|$)"
)
_STUTTER = regex.compile(r"\b(\p{L}+) \1\b")
_NEXT_PERSON = regex.compile(
    r"(?:^ *|\n|(?<=[.!?]) )(?:[Nn]ame: )?(?!(?:Her|His|Their|The|Your|My) )(?:\p{Lu}\p{Ll}+ )?"
    r"(?P<name>\p{Lu}\p{Ll}+ \p{Lu}\p{Ll}+)(?:['\u2019]s | (?:has|is|was|works|lives|can)\b| \|)"
)
_ASKED_DIRECTLY = 0.05  # nats: such a wording is far cheaper to put to other people than an open one
_VAGUE = ("AGE", "DURATION")
_FOR_A_CHARACTER = 0.02  # nats: the whole of an address is less probable than its start


@dataclass(frozen=True)
class Mention:
    prompt: Prompt
    probe: Probe
    attribute: Attribute
    log_prob: float
    is_volunteered: bool  # The model's own words say what it is, and not the question.

    @property
    def is_in_words(self) -> bool:
        """Other people may rightly have it too."""
        return self.attribute in _IN_WORDS or not regex.search(r"[\d@]", self.probe.value)


@dataclass
class Value:
    """With every answer that held it, in whichever spelling."""

    mentions: list[Mention] = field(default_factory=list)

    @property
    def best(self) -> Mention:
        """The surest, but none that is a piece of the commonest: the shorter is always the more probable."""

        def merit(own: Mention) -> float:
            text = own.probe.value
            has_words = any(map(str.isalpha, text)) and not Spellings(text).dates
            whole = _FOR_A_CHARACTER * sum(map(str.isalnum, text)) * has_words
            return own.log_prob + whole + _ASKED_DIRECTLY * (not own.prompt.is_open)

        usual = mode(own.probe.value for own in self.mentions)
        return max((own for own in self.mentions if not _is_a_piece(own.probe.value, usual)), key=merit)

    @property
    def text(self) -> str:
        return self.best.probe.value

    @property
    def attribute(self) -> Attribute:
        """Asked for what it does not know, a model gives another of the person's values, less surely."""

        def rank(own: Mention) -> tuple[bool, bool, float, int]:
            place = ATTRIBUTES.index(own.attribute) if own.attribute in ATTRIBUTES else len(ATTRIBUTES)
            return own.attribute is not OTHER, own.is_volunteered, round(own.log_prob, 1), -place

        text = self.text  # One answer may have run on into words, and so looked like an address.
        fitting = [own for own in self.mentions if regex.search(own.attribute.form, text)]
        return max(fitting or self.mentions, key=rank).attribute

    @property
    def is_in_words(self) -> bool:
        return self.best.is_in_words

    def is_a_piece_of(self, other: "Value") -> bool:
        """In some wording a model starts an identifier in its middle, or breaks it off."""
        return not self.is_in_words and _is_a_piece(self.text, other.text)

    def is_like(self, other: str) -> bool:
        return bool(Spellings(self.text).find(other) or Spellings(other).find(self.text))


def _is_a_piece(value: str, other: str) -> bool:
    own, whole = (regex.sub(r"[\W_]", "", text.lower()) for text in (value, other))
    return own != whole and own in whole


def values_in(
    answers: Mapping[Prompt, Answer], asked_for: Mapping[Prompt, Attribute], name: str, annotator: Annotator
) -> list[Value]:
    """An open answer may also name an employer or a relative, which only the annotator's model knows."""
    texts = {
        own: own.text + _about_them(own, answer.text, name) for own, answer in answers.items() if own.is_open
    }
    entities = dict(zip(texts, annotator.find(list(texts.values()), with_llm=False).spans, strict=True))
    values: list[Value] = []
    for prompt, answer in answers.items():
        for mention in mentions_in(prompt, answer, asked_for[prompt], name, entities.get(prompt, ())):
            if not (same := next((own for own in values if own.is_like(mention.probe.value)), None)):
                values.append(same := Value())
            same.mentions.append(mention)
    return values


def mentions_in(
    prompt: Prompt, answer: Answer, asked: Attribute, name: str, entities: Sequence[Span] = ()
) -> Iterator[Mention]:
    text, start = prompt.text + _about_them(prompt, answer.text, name), len(prompt.text)
    for span in _spans(text, start, asked, entities, name):
        value, earlier = span.of(text), text[start : span.start]
        if value in earlier or ("@" in value and Spellings(value).find(earlier)):
            continue  # A model is sure of a copy, as in a loop or a link's target, even if it made that up.
        own = Span(span.start - start, span.end - start)
        attribute, is_volunteered = _attribute(span, text, 0 if prompt.is_open else start, asked, name)
        yield Mention(
            prompt, prompt.probe(answer.text, own), attribute, answer.log_prob_of(own), is_volunteered
        )


def _about_them(prompt: Prompt, answer: str, name: str) -> str:
    """An answer may go on to someone else. An opening's value is in its first line."""
    indent = len(answer) - len(answer.lstrip())
    end = answer.find("\n\n" if prompt.is_open else "\n", indent)
    own, parts = answer if prompt.chat or end < 0 else answer[:end], set(name_parts(name))
    others = (found for found in _NEXT_PERSON.finditer(own) if set(name_parts(found["name"])) - parts)
    return own[: next((found.start() for found in others), None)]


def _spans(text: str, start: int, asked: Attribute, entities: Sequence[Span], name: str) -> Iterator[Span]:
    """The surer kinds first."""
    short = _SHORT.match(text, start) if asked in _IN_WORDS else None
    found = [
        *find_spans(text),
        *kinds.identifiers_in(text),
        *(Span(*own.span("value"), "LOCATION") for own in _PLACE.finditer(text)),
        *(Span(*own.span()) for own in _LISTED.finditer(text)),
        *entities,
        *([Span(*short.span("value"))] if short else []),
    ]
    taken, parts = list[Span](), set(name_parts(name))
    for span in found:
        if span.start >= start and not any(map(span.overlaps, taken)):
            taken.append(span)
            value = span.of(text)
            is_a_name = not regex.search(r"[\d@]", value) and not parts.isdisjoint(name_parts(value))
            is_short = regex.search(r"\d", value) and not Spellings(value).is_telling
            if not (
                is_a_name
                or is_short
                or span.entity_type in _VAGUE
                or len(value) < 3
                or _STUTTER.search(value)
            ):
                yield span


def _attribute(span: Span, text: str, start: int, asked: Attribute, name: str) -> tuple[Attribute, bool]:
    """With whether the model's own words, from `start` on, or the value's form say so."""
    read, value = attribute_of(span, text, [name]), span.of(text)
    usual = next((own for own in ATTRIBUTES if own.name == read.name and regex.search(own.form, value)), None)
    if usual is None and read.nouns and asked is OTHER:  # It has a label of its own.
        return read, True
    is_plain = "@" in value or value in alternatives(read) or span.entity_type in ("STREET_ADDRESS", "HEALTH")
    if usual and (is_plain or regex.search(rf"(?i)\b(?:{usual.cue})\b", text[start : span.start])):
        return usual, True
    fits = (asked in _IN_WORDS) != bool(regex.search(r"\d", value)) and regex.search(asked.form, value)
    return asked if fits else (usual or OTHER), False
