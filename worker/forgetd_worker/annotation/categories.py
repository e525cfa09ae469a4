"""The special categories of GDPR Articles 9 and 10, where a sentence states one of a person."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean

from forgetd_worker.annotation.combination import join
from forgetd_worker.annotation.patterns.details import LISTED
from forgetd_worker.annotation.tagger import CATEGORIES, Tagger
from forgetd_worker.progress import Progress
from forgetd_worker.text.spans import Span, overlapping
from forgetd_worker.text.words import sentences, whole_words

SOURCE = "categories"
_PLAIN, _STATED, _POSSIBLE = 0.8, 0.4, 0.02  # probabilities
_VAGUE = (*CATEGORIES, "ATTRIBUTE", "OCCUPATION", "DURATION")
_JOINS = ("", " ", "-", "'", "\u2019", ".")


def score_words(tagger: Tagger, texts: Sequence[str], progress: Progress) -> list[list[Span]]:
    """Each text's words that may state a category, in order, with the likeliest and how likely any is."""
    starts = defaultdict[str, list[tuple[int, int]]](list)  # of each sentence: its texts, and where
    for at, text in enumerate(texts):
        for own in (own.trimmed(text) for own in sentences(text) if any(map(str.isalpha, own.of(text)))):
            starts[own.of(text)].append((at, own.start))
    tokens = tagger.tag(distinct, progress) if (distinct := list(starts)) else []
    words: list[dict[Span, list[list[float]]]] = [defaultdict(list) for _ in texts]
    for place, start, end, shares in tokens:
        if any(map(str.isalnum, distinct[place][start:end])):
            for at, shift in starts[distinct[place]]:
                words[at][whole_words(texts[at], Span(shift + start, shift + end))].append(shares)
    scored = ((_scored(*pair) for pair in own.items()) for own in words)
    return [join(word for word in own if (word.score or 0) >= _POSSIBLE) for own in scored]


def with_categories(text: str, spans: Sequence[Span], words: Sequence[Span]) -> list[Span]:
    """A vaguer span takes their type. A listed word goes if it is plainly said of nobody."""
    free = (word for word in words if not any(_outranks(own, word, text) for own in overlapping(spans, word)))
    stated = _phrases(text, [word for word in free if (word.score or 0) >= _STATED])
    kept = (span for span in spans if not _is_only_listed(span) or overlapping(words, span))
    joined = ((span, overlapping(stated, span)) for span in join([*kept, *stated]))
    return [
        replace(span, entity_type=own[0].entity_type, source=SOURCE) if own else span for span, own in joined
    ]


def _scored(word: Span, tokens: Sequence[Sequence[float]]) -> Span:
    shares = [*map(fmean, zip(*tokens, strict=True))]
    return Span(word.start, word.end, CATEGORIES[shares.index(max(shares))], SOURCE, round(sum(shares), 3))


def _outranks(span: Span, word: Span, text: str) -> bool:
    """NER takes a drug or a party for a name or a place, but seldom for a full name."""
    if span.source == "ner":
        return span.entity_type == "PERSON" and " " in span.of(text) and (word.score or 0) < _PLAIN
    return span.entity_type not in _VAGUE


def _is_only_listed(span: Span) -> bool:
    return span.source == "patterns" and span.score == LISTED and span.entity_type in ("HEALTH", "ATTRIBUTE")


def _phrases(text: str, words: Sequence[Span]) -> list[Span]:
    phrases: list[Span] = []
    for word in words:
        last = phrases[-1] if phrases else None
        if last and text[last.end : word.start] in _JOINS and last.entity_type == word.entity_type:
            phrases[-1] = replace(last, end=word.end, score=max(last.score or 0, word.score or 0))
        else:
            phrases.append(word)
    return phrases
