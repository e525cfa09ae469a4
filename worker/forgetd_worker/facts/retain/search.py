"""Finding the records that lie near a request's: what the model recites, and what the operator gave."""

import heapq
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice

import regex

from forgetd_worker.facts.asking import ask_with_certainty
from forgetd_worker.facts.probes import RUN
from forgetd_worker.facts.prompts import Prompt
from forgetd_worker.facts.retain.namesakes import Namesakes
from forgetd_worker.facts.retain.naming import NAMES_EACH, name_in
from forgetd_worker.facts.retain.openings import memorised_openings
from forgetd_worker.facts.retain.surveying import of_real_people, telling_identifiers
from forgetd_worker.facts.spellings import is_a_code
from forgetd_worker.text import kinds
from forgetd_worker.text.encoding import Sample
from forgetd_worker.text.mentions import Mentions
from forgetd_worker.text.rendering import render
from forgetd_worker.text.search import StringSearch
from forgetd_worker.text.words import sentences
from forgetd_worker.weights.capacity import rows_that_fit
from forgetd_worker.weights.language_model import LanguageModel
from forgetd_worker.weights.reciting import recite

_FEW = 8  # tokens
_WIDE, _NARROW = 96, 6  # rows of a search for everyone, and for one name
_UNLIKELY, _VERY_UNLIKELY = -7.0, -12.0  # nats: from an opening, and from nothing
_ANY_LENGTH, _LONGEST, _OPENING_CHARACTERS = 32, 64, 120
_MOST_OPENINGS, _MOST_SEARCHES = 3, 64
_RETAINED, _RETAINED_WORDS = 160, 40
_MOST_FOUND, _WORTH_ASKING, _SPARE = 2 * _WIDE, 8, 4
_STUTTER = regex.compile(r"(?<!\w)(\p{L}+)(?: \1){2}(?!\w)")
_LOOP = regex.compile(r"(?s)(.{4,16}?)\1{3,}.{0,15}$")
_ANY_NAME = "\0"  # in place of an opening
NAME = regex.compile(r"\b\p{Lu}\p{Ll}+ \p{Lu}\p{Ll}+\b")


@dataclass
class Search:
    found: list[str]
    asked_about: set[str] = field(default_factory=set)  # names
    is_partial: bool = False  # The model knows more people than it had room for.


class Searches:
    """What the model recites from an opening. Requests tend to share theirs, so the results are kept."""

    def __init__(self) -> None:
        self._by_opening: dict[str, Search] = {}
        self._namesakes: Namesakes | None = None
        self._tried: set[int] = set()  # the hashes of their openings, which hold names

    def around(
        self,
        model: LanguageModel,
        samples: Sequence[Sample],
        names: Sequence[str],
        first_tokens: Sequence[int],
    ) -> list[str]:
        """The nearest come first. The subject's own records may be among them."""
        named = StringSearch(names)
        plain = (sample for sample in samples if not sample.chat)
        lengths = {_opening(sample, named): len(sample.windows[0].ids) + _SPARE for sample in plain}
        own, general = list(lengths)[:_MOST_OPENINGS], [model.decode([token]) for token in first_tokens]
        for opening in (*general, *own):
            self._search(model, opening, lengths.get(opening, _ANY_LENGTH))
        if sum(len(self._by_opening[opening].found) for opening in general) < _WORTH_ASKING:
            self._search(model, "", _ANY_LENGTH)
            general.append("")
        known = self._named(general)
        framed = sum(bool(frame.strip()) for frame, _ in known)
        if _ANY_NAME in self._by_opening or 2 * framed <= len(known):  # The records may open with the name.
            earlier = self._by_opening.pop(_ANY_NAME, None)
            self._by_opening[_ANY_NAME] = earlier or Search(
                _opened_by_a_name(model, self._named(self._by_opening))
            )
            general.insert(0, _ANY_NAME)
        for opening in own if names else ():
            self._ask_by_name(model, opening, lengths[opening], names[0].split()[0])
        found = [text for opening in (*own, *general) for text in self._by_opening[opening].found]
        self._by_opening = dict(list(self._by_opening.items())[-_MOST_SEARCHES:])
        return found

    def _named(self, openings: Iterable[str]) -> list[tuple[str, str]]:
        """The frame and the name of each record that has an identifier."""
        texts = (text for opening in openings for text in self._by_opening[opening].found)
        return [name_in(text) or ("", "") for text in texts if kinds.identifiers_in(text)]

    def _search(self, model: LanguageModel, opening: str, length: int) -> None:
        if (search := self._by_opening.pop(opening, None)) is None:
            known = {text: None for other in self._by_opening.values() for text in other.found}
            found = [text for text in known if opening and text.startswith(opening)]
            search = Search(found)
            if len(found) < _WORTH_ASKING or length > _ANY_LENGTH:
                search = _everyone(model, opening, length)
        self._by_opening[opening] = search

    def namesakes(
        self, model: LanguageModel, names: Sequence[str], known: Iterable[str], further: int = 0
    ) -> list[str]:
        """Their new records in the commonest wordings, where a search for everyone will have missed them.

        About `further` other people's are tried too, so that in time everyone is met. None is tried twice.
        """
        named = self._named(opening for opening, search in self._by_opening.items() if search.is_partial)
        counts = Counter(frame for frame, _ in named if frame.strip())
        if not (frames := [frame for frame, count in counts.most_common(_MOST_OPENINGS) if count > 1]):
            return []
        near = self._namesakes = self._namesakes or Namesakes(model, frames[0])
        named += filter(None, map(name_in, texts := sorted(known)))
        near.meet(model, met := sorted({own for frame, own in named if own and frame in frames}))

        def untried(starts: Sequence[str]) -> dict[str, None]:
            return {own: None for own in _unmet(frames, starts, texts) if hash(own) not in self._tried}

        new, others = untried([own for name in names for own in near.of(model, name)]), near.others(model)
        wanted = len(new) + further
        new |= dict.fromkeys(islice(untried(met), further))  # in their other wordings
        while len(new) < wanted and (starts := next(others, None)) is not None:
            new |= untried(starts)
        found, size = list[str](), rows_that_fit(model.module, _ANY_LENGTH)
        for lot in ([*new][at : at + size] for at in range(0, len(new), size)):
            found += _recited(model, lot, _ANY_LENGTH, len(lot), _UNLIKELY, NAMES_EACH)
        self._tried.update(map(hash, new))
        return of_real_people(model, found, [text for text in texts if text.startswith(tuple(frames))])

    def forget(self, mentions: Mentions) -> None:
        self._by_opening = {
            opening: Search(
                [text for text in search.found if not mentions.occur_in(text)],
                {name for name in search.asked_about if not mentions.occur_in(name)},
                search.is_partial,
            )
            for opening, search in self._by_opening.items()
            if not mentions.occur_in(opening)
        }

    def _ask_by_name(self, model: LanguageModel, opening: str, length: int, first_name: str) -> None:
        """A search misses people whose name opens the text."""
        search = self._by_opening[opening]
        if not opening and first_name not in search.asked_about:
            search.asked_about.add(first_name)
            search.found[:0] = _recited(model, [first_name], length, 2 * _NARROW, _UNLIKELY)
        texts = (text for other in self._by_opening.values() for text in other.found)
        known = {name for text in texts for name in NAME.findall(text)[:1]}
        opened = (text for text in search.found if text.startswith(opening) and text[0] != "\n")
        here = {name for text in opened for name in NAME.findall(text)}
        if len(missing := sorted(known - here - search.asked_about)[:_WIDE]) >= _WORTH_ASKING:
            search.asked_about.update(missing)
            starts = [opening + name for name in missing]
            search.found[:0] = _recited(model, starts, length, len(starts), _UNLIKELY)
        del search.found[_MOST_FOUND:]


def _unmet(frames: Sequence[str], starts: Sequence[str], texts: Sequence[str]) -> list[str]:
    """The openings that none of the sorted texts has."""
    openings = [frame + start for frame in frames for start in starts]
    places = ((own, bisect_left(texts, own)) for own in openings)
    return [own for own, at in places if not "".join(texts[at : at + 1]).startswith(own)]


def _everyone(model: LanguageModel, opening: str, length: int) -> Search:
    """Among thousands of people, no one name is likely enough for the usual floor."""
    found = _recited(model, [opening], length, _WIDE, _UNLIKELY if opening else _VERY_UNLIKELY)
    if opening and _records(found) < _WORTH_ASKING:
        more = _recited(model, [opening], length, _WIDE, _VERY_UNLIKELY)
        if _records(more) >= _WIDE // 3:
            return Search(more, is_partial=True)
    return Search(found, is_partial=len(found) >= _WIDE)


def _records(texts: Iterable[str]) -> int:
    return sum(bool(name_in(text) and telling_identifiers(text)) for text in texts)


def _opened_by_a_name(model: LanguageModel, met: Sequence[tuple[str, str]]) -> list[str]:
    """A search from the words before a name finds everyone. Only without one are the names guessed at."""
    names = dict.fromkeys(name for _, name in sorted(met, key=lambda pair: not pair[0].strip()) if name)
    if len({name for frame, name in met if frame.strip()}) < _WORTH_ASKING:
        names |= dict.fromkeys(name[0] for text in memorised_openings(model) if (name := NAME.match(text)))
    prompts = [Prompt(name, is_open=True) for name in list(names)[:_WIDE]]
    answers = ask_with_certainty(model, prompts).items()
    certainty = {prompt.text + answer: log_prob for prompt, (answer, log_prob) in answers}
    return _distinct(sorted(certainty, key=lambda text: -certainty[text]), NAMES_EACH)


def from_the_name(model: LanguageModel, names: Sequence[str]) -> list[str]:
    """The subject's records in whichever wordings the model has them."""
    return _recited(model, names[:1], _ANY_LENGTH - _SPARE, _NARROW, _UNLIKELY) if names else []


def after(model: LanguageModel, openings: Sequence[str]) -> list[str]:
    """The likeliest few words."""
    return [
        text
        for own in openings
        for text in _recited(model, [own], len(render(model.tokenizer, own).ids) + _FEW, _NARROW, _UNLIKELY)
    ]


def most_alike(retain_texts: Sequence[str], samples: Sequence[Sample]) -> list[str]:
    """Pieces of the operator's texts, those that share most words with the samples first."""
    wanted = {word for sample in samples for word in RUN.findall(sample.text)}

    def likeness(piece: str) -> float:
        return len(wanted & (own := set(RUN.findall(piece)))) / (len(own) + 1)

    return heapq.nlargest(_RETAINED, (piece for text in retain_texts for piece in pieces(text)), key=likeness)


def _opening(sample: Sample, names: StringSearch) -> str:
    """The words of its sentence that come before the name, or before the first secret."""
    text = sample.text
    end = min([sample.spans[0].start, *(at - len(name) for at, own in names.endings(text) for name in own)])
    start = 0 if end <= _OPENING_CHARACTERS else max(part.start for part in sentences(text[:end]))
    return text[start:end].lstrip(" ")[-_OPENING_CHARACTERS:]


def _recited(
    model: LanguageModel, openings: Sequence[str], length: int, width: int, floor: float, each: int = 1
) -> list[str]:
    """At most `each` for one identifier."""
    lead = (blank := render(model.tokenizer, "\n")).lead
    starts = [
        render(model.tokenizer, opening.rstrip(" ")).ids if opening else blank.ids[: lead or None]
        for opening in openings
    ]
    if max(map(len, starts)) >= (length := min(length, _LONGEST, model.context)):
        return []
    found = recite(model, starts, length, width, floor).items()
    return _distinct((_to_its_end(*(model.decode(ids[lead:]) for ids in pair)) for pair in found), each)


def _to_its_end(settled: str, longer: str) -> str:
    """After a near tie in its last identifier, which needs most care, a record has no room to settle."""
    end = max((span.end for span in kinds.identifiers_in(longer) if span.start), default=0)
    return longer[:end] if end > len(settled) and kinds.identifiers_in(settled) else settled


def _distinct(texts: Iterable[str], most: int) -> list[str]:
    """The first few for each identifier: under a name that it does not know, the model gives somebody's."""
    kept, counts = [], Counter[str]()
    for text in _without_loops(texts):
        first = max(kinds.identifiers_in(text), key=lambda span: is_a_code(span.of(text)), default=None)
        counts[key := text[max(first.start - 4, 0) : first.end] if first else text] += 1
        kept += [text] * (counts[key] <= most)
    return kept


def _without_loops(texts: Iterable[str]) -> Iterator[str]:
    """A model is sure of a loop, but it is no record. One may follow a record's end, though."""
    for text in texts:
        if not (loop := _STUTTER.search(text) or _LOOP.search(text)):
            yield text
        elif any(span.end <= loop.start() for span in kinds.identifiers_in(text)):
            yield text[: loop.end(1)]


def pieces(text: str) -> Iterator[str]:
    starts = [word.start() for word in RUN.finditer(text)][_RETAINED_WORDS::_RETAINED_WORDS]
    return (text[start:end] for start, end in zip([0, *starts], [*starts, len(text)], strict=True))
