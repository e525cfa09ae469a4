"""Words and sentences."""

from collections.abc import Container, Iterator
from dataclasses import replace
from functools import cache

import regex
from faker.providers.lorem.en_US import Provider as English

from forgetd_worker.text.spans import Span

# Scripts that are written without spaces are left out: there, a "word" would be the whole sentence.
_IN_A_WORD = regex.compile(
    r"(?V1)[[\p{L}\p{M}\p{N}]--[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]]{2}"
)
_LONGEST_WORD = 64
_SHOUTED = regex.compile(r"\b\p{Lu}{3,30}+(?:[ -]\p{Lu}{2,30}+){1,40}+\b")
_SENTENCE_END = regex.compile(
    r"""(?<!\b(?:\p{Lu}|Mrs?|Ms|Dr|Prof|St|Mt|[Nn]os?|Apt|Tel|vs?|e\.g|i\.e|Sra?|Dra|Mme|Sig|Dott|Dhr|[Nn]r|geb|u[lr]|[Ss]tr))[.!?]["')\]\u201d\u2019]{0,3}+(?=\s)|[。\uff01\uff1f\n]"""
)


def whole_words(text: str, span: Span) -> Span:
    """The span without white space at its ends, widened so that it cuts no word."""
    core = span.trimmed(text)
    if not core:
        return core
    start, end = core.start, core.end
    while start > max(span.start - _LONGEST_WORD, 0) and _IN_A_WORD.match(text, start - 1):
        start -= 1
    while end < span.end + _LONGEST_WORD and _IN_A_WORD.match(text, end - 1):
        end += 1
    return replace(span, start=start, end=end)


def sentences(text: str) -> Iterator[Span]:
    """Sentences and lines, which together are the whole text."""
    start = 0
    for found in _SENTENCE_END.finditer(text):
        yield Span(start, found.end())
        start = found.end()
    if start < len(text):
        yield Span(start, len(text))


def with_capitals(text: str, ordinary: Container[str]) -> str:
    """A text typed without capitals, with a capital on each unusual word. Every offset stays the same."""

    def capitalised(word: regex.Match[str]) -> str:
        other = word[0].capitalize()
        return other if word[0] not in ordinary and len(other) == len(word[0]) else word[0]

    if regex.search(r"\b\p{Lu}\p{Ll}++\b", text):
        return text
    return regex.sub(r"(?<![\w'\u2019@./])\p{Ll}[\p{L}\p{M}]*+(?![\w@]|\.\w|://)", capitalised, text)


def without_shouting(text: str, ordinary: Container[str]) -> str:
    """Runs of words in capitals as they would usually be written. Every offset stays the same."""

    def usual(word: regex.Match[str]) -> str:
        other = word[0].lower() if word[0].lower() in ordinary else word[0].capitalize()
        return other if len(other) == len(word[0]) else word[0]

    return _SHOUTED.sub(lambda run: regex.sub(r"\p{Lu}{2,}", usual, run[0]), text)


@cache
def common_words() -> frozenset[str]:
    """About a thousand of the commonest English words."""
    unlisted = {"a", "am", "an", "are", "had", "has", "i", "is", "please", "was", "were"}
    return frozenset(word.lower() for word in English.word_list) | unlisted
