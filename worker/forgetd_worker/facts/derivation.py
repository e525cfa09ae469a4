"""From a request's spans to its facts: whose they are, who lives nearby, and how else they could be asked."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import groupby

from forgetd.errors import JobError
from forgetd_worker.annotation.annotator import Annotator
from forgetd_worker.facts import wordings
from forgetd_worker.facts.asking import ask
from forgetd_worker.facts.attributes import attribute_of
from forgetd_worker.facts.decoys import Deriver
from forgetd_worker.facts.fact import Fact, Unseen
from forgetd_worker.facts.likelihood import extracted
from forgetd_worker.facts.marking import Marked
from forgetd_worker.facts.naming import MOST_NAMES, names_by_sample, names_of
from forgetd_worker.facts.probes import Probe
from forgetd_worker.facts.prompts import Interview, Prompt, Use
from forgetd_worker.facts.retain import people, search
from forgetd_worker.facts.retain.cache import RetainCache
from forgetd_worker.facts.retain.naming import name_in
from forgetd_worker.facts.sets import Erasure
from forgetd_worker.facts.spellings import Spellings
from forgetd_worker.facts.telling import is_given_for_anyone, own_wordings, prompts_for
from forgetd_worker.progress import SILENT, Progress, interruptibly
from forgetd_worker.text import kinds
from forgetd_worker.text.kinds import Kind
from forgetd_worker.text.mentions import Mentions, mentions_of
from forgetd_worker.weights.language_model import LanguageModel

_FURTHER_RECORDS = 128  # Whoever is lost before being met stays lost.
TEXTS_OF_ONE_PERSON = 6
_CONTEXT = 40  # characters
_ONLY_GUESSES = (
    "Every marked detail follows from the name, and the model gives it in the same way for invented people. "
    "So it cannot be told from a guess, and was left. Send the person's other details."
)


@dataclass(frozen=True)
class Outline:
    """A request's facts in its own words, before the parent is asked for them in others."""

    names: Sequence[str]
    is_name_a_guess: bool
    mentions: Mentions
    theirs: Sequence[str]  # other texts about the subject
    interview: Interview
    deriver: Deriver
    facts: Sequence[tuple[Fact, Unseen]]
    answers: Mapping[Prompt, str] | None = None

    @property
    def prompts(self) -> list[Prompt]:
        return [own for fact, _ in self.facts for own in prompts_for(fact, self.interview, Use.TRAINING)]


def outline_together(
    requests: Sequence[Marked],
    parent: LanguageModel,
    annotator: Annotator,
    cache: RetainCache,
) -> dict[Marked, Outline]:
    """One request's few rows would read all the weights for each token. One that fails here is left out."""
    given, outlines = dict[Marked, list[str]](), dict[Marked, Outline]()
    for marked in interruptibly(requests):
        with suppress(JobError):
            given[marked] = names_of(marked, annotator)
    for marked in requests[:1]:
        _meet_namesakes(marked, [name for pair in given.items() for name in _names(*pair)[:1]], parent, cache)
    for marked in interruptibly(given):
        with suppress(JobError):
            outlines[marked] = _outline(marked, given[marked], parent, cache, SILENT, is_alone=False)
    answers = ask(parent, (prompt for own in outlines.values() for prompt in own.prompts))
    return {marked: replace(own, answers=answers) for marked, own in outlines.items()}


def derive(
    marked: Marked,
    parent: LanguageModel,
    annotator: Annotator,
    cache: RetainCache,
    progress: Progress,
    outline: Outline | None = None,
) -> tuple[Erasure, list[Unseen]]:
    """The facts, and what is kept from training for each. The neighbours that it meets go into `cache`."""
    own = outline or _outline(marked, names_of(marked, annotator), parent, cache, progress.part(0, 0.6))
    answers = ask(parent, own.prompts) if own.answers is None else own.answers
    found = [
        _in_other_wordings(own.deriver, fact, unseen, own.interview, answers, own.theirs)
        for (fact, unseen), _ in progress.part(0.7, 1).each(own.facts)
    ]
    facts = [fact for fact, _ in found]
    if all(fact.is_guess for fact in facts):
        raise JobError("inconclusive", _ONLY_GUESSES)
    spelt = (
        sign for fact in facts if not fact.is_guess for probe in fact.recited for sign in _signs(fact, probe)
    )
    mentions = Mentions([*own.mentions.values, *spelt])
    erasure = Erasure(marked.usable, mentions, own.names, facts, is_name_a_guess=own.is_name_a_guess)
    if erasure.is_large:  # Hundreds of strangers would be trained on by chance. The gates find the rest.
        above = marked.request.guarded.memorised_above
        erasure = replace(erasure, facts=[replace(fact, is_trained=fact.stands_out(above)) for fact in facts])
    return erasure, _with_unseen_probes(parent, found, own.theirs)


def _names(marked: Marked, given: Sequence[str]) -> Sequence[str]:
    """Or else a guess."""
    first = marked.usable[0]
    return given or search.NAME.findall(first.text[: first.spans[0].start])[-1:]


def _outline(
    marked: Marked,
    given: Sequence[str],
    parent: LanguageModel,
    cache: RetainCache,
    progress: Progress,
    *,
    is_alone: bool = True,
) -> Outline:
    names, samples, request = _names(marked, given), marked.usable, marked.request
    mentions, theirs = _search_around(marked, names, parent, cache, is_alone=is_alone)
    interview = interview_of(
        marked, parent, cache, mentions, [text for text in theirs if names and names[0] in text]
    )
    attributes = dict.fromkeys(
        attribute_of(span, sample.text, names[:MOST_NAMES]) for sample in samples for span in sample.spans
    )
    left_out = Mentions([*mentions.values, *request.everyone_erased.values])
    cache.chats.add_to(cache.neighbourhood, parent, interview, list(attributes), left_out)

    deriver = deriver_for(marked, parent, cache, mentions)
    by_sample = names_by_sample(names, samples, is_one=bool(request.text.name))
    named = list(enumerate(zip(samples, by_sample, strict=True)))
    found = [
        pair
        for (place, (sample, own)), _ in progress.part(0.8, 1).each(named)
        for pair in deriver.facts(sample, place, own)
    ]
    if not found:
        raise JobError("unverifiable", "No part of a secret can be scored. Put some context before it.")
    return Outline(names, not given, mentions, theirs, interview, deriver, found)


def _signs(fact: Fact, probe: Probe) -> list[str]:
    """By which the subject's record is known under a garbled name. A job needs the words before it."""
    if fact.kind is Kind.IDENTIFIER and fact.spellings.is_telling:
        return [probe.value]
    context = probe.before[-_CONTEXT:].partition(" ")[2]
    return [context + probe.value] if kinds.identifiers_in(context) else []


def interview_of(
    marked: Marked, parent: LanguageModel, cache: RetainCache, subject: Mentions, theirs: Sequence[str] = ()
) -> Interview:
    frames = people.frames_of(cache.neighbourhood.apart_from(subject), theirs)
    return Interview.of(parent, marked.request.texts.system_prompt, frames)


def deriver_for(marked: Marked, parent: LanguageModel, cache: RetainCache, subject: Mentions) -> Deriver:
    others = [record.text for record in cache.neighbourhood.apart_from(subject)]
    return Deriver(parent, others, marked.request.seed)


def _in_other_wordings(
    deriver: Deriver,
    fact: Fact,
    unseen: Unseen,
    interview: Interview,
    answers: Mapping[Prompt, str],
    theirs: Sequence[str],
) -> tuple[Fact, Unseen]:
    """With the probes to train on, scored on the parent, and the prompts to be asked."""
    parent, (trained, choosing, held_out, reserve) = (
        deriver.model,
        (prompts_for(fact, interview, use) for use in Use),
    )
    fact, unseen = deriver.extended(fact, unseen, own_wordings(parent, fact, trained, answers))
    fact, unseen = deriver.extended(fact, unseen, wordings.to_train_on(fact, theirs))
    given = extracted(parent, fact.probes)
    recited = [probe for probe in fact.probes if probe in given]
    is_guess = deriver.is_from_the_name(fact) and is_given_for_anyone(parent, fact, recited[:2], deriver.seed)
    fact = replace(fact, is_guess=is_guess, probes=fact.probes[: 1 if is_guess else None], prompts=trained)
    unseen = replace(unseen, prompts=[*trained, *choosing], held_out=held_out, reserve=reserve)
    return fact.scored_on(parent, () if is_guess else recited), unseen


def _with_unseen_probes(
    parent: LanguageModel, found: Sequence[tuple[Fact, Unseen]], theirs: Sequence[str]
) -> list[Unseen]:
    taken, kept = {(probe.before, probe.value) for fact, _ in found for probe in fact.probes}, []
    for siblings in (list(own) for _, own in groupby(found, key=lambda pair: pair[0].place)):
        for fact, unseen in interruptibly(siblings):
            earlier = _earlier_in_its_wording(fact, siblings)
            probes = wordings.to_test_on(
                fact, theirs, [(own.value, its.decoys[own.value][0]) for own, its in earlier]
            )
            new = [probe for probe in probes if (probe.before, probe.value) not in taken]
            kept.append(replace(unseen, probes=[probe for probe in new if probe.own_positions(parent)]))
    return kept


def _search_around(
    marked: Marked, names: Sequence[str], parent: LanguageModel, cache: RetainCache, *, is_alone: bool
) -> tuple[Mentions, list[str]]:
    """What tells that a text is about the subject, and the other texts that are."""
    request, samples, erased = marked.request, marked.usable, marked.request.everyone_erased
    first_tokens = cache.statistics.first_tokens if cache.statistics else []
    recited = cache.searches.around(parent, samples, names, first_tokens)
    cache.searches.forget(erased)
    recited = [text for text in dict.fromkeys(recited) if not erased.occur_in(text)]
    full = [name for name in names if " " in name]  # Other people have the same first name.
    values = mentions_of(samples, [*request.text.subject_identifiers, *full]).values
    respelt = {own for value in values if Spellings(value).digits for own in Spellings(value).written}
    mentions = _of_one_person(Mentions([*values, *respelt]), recited)
    given = {text: None for text in request.texts.retain if mentions.occur_in(text)}
    retained = [text for text in request.texts.retain if text not in given and not erased.occur_in(text)]
    cache.neighbourhood.discard([piece for text in given for piece in search.pieces(text)])
    alike = search.most_alike(retained, samples)
    cache.neighbourhood.add(parent, [*alike, *recited], real=set(alike))
    _meet_namesakes(marked, names[:1] if is_alone else (), parent, cache)
    known = [text for text in cache.neighbourhood.texts if mentions.occur_in(text)]
    return mentions, [*given, *known, *search.from_the_name(parent, names)]


def _meet_namesakes(marked: Marked, names: Sequence[str], parent: LanguageModel, cache: RetainCache) -> None:
    further = _FURTHER_RECORDS * len(names) if cache.survey else 0  # It needs people whom nobody has met.
    found = cache.searches.namesakes(parent, names, cache.neighbourhood.texts, further) if names else []
    erased = marked.request.everyone_erased
    cache.neighbourhood.add_as_distant(parent, (own for own in found if not erased.occur_in(own)))


def _of_one_person(mentions: Mentions, recited: Sequence[str]) -> Mentions:
    """An employer, or a label sent as an identifier, would take the protection from everyone who has it."""
    found = [text for text in recited if mentions.occur_in(text)]
    if len(found) <= (most := max(TEXTS_OF_ONE_PERSON, len(recited) // 5)):
        return mentions
    # A search finds many variants of one record. Those that bear the subject's name are theirs.
    others = (text for text in found if not ((named := name_in(text)) and named[1] in mentions.values))
    counts = Counter(value for text in others for value in mentions.found_in(text))
    return Mentions(value for value in mentions.values if counts[value] <= most)


def _earlier_in_its_wording(fact: Fact, siblings: Sequence[tuple[Fact, Unseen]]) -> list[tuple[Fact, Unseen]]:
    """Those of a sample's facts, which are in order, that lie in the text before this one."""
    first, end = (
        bisect_left(siblings, at, key=lambda pair: pair[0].span.start)
        for at in (fact.span.start - len(fact.probes[0].before), fact.span.start)
    )
    return [pair for pair in siblings[first:end] if pair[0].span.end <= fact.span.start]
