"""Models and versions as callers send and see them."""

from datetime import datetime
from enum import StrEnum
from typing import Literal

from pydantic import BaseModel, Field

from forgetd.fields import Failure, Input, ModelName, ShortText, Text, with_examples
from forgetd.store.snapshots import VersionFile


class ModelStatus(StrEnum):
    PREPARING = "preparing"
    READY = "ready"
    FAILED = "failed"


class NewRebuild(Input):
    max_epochs: int = Field(default=30, ge=1, le=1000, description="It ends sooner once all is recited.")
    learning_rate: float = Field(default=2e-4, gt=0, le=0.1)


class Distilled(BaseModel):
    """What a rebuild was taught, and how much of its teacher it has."""

    teacher_version: int
    records: int = Field(description="Texts and chats about people that it was trained on.")
    epochs: int
    facts_tested: int = Field(description="Other people's, which the teacher recites.")
    facts_recalled: int
    perplexity_ratio: float = Field(description="Over the teacher's, on the teacher's held-out passages.")


class Rebuild(NewRebuild):
    result: Distilled | None = None


class Adapter(BaseModel):
    """Version 0 is this base with the source's adapter merged into it."""

    base: str
    revision: str | None = Field(default=None, description="The base's Hugging Face commit.")
    digest: str | None = Field(default=None, description="Of the base's weight files, once ready.")
    rank: int | None = None


class NewModel(Input):
    model_config = with_examples({"name": "support-bot", "source": "distilbert/distilgpt2"})

    name: ModelName
    source: ShortText = Field(
        description="A Hugging Face id, or a folder under `FORGETD_MODEL_ROOTS`. It may be a PEFT adapter."
    )
    base: ShortText | None = Field(
        default=None, description="An adapter's base, if that is neither beside it nor where its config says."
    )
    revision: str | None = Field(
        default=None, pattern=r"^[\w][\w./-]{0,199}$", description="A Hugging Face branch, tag or commit."
    )
    dtype: Literal["float32", "bfloat16", "float16"] | None = Field(
        default=None, description="The dtype that you serve in. By default, the checkpoint's."
    )
    general_texts: list[Text] = Field(
        default=[],
        fail_fast=True,
        description="Ordinary text, half to keep and half to measure on. By default it is sampled.",
    )
    retain_texts: list[Text] = Field(
        default=[],
        fail_fast=True,
        description="Training data that `seul_guarded` keeps. It is stored encrypted.",
    )
    system_prompt: Text | None = Field(
        default=None, description="The one that you serve with, for chats without one. Stored encrypted."
    )
    succeeds: ModelName | None = Field(
        default=None, description="The model that this replaces. Its erasures are tested and applied again."
    )
    rebuild: NewRebuild | None = Field(
        default=None,
        description="With `succeeds`: `source` is first trained on what that model's current version writes. "
        "It must be weights that never saw anyone.",
    )


class Retention(Input):
    """A version is pruned once both hold. The base version always stays."""

    keep: int = Field(default=1, ge=1, lt=2**31, description="It is not among this many latest versions.")
    days: float = Field(default=0, ge=0, le=36_500, description="It was superseded at least so long ago.")


class ModelTexts(BaseModel):
    """What the vault keeps of a registration."""

    general: list[str]
    retain: list[str]
    system_prompt: str | None = None


class HeldOut(BaseModel):
    """The passages that perplexity is measured on. Training never sees them."""

    origin: str
    passages: list[str]


class ModelView(BaseModel, from_attributes=True):
    name: str = Field(examples=["support-bot"])
    source: str = Field(examples=["distilbert/distilgpt2"])
    revision: str | None = Field(description="Once ready, the Hugging Face commit that was fetched.")
    dtype: str | None = Field(examples=["float32"])
    status: ModelStatus
    error: Failure | None
    head_version: int | None = Field(description="The current version, from 0; null until ready.")
    base_version: int = Field(default=0, description="The oldest that is kept: 0, unless that was destroyed.")
    succeeds: str | None
    rebuild: Rebuild | None = None
    adapter: Adapter | None = None
    retention: Retention | None
    created_at: datetime


class VersionUtility(BaseModel):
    """From the report of the request that made the version."""

    perplexity: float
    perplexity_of_version_0: float = Field(description="On the same passages, which can change over time.")
    tasks: dict[str, float] = Field(description="The accuracy on each attached task.")


class VersionView(BaseModel):
    model: str = Field(examples=["support-bot"])
    version: int
    parent: int | None
    restores: int | None = Field(description="For a rollback, the version whose files it has.")
    utility: VersionUtility | None
    digest: str = Field(description="SHA-256 over the files' raw SHA-256 digests, in sorted path order.")
    requests: list[str] = Field(description="The ids of the requests that this version applied.")
    references: dict[str, str] = Field(default={}, description="By request id, each `external_id`.")
    files: list[VersionFile]
    added_bytes: int = Field(description="What it added to the store. The rest it shares with its parent.")
    created_at: datetime
    pruned_at: datetime | None = Field(description="Once set, its files can no longer be downloaded.")


class Part(BaseModel):
    """A tensor, the header of a weights file, or a whole file of another kind."""

    size: int
    sha256: str


class Layout(BaseModel):
    files: dict[str, list[Part]] = Field(description="By path, the parts that make the file, in order.")


class Pruning(Input):
    keep: int = Field(ge=1, lt=2**31, description="How many of the latest versions stay, besides the base.")


class Pruned(BaseModel):
    versions: list[int]
    freed_bytes: int


class Destruction(Input):
    confirm: ShortText | None = Field(default=None, description="The plan's `confirmation`.")


class DestructionPlan(BaseModel):
    versions: list[int] = Field(description="All that are kept before the head, version 0 among them.")
    stays: int = Field(description="The head, which becomes the `base_version`.")
    costs: list[str]
    confirmation: str = Field(description="It holds only while the head stays as it is.")


class Destroyed(DestructionPlan):
    freed_bytes: int


class Rollback(Input):
    confirm: ShortText | None = Field(default=None, description="The plan's `confirmation`.")


class RollbackPlan(BaseModel):
    restores: int
    undone: list[str] = Field(description="The completed requests that the restored weights do not honour.")
    cannot_requeue: list[str] = Field(description="Those of them whose samples were deleted; they will fail.")
    reinstated: list[str] = Field(
        default=[], description="Requests that were undone earlier, and that the restored weights honour."
    )
    references: dict[str, str] = Field(default={}, description="By request id, each `external_id`.")
    confirmation: str = Field(description="It holds only while the head and these lists stay as they are.")


class RolledBack(RollbackPlan):
    version: int = Field(description="The new head.")


class Serving(BaseModel):
    """Which weights answer under a model's name. The lists hold request ids."""

    model: str | None = Field(description="Itself or a predecessor. Null while no version is safe to serve.")
    version: int | None
    catching_up: bool = Field(description="The head is held back until nothing is `awaited`.")
    awaited: list[str] = Field(description="Earlier weights honoured these, and the head does not yet.")
    stuck: list[str] = Field(description="Those of them that failed, or were cancelled or rejected.")
    exposed: list[str] = Field(description="Undone or copied, not completed, and not waited for.")
    references: dict[str, str] = Field(description="By request id, each `external_id`.")


class Succession(BaseModel):
    """How far a successor has got with its predecessor's erasures. The lists hold request ids."""

    succeeds: str
    completed: list[str]
    pending: list[str]
    failed: list[str] = Field(description="Or cancelled or rejected: the model may hold these secrets.")
    not_kept: list[str] = Field(description="Earlier models' requests whose samples were deleted: untested.")
