"""What goes into the pipeline."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from forgetd.methods import METHODS, MethodTraits
from forgetd.models.retained import Retained
from forgetd.models.schemas import HeldOut, ModelTexts
from forgetd.requests.samples import ErasedSecrets, RequestText
from forgetd.settings import BaselineSettings, GuardedSettings
from forgetd.spans import Marks
from forgetd.tasks.schemas import Tasks
from forgetd_worker.text.mentions import Mentions


@dataclass(frozen=True)
class Earlier:
    """How many erasures a model has had, and by request id those that are due for a test, and the rest."""

    total: int = 0
    due: Mapping[str, ErasedSecrets] = field(default_factory=dict)
    rest: Mapping[str, ErasedSecrets] = field(default_factory=dict)

    def planted(self, names: Mentions | None = None) -> list[str]:
        """By every erasure, or by those in whose wordings one of the names stands."""
        every = (*self.due.values(), *self.rest.values())
        return [value for own in every if names is None or _names_in(own, names) for value in own.planted]


def _names_in(erasure: ErasedSecrets, names: Mentions) -> bool:
    texts = (text for own in erasure.secrets for text in (own.before, *(content for _, content in own.chat)))
    return any(map(names.occur_in, texts))


@dataclass(frozen=True)
class Request:
    """A forget request, with what is stored about its model."""

    text: RequestText
    held_out: HeldOut
    head_version: int
    texts: ModelTexts = field(default_factory=lambda: ModelTexts(general=[], retain=[]))
    evaluations: Tasks = field(default_factory=Tasks)
    earlier: Earlier = field(default_factory=Earlier)
    everyone_erased: Mentions = field(default_factory=lambda: Mentions(()))
    method: str = "seul_guarded"
    annotation: str = "auto"
    dry_run: bool = False
    check_scope: bool = False
    hold_for_review: bool = False
    reviewed: Marks | None = None  # Spans that a person or an earlier run has seen are used as they are.
    settings: BaselineSettings = field(default_factory=BaselineSettings)
    guarded: GuardedSettings = field(default_factory=GuardedSettings)
    seed: int = 0
    scope: str = "samples"
    is_access: bool = False
    is_approved: bool = False  # by a reviewer
    base_version: int = 0  # It stands in for version 0 once that is destroyed,
    base_ratio: float = 1.0  # and had this perplexity over it.
    retained: Retained = field(default_factory=Retained)

    @property
    def traits(self) -> MethodTraits:
        return METHODS[self.method]

    @property
    def method_settings(self) -> BaselineSettings | GuardedSettings:
        return self.guarded if self.traits.guarded else self.settings
