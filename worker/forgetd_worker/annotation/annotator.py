"""The strategies as the operator has set them up. Helper models load when first needed, and stay loaded."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain

from forgetd.settings import AnnotationSettings
from forgetd_worker.annotation.combination import combine, join
from forgetd_worker.annotation.ner import Ner
from forgetd_worker.annotation.offline.chats import Endpoint, LocalChat
from forgetd_worker.annotation.offline.passes import Chat, Offline
from forgetd_worker.annotation.online import Online
from forgetd_worker.annotation.ownership import Ownership
from forgetd_worker.annotation.patterns import Patterns
from forgetd_worker.annotation.reference import Reference
from forgetd_worker.annotation.roles import analyse, assign_roles
from forgetd_worker.annotation.scope import Concern, check_scope
from forgetd_worker.annotation.strategy import Strategy, not_loaded, unavailable
from forgetd_worker.annotation.subject import Names, SubjectMentions
from forgetd_worker.progress import SILENT, Progress
from forgetd_worker.text.spans import Span
from forgetd_worker.weights.devices import choose_device
from forgetd_worker.weights.fetching import locate
from forgetd_worker.weights.language_model import LanguageModel, load

_NO_REFERENCE = "The operator has turned the reference model off, so roles were given by rules alone."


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
        found = self.find(texts, annotation, subject, base, progress.part(0, 0.7))
        if annotation == "online":  # It knows no types to judge by, so all that it marks is secret.
            return found
        names, notes = SubjectMentions(subject).names, list(found.notes)
        reference = self._reference if any(found.spans) else None
        if any(found.spans) and not reference:
            notes.append(_NO_REFERENCE)
        # If the subject is named anywhere, a sample that names only other people is not about them.
        # `found` cannot tell: there, a name inside an e-mail address has merged with it.
        infer = not SubjectMentions(names).occur_in(texts)
        pairs, given, spans = list(zip(texts, found.spans, strict=True)), Names.of(names), []
        for (text, own), _ in progress.part(0.7, 1).each(pairs):
            ownership = analyse(text, own, given, reference, infer=infer)
            spans.append(assign_roles(text, own, ownership, reference))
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
        results = [strategy.find(texts) for strategy, _ in progress.each(list(chosen.values()))]
        spans, ordinary = [], self._ner.ordinary_words if "ner" in chosen else frozenset()
        for text, *lists in zip(texts, *results, strict=True):
            own = list(chain.from_iterable(lists))
            spans.append(combine(text, own, ordinary) if annotation == "auto" else join(own))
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
    def _ner(self) -> Ner:
        if not self.settings.ner_model:
            raise unavailable("NER model", "the operator has turned it off.")
        return Ner(self.settings.ner_model, self.device, int8=self.settings.ner_int8)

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
        try:  # Half precision is slow on a CPU.
            return load(locate(name), str(device), "float32" if device.type == "cpu" else None)
        except Exception as error:
            raise not_loaded(what, error) from None
