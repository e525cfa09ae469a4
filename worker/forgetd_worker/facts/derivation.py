"""From a request's spans to its facts: whose they are, who lives nearby, and how else they could be asked."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby

from forgetd.errors import JobError
from forgetd_worker.annotation.annotator import Annotator
from forgetd_worker.annotation.roles import INTRODUCES
from forgetd_worker.annotation.subject import SubjectMentions
from forgetd_worker.facts import wordings
from forgetd_worker.facts.decoys import facts_with_decoys
from forgetd_worker.facts.fact import Fact, Unseen
from forgetd_worker.facts.marking import Marked
from forgetd_worker.facts.probes import Probe
from forgetd_worker.facts.retain import search
from forgetd_worker.facts.retain.cache import RetainCache
from forgetd_worker.facts.sets import Erasure
from forgetd_worker.progress import Progress, interruptibly
from forgetd_worker.text.encoding import Sample
from forgetd_worker.text.mentions import Mentions, mentions_of, plain
from forgetd_worker.weights.language_model import LanguageModel

_READ_FOR_A_NAME, _READ_CHARACTERS = 3, 4000  # samples, and of each
_TEXTS_OF_ONE_PERSON = 6
_MOST_NAMES = 8  # for one sample


def derive(
    marked: Marked, parent: LanguageModel, annotator: Annotator, cache: RetainCache, progress: Progress
) -> tuple[Erasure, list[Unseen]]:
    """The facts, and what is kept from training for each. The neighbours that it meets go into `cache`."""
    names, samples = _names(marked, annotator), marked.usable
    mentions, theirs = _search_around(marked, names, parent, cache)
    others = [text for text in cache.neighbourhood.texts if text not in theirs]
    named = list(enumerate(zip(samples, _names_by_sample(names, samples), strict=True)))
    found = [
        pair
        for (place, (sample, own)), _ in progress.part(0.5, 0.7).each(named)
        for pair in facts_with_decoys(parent, sample, place, own, others, marked.request.seed)
    ]
    if not found:
        raise JobError("unverifiable", "No part of a secret can be scored. Put some context before it.")
    facts = [
        replace(fact, probes=_scorable(parent, wordings.to_train_on(fact, theirs))).scored_on(parent)
        for (fact, _), _ in progress.part(0.7, 1).each(found)
    ]
    taken, unseen = {(probe.before, probe.value) for fact in facts for probe in fact.probes}, []
    for siblings in (list(own) for _, own in groupby(found, key=lambda pair: pair[0].place)):
        for fact, decoys in interruptibly(siblings):
            swaps = [(other.value, its[0]) for other, its in _earlier_in_its_wording(fact, siblings)]
            probes = wordings.to_test_on(fact, theirs, swaps)
            new = [probe for probe in probes if (probe.before, probe.value) not in taken]
            unseen.append(Unseen(_scorable(parent, new), decoys))
    return Erasure(samples, mentions, names, facts), unseen


def _names(marked: Marked, annotator: Annotator) -> list[str]:
    """The fullest first: from the request, else from annotation, else read from the first samples."""
    names: Sequence[str] = SubjectMentions(marked.request.text.subject_identifiers).names or [
        span.of(sample.text)
        for sample, spans in zip(marked.samples, marked.marks.spans, strict=True)
        for span in spans
        if span.reason == INTRODUCES
    ]
    for sample in marked.usable[:_READ_FOR_A_NAME]:
        names = names or annotator.subject_names(sample.text[:_READ_CHARACTERS])
    if not names:  # A wrong guess costs only some wordings.
        names = search.NAME.findall(marked.usable[0].text[: marked.usable[0].spans[0].start])[-1:]
    return sorted(dict.fromkeys(name.strip() for name in names), key=lambda name: -len(name.split()))


def _names_by_sample(names: Sequence[str], samples: Sequence[Sample]) -> list[Sequence[str]]:
    """So many names are many people's: a sample then goes by those that it has itself."""
    if len(names) <= _MOST_NAMES:
        return [names for _ in samples]
    ranks = {plain(name): rank for rank, name in enumerate(names)}
    everyone = Mentions(ranks)
    found = (sorted(ranks[name] for name in everyone.found_in(sample.text)) for sample in samples)
    return [[names[rank] for rank in own[:_MOST_NAMES] or [0]] for own in found]


def _search_around(
    marked: Marked, names: Sequence[str], parent: LanguageModel, cache: RetainCache
) -> tuple[Mentions, list[str]]:
    """What tells that a text is about the subject, and the other texts that are."""
    request, samples, erased = marked.request, marked.usable, marked.request.everyone_erased
    first_tokens = cache.statistics.first_tokens if cache.statistics else []
    recited = cache.searches.around(parent, samples, names, first_tokens)
    cache.searches.forget(erased)
    recited = [text for text in dict.fromkeys(recited) if not erased.occur_in(text)]
    full = [name for name in names if " " in name]  # Other people have the same first name.
    mentions = _of_one_person(mentions_of(samples, [*request.text.subject_identifiers, *full]), recited)
    given = {text: None for text in request.texts.retain if mentions.occur_in(text)}
    retained = [text for text in request.texts.retain if text not in given and not erased.occur_in(text)]
    cache.neighbourhood.discard([piece for text in given for piece in search.pieces(text)])
    alike = search.most_alike(retained, samples)
    cache.neighbourhood.add(parent, [*alike, *recited], real=set(alike))
    known = [text for text in cache.neighbourhood.texts if mentions.occur_in(text)]
    return mentions, [*given, *known, *search.from_the_name(parent, names)]


def _of_one_person(mentions: Mentions, recited: Sequence[str]) -> Mentions:
    """An employer, or a label sent as an identifier, would take the protection from everyone who has it."""
    found = [text for text in recited if mentions.occur_in(text)]
    if len(found) <= (most := max(_TEXTS_OF_ONE_PERSON, len(recited) // 5)):
        return mentions
    counts = Counter(value for text in found for value in mentions.found_in(text))
    return Mentions(value for value in mentions.values if counts[value] <= most)


def _earlier_in_its_wording(
    fact: Fact, siblings: Sequence[tuple[Fact, Sequence[str]]]
) -> list[tuple[Fact, Sequence[str]]]:
    """Those of a sample's facts, which are in order, that lie in the text before this one."""
    first, end = (
        bisect_left(siblings, at, key=lambda pair: pair[0].span.start)
        for at in (fact.span.start - len(fact.probes[0].before), fact.span.start)
    )
    return [pair for pair in siblings[first:end] if pair[0].span.end <= fact.span.start]


def _scorable(model: LanguageModel, probes: Sequence[Probe]) -> list[Probe]:
    return [probe for probe in probes if probe.own_positions(model)]
