"""Having the teacher write down what it knows. Only its text is passed on, since logits could carry more."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from random import Random

from forgetd.models.retained import Retained
from forgetd.models.schemas import HeldOut, ModelTexts
from forgetd_worker.facts.asking import ask
from forgetd_worker.facts.likelihood import extracted
from forgetd_worker.facts.probes import Probe
from forgetd_worker.facts.prompts import Prompt
from forgetd_worker.facts.retain import general_text, surveying
from forgetd_worker.facts.retain.naming import name_in
from forgetd_worker.facts.retain.neighbours import Record, text_of
from forgetd_worker.facts.retain.openings import first_tokens
from forgetd_worker.facts.retain.search import Searches
from forgetd_worker.progress import Progress
from forgetd_worker.text import kinds
from forgetd_worker.text.mentions import Mentions
from forgetd_worker.text.rendering import Message
from forgetd_worker.verification.perplexity import losses
from forgetd_worker.weights.language_model import LanguageModel

_MOST_FRAMES, _MOST_QUESTIONS = 8, 12
_DRAWS, _MOST_ROUNDS, _FEW_NEW = (
    1024,
    64,
    0.02,
)  # A round that brings a smaller share of new people is the last.
_PASSAGES, _MOST_TESTED = 512, 256


@dataclass(frozen=True)
class Teaching:
    """What is stored about the teacher."""

    texts: ModelTexts
    retained: Retained
    held_out: HeldOut
    erased: Mentions


@dataclass(frozen=True)
class Corpus:
    records: Sequence[Record]
    general: Sequence[str]
    probes: Sequence[Probe]  # other people's facts that the teacher recites
    passages: Sequence[str]  # held out
    loss: float  # the teacher's on them, in all
    tokens: int


def transcribe(teacher: LanguageModel, given: Teaching, seed: int, progress: Progress) -> Corpus:
    """Those whom the survey holds out are taught only if the draws meet them, so they show its reach."""
    stored, erased, draws = given.retained.records, given.erased, Random(seed)
    found = Searches().around(teacher, [], [], first_tokens(teacher))
    known = [
        text for text in (*(own.text for own in stored if not own.chat), *found) if not erased.occur_in(text)
    ]
    people, recited = _crawl(teacher, [*filter(surveying.telling_identifiers, known)], erased, seed, progress)
    chats = [tuple(Message(*turn) for turn in own.chat) for own in stored if own.chat and own.positions]
    records = [*given.texts.retain, *recited, *chats, *_answers(teacher, chats, people)]
    sample = given.retained.survey.facts if given.retained.survey else []
    probes = [*map(surveying.probe_of, sample)] or [
        *_probes(own.text for own in stored if own.identifiers and not own.chat)
    ]
    probes = [own for own in probes or _probes(recited) if not erased.occur_in(own.before + own.value)]
    probes = draws.sample(probes, min(len(probes), _MOST_TESTED))
    general = [text for text in general_text.training_half(given.texts.general) if not erased.occur_in(text)]
    general = general_text.cut_into_passages(teacher, general, _PASSAGES)
    general = general_text.topped_up(teacher, general, _PASSAGES, seed + 1, progress.part(0.7, 1))
    passages = general_text.without_mentions(given.held_out, erased).passages
    rows, recalled = general_text.passage_rows(teacher, passages), extracted(teacher, probes)
    return Corpus(
        [record for record in dict.fromkeys(records) if not erased.occur_in(text_of(record))],
        [text for text in general if not erased.occur_in(text)],
        [probe for probe in probes if probe in recalled],
        passages,
        sum(losses(teacher, rows).values()),
        sum(len(row.positions) for row in rows),
    )


def _crawl(
    teacher: LanguageModel, known: Sequence[str], erased: Mentions, seed: int, progress: Progress
) -> tuple[list[str], list[str]]:
    """Names, drawn after the words that records open with; and their records in each of those wordings."""
    named = [(*found, len(text)) for text in known if (found := name_in(text))]
    counts = Counter(frame for frame, *_ in named if not kinds.identifiers_in(frame))
    frames, names = [frame for frame, _ in counts.most_common(_MOST_FRAMES)], {name for _, name, _ in named}
    asked, values, met, longest = set[str](), set[str](), 0, max((size for *_, size in named), default=0)
    for turn in range(_MOST_ROUNDS if frames else 0):
        progress(0.5 * turn / (turn + 4))
        for frame in frames:
            names.update(surveying.draw_names(teacher, frame, _DRAWS // len(frames), seed + 1 + turn))
        new = dict.fromkeys(sorted(names - asked), frames[0])
        facts = surveying.recited_facts(teacher, new, longest, erased, Random(seed))
        more = [fact for fact in facts if fact.value not in values]
        values.update(
            span.of(fact.text) for fact in more for span in surveying.telling_identifiers(fact.text)
        )
        asked, met = set(names), met + len(more)
        if len(more) <= _FEW_NEW * met:
            break
    every = (
        surveying.recited_facts(teacher, dict.fromkeys(sorted(names), frame), longest, erased, Random(seed))
        for frame in frames
    )
    facts = [fact for own in every for fact in own]
    return list(dict.fromkeys(fact.name for fact in facts)), [fact.text for fact in facts]


def _answers(
    teacher: LanguageModel, chats: Sequence[tuple[Message, ...]], people: Sequence[str]
) -> list[Record]:
    """The questions that it answers by heart, put about everyone."""
    forms = Counter(
        (chat[:-2], chat[-2].content.replace(named[1], "\0"))
        for chat in chats
        if (named := name_in(chat[-2].content))
    )
    prompts = (
        Prompt(chat=(*system, Message("user", question.replace("\0", name))))
        for (system, question), _ in forms.most_common(_MOST_QUESTIONS)
        for name in people
    )
    return [(*own.chat, Message("assistant", text)) for own, text in ask(teacher, prompts).items() if text]


def _probes(texts: Iterable[str]) -> list[Probe]:
    spans = ((text, span) for text in texts for span in surveying.telling_identifiers(text)[:1])
    return [Probe(text[: span.start], span.of(text)) for text, span in spans if span.start]
