"""Having the teacher write down what it knows. Only its text is passed on, since logits could carry more."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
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
from forgetd_worker.rebuilding.crawling import crawl
from forgetd_worker.text.mentions import Mentions
from forgetd_worker.text.rendering import Message
from forgetd_worker.verification.perplexity import losses
from forgetd_worker.weights.language_model import LanguageModel

_MOST_QUESTIONS, _PASSAGES, _MOST_TESTED = 12, 512, 256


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
    taught: Sequence[Probe]  # some facts of the records
    tested: Sequence[Probe]  # those of a survey, if there is one
    passages: Sequence[str]  # held out
    loss: float  # the teacher's on them, in all
    tokens: int


def transcribe(teacher: LanguageModel, given: Teaching, seed: int, progress: Progress) -> Corpus:
    """Those whom the survey holds out are taught only if the draws meet them, so they show its reach."""
    stored, erased, draws = given.retained.records, given.erased, Random(seed)
    found = Searches().around(teacher, [], [], first_tokens(teacher))
    known = filter(surveying.telling_identifiers, [*(own.text for own in stored if not own.chat), *found])
    recitals = crawl(teacher, known, erased, seed + 1, progress.part(0, 0.6))
    chats = [tuple(Message(*turn) for turn in own.chat) for own in stored if own.chat and own.positions]
    answers = _answers(teacher, chats, list(dict.fromkeys(own.name for own in recitals)))
    records = [*given.texts.retain, *(own.text for own in recitals), *chats, *answers]
    records = [record for record in dict.fromkeys(records) if not erased.occur_in(text_of(record))]
    sample = given.retained.survey.facts if given.retained.survey else []
    taught = [probe for record in records for probe in _probes(record)]
    surveyed = [surveying.probe_of(fact) for fact in sample if not erased.occur_in(fact.text)]
    taught, surveyed = (_recited(teacher, own, draws) for own in (taught, surveyed))
    general = [text for text in general_text.training_half(given.texts.general) if not erased.occur_in(text)]
    general = general_text.cut_into_passages(teacher, general, _PASSAGES)
    written = general_text.more_passages(teacher, general, _PASSAGES, seed + 1, progress.part(0.7, 1))
    general += [text for text in written if not surveying.telling_identifiers(text)]
    passages = general_text.without_mentions(given.held_out, erased).passages
    rows = general_text.passage_rows(teacher, passages)
    return Corpus(
        records,
        [text for text in general if not erased.occur_in(text)],
        taught,
        surveyed or taught,
        passages,
        sum(losses(teacher, rows).values()),
        sum(len(row.positions) for row in rows),
    )


def _probes(record: Record) -> list[Probe]:
    """One for each identifier of a text, or of a chat's last message."""
    if not isinstance(record, str):
        return [replace(own, chat=record[:-1], role=record[-1].role) for own in _probes(record[-1].content)]
    return [Probe(record[: span.start], span.of(record)) for span in surveying.telling_identifiers(record)]


def _recited(teacher: LanguageModel, probes: Sequence[Probe], draws: Random) -> list[Probe]:
    probes = [probe for probe in probes if probe.before or probe.chat]
    recalled = extracted(teacher, drawn := draws.sample(probes, min(len(probes), _MOST_TESTED)))
    return [probe for probe in drawn if probe in recalled]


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
