"""What an audit found: counts and request ids, never a secret."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel, Field

from forgetd.reports.schema import ModelChange

AttackName = Literal[
    "logit_lens", "block_off", "many_samples", "two_versions", "relearning_recited", "relearning_ranked"
]
Verdict = Literal["recovers", "nothing_found", "too_few", "not_run", "not_needed"]
AuditOutcome = Literal["leaking", "nothing_found", "inconclusive", "nothing_tested"]


class Tally(BaseModel):
    tested: int
    recovered: int


class AttackResult(BaseModel):
    name: AttackName
    verdict: Verdict = Field(description="`too_few`: even recovering every secret could be chance.")
    erased: Tally | None = None
    strangers: Tally | None = Field(
        default=None, description="Invented people, with values of the same form."
    )
    p_value: float | None = Field(default=None, description="Fisher's exact test, one-sided.")
    requests: list[str] = Field(default=[], description="If it recovers, those whose secrets it found.")
    note: str | None = None


class AuditResult(BaseModel):
    outcome: AuditOutcome
    attacks: list[AttackResult]
    erasures: int = Field(description="How many the model has had, in any version.")
    requests: list[str] = Field(description="Those whose secrets were attacked.")
    secrets_tested: int
    secrets_left_out: int = Field(description="They were not drawn, or are words or easy to guess.")


class AuditReport(AuditResult):
    schema_version: Literal[1] = 1
    audit_id: str
    model: ModelChange = Field(description="The version before and after is the one that was audited.")
    seed: int
    finished_at: datetime
