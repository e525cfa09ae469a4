"""What an export found: counts and request ids, never a secret."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel, Field

from forgetd.reports.schema import ModelChange
from forgetd.store.snapshots import VersionFile


class Trial(BaseModel):
    """The base with the adapter of one rank, as PEFT loads its files."""

    rank: int
    passed: bool
    secrets_back: int = Field(description="They come out, or score above their decoys.")
    requests: list[str] = Field(description="Whose those are.")
    records_lost: int | None = Field(default=None, description="Null if an earlier test failed.")
    perplexity_ratio: float | None = Field(default=None, description="Over the version's.")


class Base(BaseModel):
    """The weights beneath the adapter. They are not changed."""

    source: str | None = Field(description="The registered adapter's base. Null if it is a `version`.")
    revision: str | None = None
    version: int | None = None
    digest: str = Field(description="A version's own; otherwise of the weight files alone.")
    secrets_held: int = Field(description="How many of the secrets it gives without the adapter.")


class ExportResult(BaseModel):
    outcome: Literal["verified", "verification_failed"]
    base: Base
    trials: list[Trial] = Field(description="The last is the one that was exported, if it passed.")
    erasures: int
    erasures_untested: int = Field(description="Their samples were deleted.")
    secrets_tested: int
    records_tested: int = Field(description="Other people's, which the version recites.")
    files: list[VersionFile] = []
    adapter_digest: str | None = Field(default=None, description="Made as a version's is.")


class ExportReport(ExportResult):
    schema_version: Literal[1] = 1
    export_id: str
    model: ModelChange = Field(description="The version before and after is the one that was exported.")
    finished_at: datetime
