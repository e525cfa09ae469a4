"""Cutting text into clauses, and working out whose details each gives."""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cache, cached_property

import regex

from forgetd_worker.annotation.patterns.details import TITLES
from forgetd_worker.annotation.subject import WHOLE, Name, Names, name_parts
from forgetd_worker.languages import ENGLISH, Language, language, language_of
from forgetd_worker.text.kinds import Kind, kind_of
from forgetd_worker.text.spans import Span, between
from forgetd_worker.text.words import sentences

# Not `we` or `you`, which speak of anyone ("as you know"), nor the `I` of World War I.
_SPEAKER = regex.compile(r"\b(?:(?<!\p{Lu}\p{L}{1,20} )I|i|[Mm][ye]|[Yy]our)\b")
_THIRD_PERSON = regex.compile(
    r"(?i)\b(?:s?he|him|his|hers?|the (?:applicant|patient|customer|client|employee|claimant|defendant"
    r"|tenant|user|member)s?)\b"
)
_FIELD = regex.compile(r"""[\s{\[,*-]{0,20}+["']?(?P<label>[\w .()/-]{1,40}+)["']?[ \t]*+[:=](?!//)""")
_PERSONAL = regex.compile(
    r"(?i)\b(?:born|birth|dob|lives?|living|resid\w+|works?|employed|earns?|salary|owes?|diagnos\w+|patient"
    r"|customer|applicant|married|moved|aged?|address|phone|e-?mail|account|notes?)\b"
)
_KIN = regex.compile(r"(?i)\b(?:(?:last|sur|maiden|middle) ?name|spouse|wife|husband|mother|father)")
_TITLED = regex.compile(rf"{TITLES}\b")
_VERB = r"(?:is|are|was|were|has|have|had|\p{Ll}{2,20}(?:ed|s))\b"
_STATEMENT = (
    r"(?:[Tt]he (?:[\w-]{1,30}+ ){1,5}?"
    rf"|(?:\p{{Lu}}[\w-]{{0,30}}+(?:['\u2019]s \w{{1,20}}+)? ){{1,4}}){_VERB}"
)
_NEW_CLAUSE = regex.compile(
    r";|\b(?:that|which|because|although|while|whereas|but)\b"
    r"(?= (?:\p{Lu}|the |an? |is |was |s?he |h(?:is|er) ))"
    rf"|\((?={_STATEMENT})|(?<=\([^()]{{10,200}})\) (?=\p{{Ll}})"
    r"|, (?=the \w{1,30}+ (?:\w{1,30}+ )?(?:of|in) )"
    r"|(?<=\b(?:says?|said|knows?|knew|thinks?|believes?|learned|learnt|wrote|notes?|noted)):? "
    rf"(?={_STATEMENT})"
    rf"|(?P<joined>(?:,? (?:and|as|where|when|--?|\u2013|\u2014)|,) (?={_STATEMENT}))"
)
_PROSE = regex.compile(
    r"\b(?:is|are|was|were|has|have|had|lives|\p{Ll}{2,20}ed)\b|(?:\b\p{Ll}{1,20}+ ){2}|[.!?]\s*+$"
)


@cache
def _pronouns(spoken: Language) -> tuple[regex.Pattern[str], regex.Pattern[str]]:
    """The speaker's, and a third person's."""
    if not spoken.labels:
        return _SPEAKER, _THIRD_PERSON
    speaker, third = (regex.compile(rf"(?i)\b(?:{own})\b") for own in (spoken.speaker, spoken.third_person))
    return speaker, third


class Owner(Enum):
    SUBJECT = auto()
    SOMEONE_ELSE = auto()
    NOBODY = auto()


@dataclass(frozen=True)
class Clause:
    extent: Span
    spans: Sequence[Span]
    spoken: Language = field(default_factory=lambda: language(ENGLISH))

    @cached_property
    def people(self) -> list[Span]:
        return [span for span in self.spans if span.entity_type == "PERSON"]

    def turns_to_the_subject(self, text: str, mentions: Collection[Span]) -> int:
        """The offset by which it has named the subject, or a field about them; else its end."""
        cues = (pattern.search(self.extent.of(text)) for pattern in (_KIN, *_pronouns(self.spoken)))
        ends = [self.extent.start + cue.end() for cue in cues if cue]
        return min([self.extent.end, *ends, *(person.end for person in self.people if person in mentions)])


@dataclass(frozen=True)
class Ownership:
    clauses: Sequence[Clause]
    owners: Sequence[Owner]
    mentions: Sequence[Span]  # of the subject's name
    famous: Collection[Span]  # people, places and firms that the reference model knows

    def at(self, span: Span) -> tuple[Clause, Owner]:
        index = self._index(span.start)
        return self.clauses[index], self.owners[index]

    def over(self, span: Span) -> Sequence[Clause]:
        return self.clauses[self._index(span.start) : self._index(span.end - 1) + 1]

    def _index(self, offset: int) -> int:
        return bisect_right(self.clauses, offset, key=lambda clause: clause.extent.start) - 1


def is_personal_by_form(span: Span, text: str) -> bool:
    """Something that points at one person whatever the sentence around it says."""
    return span.entity_type == "STREET_ADDRESS" or kind_of(span, text) is Kind.IDENTIFIER


def has_a_pronoun(text: str) -> bool:
    return any(pattern.search(text) for pattern in _pronouns(language_of(text)))


def work_out(
    text: str, spans: Sequence[Span], given: Names, known: Collection[str], *, infer: bool = True
) -> Ownership:
    """`spans` are in order and do not overlap. With `infer`, a text without the names gets a subject."""
    starts, spoken = [span.start for span in spans], language_of(text)
    clauses = [
        Clause(extent, spans[bisect_left(starts, extent.start) : bisect_left(starts, extent.end)], spoken)
        for extent in split_clauses(text, spans)
    ]
    people = [span for span in spans if span.entity_type == "PERSON"]
    famous = {span for span in spans if span.of(text) in known}
    mentions = [person for person in people if _is_one_of(person, text, given.inflected(spoken))]
    if infer and not mentions:
        inferred = Names(_infer(text, clauses, {_name(span, text) for span in famous}))
        mentions = [person for person in people if _is_one_of(person, text, inferred.inflected(spoken))]
    return Ownership(clauses, list(_owners(text, clauses, set(mentions), famous)), mentions, famous)


def _owners(text: str, clauses: Sequence[Clause], mentions: set[Span], famous: set[Span]) -> Iterator[Owner]:
    latest = Owner.SUBJECT  # With no name before it, `she` or a record's field is the subject's.
    first_mention = min((span.start for span in mentions), default=0)
    for clause in clauses:
        words, people = clause.extent.of(text), clause.people
        speaker, third_person = _pronouns(clause.spoken)
        pronoun = third_person.search(text, clause.extent.start, clause.extent.end)
        # Someone who comes before any pronoun is what the clause is about, unless they are in a field,
        # greeted, or a doctor at work on the subject.
        actor = people[0] if people and not (pronoun and pronoun.start() < people[0].start) else None
        if not mentions.isdisjoint(people):
            yield (latest := Owner.SUBJECT)
        elif actor in famous:
            yield (latest := Owner.SOMEONE_ELSE)
        elif speaker.search(words):
            yield Owner.SUBJECT
        elif _is_a_field(text, clause):
            yield latest
        elif actor and not (pronoun and (_TITLED.match(actor.of(text)) or pronoun[0] in ("him", "her"))):
            if clause.spoken.code == ENGLISH and is_prose(words) and not _TITLED.match(actor.of(text)):
                latest = Owner.SOMEONE_ELSE
            yield Owner.SOMEONE_ELSE
        elif pronoun:
            yield Owner.SUBJECT if pronoun[0].lower().startswith("the ") else latest
        elif clause.spoken.code != ENGLISH:  # Most of them leave the pronoun out.
            yield latest
        elif _FIELD.match(words) or is_prose(_outside_spans(text, clause.extent, clause.spans)):
            if clause.spans and clause.extent.end <= first_mention:  # "The Titanic ... She sank"
                latest = Owner.NOBODY
            yield Owner.NOBODY
        else:
            yield latest


def _is_a_field(text: str, clause: Clause) -> bool:
    """`City: Leeds` is one. `Fun fact: Everest is in Nepal.` and `Capital of France: Paris` are not."""
    found = _FIELD.match(text, clause.extent.start, clause.extent.end)
    if not found or any(span.start < found.end() for span in clause.spans):
        return False
    value = _outside_spans(text, Span(found.end(), clause.extent.end), clause.spans)
    return bool(_PERSONAL.search(found["label"])) or not is_prose(value.rstrip(". \n"))


def _infer(text: str, clauses: Sequence[Clause], public: set[Name]) -> list[Name]:
    """Every private person who is given an identifier; failing that, the one most spoken of."""
    fullest = _fullest({_name(person, text) for clause in clauses for person in clause.people})
    weight: Counter[Name] = Counter()
    identified, latest = set(), None
    for clause in clauses:
        words, person = clause.extent.of(text), next(iter(clause.people), None)
        if person and not (latest and _TITLED.match(person.of(text))):
            name = _name(person, text)
            latest = fullest[min(name)] if len(name) == 1 else name
        if latest and (person or _pronouns(clause.spoken)[1].search(words) or _is_a_field(text, clause)):
            weight[latest] += len(latest) * bool(person) + 3 * len(_PERSONAL.findall(words))
            if any(is_personal_by_form(span, text) for span in clause.spans):
                identified.add(latest)
    private = [name for name, _ in weight.most_common() if name not in public]
    return [name for name in private if name in identified] or private[:1]


def _fullest(names: Iterable[Name]) -> dict[str, Name]:
    """For each part, the longest name that has it."""
    ranked = sorted(names, key=lambda name: (-len(name), sorted(name)))
    return {part: name for name in reversed(ranked) for part in name}


def _is_one_of(person: Span, text: str, names: Names) -> bool:
    own = _name(person, text)
    if person.source == "subject" and (person.score == WHOLE or not names.share_a_part(own)):
        return True  # Spelt in a way that only the subject strategy could match.
    return names.include(own)


def _name(person: Span, text: str) -> Name:
    return frozenset(name_parts(person.of(text)))


def _outside_spans(text: str, extent: Span, spans: Sequence[Span]) -> str:
    return "X".join(part.of(text) for part in between(extent, spans))


def split_clauses(text: str, spans: Sequence[Span]) -> Iterator[Span]:
    """The whole text, cut where it may start to speak of something else, but never inside a span."""
    starts = []
    for sentence in sentences(text):
        starts.append(sentence.start)
        for found in _NEW_CLAUSE.finditer(text, sentence.start, sentence.end):
            # "Mira and Otto are married" is one statement: `and` starts another only after a whole one.
            if not found["joined"] or is_prose(text[max(starts[-1], found.start() - 200) : found.start()]):
                starts.append(found.start())
    cuts = sorted({0, *starts} - {at for span in spans for at in range(span.start + 1, span.end)})
    return (Span(start, end) for start, end in zip(cuts, [*cuts[1:], len(text)], strict=True))


def is_prose(words: str) -> bool:
    """Whether it says something, unlike a row of a table or a line of an address."""
    return bool(_PROSE.search(words))
