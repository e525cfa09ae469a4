"""Cutting English text where it may start to speak of something else."""

from collections.abc import Iterator, Sequence

import regex

from forgetd_worker.text.spans import Span
from forgetd_worker.text.words import sentences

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


def split_clauses(text: str, spans: Sequence[Span]) -> Iterator[Span]:
    """Clauses that together are the whole text. None starts inside a span."""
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
