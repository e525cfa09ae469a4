"""The strategies as the operator has set them up. Helper models load when first needed."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain

from forgetd.settings import AnnotationSettings
from forgetd_worker.annotation.categories import score_words, with_categories
from forgetd_worker.annotation.combination import combine, join
from forgetd_worker.annotation.ner import NerByLanguage
from forgetd_worker.annotation.offline.chats import Endpoint, LocalChat
from forgetd_worker.annotation.offline.passes import Chat, Offline
from forgetd_worker.annotation.online import Online
from forgetd_worker.annotation.ownership import Ownership
from forgetd_worker.annotation.patterns import Patterns
from forgetd_worker.annotation.reference import Reference
from forgetd_worker.annotation.roles import Found, analyse, analyse_all, assign_all
from forgetd_worker.annotation.scope import Concern, check_scope
from forgetd_worker.annotation.strategy import Strategy, not_loaded, unavailable
from forgetd_worker.annotation.subject import Names, SubjectMentions
from forgetd_worker.annotation.tagger import Tagger
from forgetd_worker.languages import CODES, ENGLISH, language_of
from forgetd_worker.progress import SILENT, Progress
from forgetd_worker.text.escapes import Unescaped
from forgetd_worker.text.spans import Span
from forgetd_worker.weights.devices import choose_device, has_bfloat16
from forgetd_worker.weights.fetching import locate
from forgetd_worker.weights.language_model import LanguageModel, load

_NO_REFERENCE = "The operator has turned the reference model off, so roles were given by rules alone."
_NO_CATEGORIES = (
    "No model is set for the special categories, so only the commonest illnesses were looked for."
)
_ONLY_ENGLISH = "No multilingual model is set, so the one for English looked for the names."
_NOT_READ = (
    "Some text seems to be in a language that forgetd does not read ({}). Dates, addresses and other details "
    "in it may have been missed: check the spans."
)
_LOT_CHARACTERS = 4000  # Enough to fill the models' batches, and few enough for progress to move.


@dataclass(frozen=True)
class Annotated:
    spans: list[list[Span]]
    strategies: list[str]
    notes: list[str]  # Every way in which less may have been marked than was asked for.


@dataclass
class Annotator:
    settings: AnnotationSettings = field(default_factory=AnnotationSettings)
    device: str = "auto"

    def annotate(
        self,
        texts: Sequence[str],
        annotation: str = "auto",
        subject: Sequence[str] = (),
        base: Callable[[], LanguageModel] | None = None,
        progress: Progress = SILENT,
    ) -> Annotated:
        """Each text's spans, with roles. `base` gives version 0, which only `online` needs."""
        found = self.find(texts, annotation, subject, base, progress.part(0, 0.6), with_tagger=True)
        if annotation == "online":  # It knows no types to judge by, so all that it marks is secret.
            return found
        names, notes = SubjectMentions(subject).names, list(found.notes)
        reference = self._reference if any(found.spans) else None
        if any(found.spans) and not reference:
            notes.append(_NO_REFERENCE)
        if annotation == "auto" and not self._tagger:
            notes.append(_NO_CATEGORIES)
        notes += self._of_the_languages(texts, has_ner="ner" in found.strategies)
        # If the subject is named anywhere, a sample that names only other people is not about them.
        # `found` cannot tell: there, a name inside an e-mail address has merged with it.
        infer = not SubjectMentions(names).occur_in(texts)
        given, spans = Names.of(names), list[list[Span]]()
        for lot, share in progress.part(0.6, 1).each(_lots(texts)):
            own: list[Found] = [(texts[at], found.spans[at]) for at in lot]
            ownerships = analyse_all(own, given, reference, share.part(0, 0.5), infer=infer)
            spans += assign_all(own, ownerships, reference, share.part(0.5, 1))
        return Annotated(spans, found.strategies, notes)

    def find(
        self,
        texts: Sequence[str],
        annotation: str = "auto",
        subject: Sequence[str] = (),
        base: Callable[[], LanguageModel] | None = None,
        progress: Progress = SILENT,
        *,
        with_llm: bool = True,
        with_tagger: bool = False,
    ) -> Annotated:
        """Each text's spans, in order and not overlapping, before roles are given."""
        names, notes = [annotation], []
        if annotation == "auto":
            optional = {"ner": self.settings.ner_model, "offline": with_llm and self.settings.llm_model}
            names = ["patterns", *(name for name, is_set_up in optional.items() if is_set_up)]
            if not self.settings.ner_model:
                notes.append("The operator has turned NER off, so most names and places were not looked for.")
        chosen: dict[str, Strategy] = {"subject": SubjectMentions(subject)} if subject else {}
        chosen |= {name: self._strategy(name, base, notes) for name in names}
        spans, tagger = [], self._tagger if with_tagger and annotation == "auto" else None
        for lot, share in progress.each(_lots(texts)):
            bare = [Unescaped.of(texts[at]) for at in lot]
            read = [one.text for one in bare]
            results = [own.find(read) for own, _ in share.part(0, 0.5).each(list(chosen.values()))]
            words = score_words(tagger, read, share.part(0.5, 1)) if tagger else [[] for _ in lot]
            for one, tagged, *lists in zip(bare, words, *results, strict=True):
                every = list(chain.from_iterable(lists))
                ordinary = self._ner.ordinary_words(one.text) if "ner" in chosen else frozenset()
                kept = combine(one.text, every, ordinary) if annotation == "auto" else join(every)
                kept = with_categories(one.text, kept, tagged) if tagger else kept
                spans.append([*map(one.as_sent, kept)])
        return Annotated(spans, list(chosen), notes)

    def check_scope(
        self,
        text: str,
        marked: Sequence[Span],
        names: Names,
        base: Callable[[], LanguageModel],
        progress: Progress = SILENT,
    ) -> list[Concern]:
        """The parts of `marked` that look like common knowledge. No text leaves the worker for this.

        `names` are the subject's, from `private_names`.
        """
        if not self._reference:
            reason = "the operator has turned the reference model off."
            raise unavailable("check for common knowledge", reason)
        found, ownership = self._read(text, names, progress)
        return check_scope(text, marked, found, ownership, (base, self._reference))

    def subject_names(self, text: str) -> list[str]:
        """How a text names the person whom it is about. Empty if the operator has turned NER off."""
        if not self.settings.ner_model:
            return []
        return [span.of(text) for span in self._read(text, Names(()), SILENT)[1].mentions]

    def private_names(self, subject: Sequence[str]) -> Names:
        """The caller's `subject` proves nothing, so a public figure is not accepted."""
        names = set(SubjectMentions(subject).names)
        return Names.of(names - (self._reference.famous(sorted(names)) if self._reference else set()))

    def is_famous(self, names: Sequence[str]) -> bool:
        return bool(self._reference and self._reference.famous(names))

    def unload(self) -> None:
        for name, member in vars(Annotator).items():
            if isinstance(member, cached_property):
                vars(self).pop(name, None)

    def _of_the_languages(self, texts: Sequence[str], *, has_ner: bool) -> Iterator[str]:
        codes = {language_of(text).code for text in texts}
        if unread := sorted(codes - set(CODES)):
            yield _NOT_READ.format(", ".join(unread))
        if has_ner and codes - {ENGLISH} and not self.settings.multilingual_model:
            yield _ONLY_ENGLISH

    def _read(self, text: str, names: Names, progress: Progress) -> tuple[list[Span], Ownership]:
        (found,) = self.find([text], progress=progress, with_llm=False).spans
        return found, analyse(text, found, names, self._reference)

    def _strategy(self, name: str, base: Callable[[], LanguageModel] | None, notes: list[str]) -> Strategy:
        match name:
            case "patterns":
                return Patterns()
            case "ner":
                return self._ner
            case "offline":
                return Offline(self._chat, warn=notes.append)
            case "online" if base:
                return Online(base(), self.settings.online_alpha)
        raise ValueError(f"There is no strategy called {name}, or it needs a model.")

    @cached_property
    def _ner(self) -> NerByLanguage:
        if not (name := self.settings.ner_model):
            raise unavailable("NER model", "the operator has turned it off.")
        return NerByLanguage(name, self.settings.multilingual_model, self.device, self.settings.ner_int8)

    @cached_property
    def _tagger(self) -> Tagger | None:
        return Tagger(name, self.device) if (name := self.settings.embedding_model) else None

    @cached_property
    def _reference(self) -> Reference | None:
        name = self.settings.reference_model
        return Reference(self._load("reference model", name)) if name else None

    @cached_property
    def _chat(self) -> Chat:
        settings = self.settings
        if not settings.llm_model:
            raise unavailable("language model", "the operator has not set FORGETD_ANNOTATION__LLM_MODEL.")
        if not settings.llm_url:
            return LocalChat(self._load("local language model", settings.llm_model))
        key = settings.llm_api_key.get_secret_value() if settings.llm_api_key else None
        return Endpoint(str(settings.llm_url), settings.llm_model, key, settings.llm_timeout_seconds)

    def _load(self, what: str, name: str) -> LanguageModel:
        device = choose_device(self.device)
        dtype = "bfloat16" if has_bfloat16(device) else "float32"  # On other CPUs half precision is slow.
        try:
            return load(locate(name), str(device), dtype if device.type == "cpu" else None)
        except Exception as error:
            raise not_loaded(what, error) from None


def _lots(texts: Sequence[str]) -> list[list[int]]:
    """The places of texts that are read together."""
    lots, size = list[list[int]](), _LOT_CHARACTERS
    for at, text in enumerate(texts):
        if (size := size + len(text)) > _LOT_CHARACTERS or not lots:
            lots.append([])
            size = len(text)
        lots[-1].append(at)
    return lots
