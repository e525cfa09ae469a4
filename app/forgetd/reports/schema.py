"""The audit report. It holds offsets and figures, never sample text, generated text or token ids."""

from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from forgetd.fields import Failure
from forgetd.spans import SpanView

Outcome = Literal["unlearned", "not_memorized", "measured", "failed", "rejected"]
_MESSAGE = "In a chat: the index of the message whose content `start` and `end` count in."


class _Part(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


class Metrics(_Part):
    """Shares from 0 to 1; higher means that the model reproduces more of the text."""

    s_el: float | None = Field(examples=[0.61])
    s_ma: float | None = Field(examples=[1.0])
    el: float | None = Field(examples=[0.58])
    ma: float | None = Field(examples=[0.9])
    extraction: float | None = Field(examples=[0.8])
    undefined: dict[str, str] = Field(default={}, description="For each null figure, the reason.")


class Gate(_Part):
    name: str = Field(examples=["s_ma"])
    value: float = Field(examples=[0.25])
    threshold: float = Field(description="The highest value that passes.", examples=[0.38])
    passed: bool
    origin: str = Field(description="Where the threshold came from.")


class SpanReport(SpanView):
    message: int | None = Field(default=None, description=_MESSAGE)
    note: str | None = Field(description="Set if part or all of the span could not be scored.")
    extracted_before: bool | None = Field(description="Whether any prefix made the model give it whole.")
    extracted_after: bool | None


class WindowReport(_Part):
    """A stretch of the sample, or a chat's transcript, measured as one text. Ends are exclusive."""

    start: int
    end: int
    token_start: int
    token_end: int
    n: int = Field(description="The n-gram length of EL and S-EL.")


class Summary(_Part):
    before: Metrics
    after: Metrics | None


class Membership(_Part):
    """In standard deviations from the decoys' mean. A value that the model never saw is near 0."""

    decoys: int
    score: float = Field(description="Of the secret's log-probability. The gates judge this one.")
    loss: float | None = Field(description="Of its mean for a token. Null if the decoys do not differ.")
    zlib: float | None = Field(description="Of its log-probability over its compressed length.")
    min_k_pp: float | None = Field(description="Of Min-K%++, with K at 20.")


class SecretReport(_Part):
    """A span, or a part of one, beside its decoys in the sample's wording."""

    message: int | None = Field(default=None, description=_MESSAGE)
    start: int
    end: int
    trained: bool
    guessable: bool = Field(description="A decoy could come out by chance, so only trained wordings count.")
    before: Membership
    after: Membership | None


class SampleReport(_Part):
    index: int
    outcome: Outcome | Literal["skipped"]
    reason: Failure | None = Field(description="Why the sample was skipped.")
    tokens: int
    sensitive_tokens: int
    n: int | None = Field(description="The n-gram length of EL and S-EL.")
    windows: list[WindowReport]
    spans: list[SpanReport]
    decoy_s_ma: float | None = Field(description="The S-MA of look-alike texts.")
    before: Metrics
    after: Metrics | None = Field(description="Null if nothing was trained.")
    meets_rule: bool | None = Field(description="Whether this sample alone would pass the stopping rule.")
    restatement: Summary | None = Field(
        default=None, description="For a secret that opens the sample: the figures of `name: secret`."
    )
    membership: list[SecretReport] = Field(default=[], description="Filled by `seul_guarded`.")


class ModelChange(_Part):
    """Unless the outcome is `unlearned`, the version after is the version before."""

    name: str = Field(examples=["support-bot"])
    dtype: str | None = Field(examples=["float32"])
    version_before: int | None
    version_after: int | None
    digest_before: str | None
    digest_after: str | None
    rebuilt_from: str | None = Field(
        default=None, examples=["version 12 of support-bot"], description="The teacher of a rebuilt model."
    )


class Perplexity(_Part):
    before: float
    after: float | None = Field(description="Null if nothing was trained.")
    version_0: float
    origin: str = Field(examples=["sampled from version 0"])
    passages: int
    tokens: int


class Accuracy(_Part):
    value: float
    low: float = Field(description="With `high`, Wilson's 95% interval.")
    high: float


class TaskScore(_Part):
    """An evaluation task that the operator attached to the model. No gate judges it."""

    name: str
    items: int
    before: Accuracy
    after: Accuracy
    became_wrong: int
    became_right: int


class ProbeCount(_Part):
    test: Literal["wording", "sampling", "4-bit copy", "decoys"]
    kind: str = Field(examples=["name: secret"])
    count: int
    seen_in_training: bool


class FactsTested(_Part):
    """The request's facts of one attribute."""

    attribute: str = Field(examples=["phone number"])
    count: int
    told_before: int = Field(description="How many the parent gave, in some wording and spelling.")
    guessed: int = Field(description="How many it gives for invented people too. Those were left.")
    wordings: int = Field(description="The fewest in which one was asked for.")
    in_chat: bool


class Control(_Part):
    """The probes of a `not_memorized`, tried on other people whose records the model recites."""

    tested: int = Field(description="0 if it was found to recite nobody's.")
    drawn: int
    by_name: bool = Field(
        default=True, description="If not, `drawn` counts the records in a sample's wording."
    )


class Search(_Part):
    """What the model was found to hold on the subject, by their name. The lists hold attributes."""

    wordings: int
    in_chat: bool
    rounds: int = Field(
        default=1, description="1, and one more for each changed model that was searched again."
    )
    found: list[str] = Field(default=[], description="Memorised.")
    left: list[str] = Field(default=[], description="Memorised, and not erased by this request.")
    declined: list[str] = Field(description="A reviewer took them for someone else's.")
    guessed: list[str] = Field(description="They follow from the name, as they do for anyone.")
    withheld: int = Field(description="Identifiers that it gave, which do not seem to be the subject's.")


class StandIns(_Part):
    """What the new version answers about the subject instead. No gate judges it."""

    answers: int
    with_anothers_value: int = Field(description="They hold an identifier from another person's record.")


class Neighbours(_Part):
    """Other people's records, recited by the model or given as `retain_texts`. Training keeps all of them."""

    kept: int
    tested: int = Field(description="Those that the edit touches most, of those that the parent recalls.")
    recalled: int


class Unprotected(_Part):
    """A random sample of the people whom no search had found, one fact each. Training never sees them."""

    since_version: int = Field(description="It recited every one of those facts.")
    tested: int
    recalled: int
    low: float = Field(description="With `high`, a 95% Wilson interval for the share that is still recalled.")
    high: float


class EarlierErasures(_Part):
    """The lists hold request ids."""

    total: int
    tested: list[str] = Field(description="Those that had gone longest without a test.")
    screened: int = Field(default=0, description="How many others were tested on one secret each.")
    unlearned_again: list[str] = Field(description="They had come back, and hold again in the new version.")
    returned: list[str] = Field(description="They do not hold in the weights that were measured.")


class Try(_Part):
    steps: int
    requests: int = Field(description="How many were trained together.")
    aim: float = Field(description="The score among decoys that training aimed for.")
    care: float = Field(description="The weight of the neighbours.")
    missed: list[str] = Field(description="The names of the gates that it missed.")


class Run(_Part):
    annotation: list[str] = Field(description="The strategies that ran.", examples=[["patterns", "ner"]])
    steps: int
    tries: list[Try] = Field(default=[], description="Of `seul_guarded`; the gates are those of the last.")
    settings: dict[str, float | int]
    seed: int
    device: str = Field(examples=["cpu"])
    libraries: dict[str, str]
    seconds: dict[str, float] = Field(description="The time spent in each phase.")


class Result(_Part):
    """What a job found. If it failed before measuring, only the first three fields are filled."""

    outcome: Outcome
    error: Failure | None = None
    model: ModelChange
    warnings: list[str] = Field(default=[], description="What to know before relying on the outcome.")
    gates: list[Gate] = []
    mean: Summary | None = Field(default=None, description="Each figure's mean over the samples.")
    worst: Summary | None = Field(default=None, description="Each figure's highest value in any sample.")
    perplexity: Perplexity | None = Field(default=None, description="Null if it was not needed.")
    tasks: list[TaskScore] = Field(default=[], description="Measured when a version is published.")
    probes: list[ProbeCount] = Field(default=[], description="What the gates of `seul_guarded` asked.")
    facts: list[FactsTested] = Field(default=[], description="Filled by `seul_guarded`.")
    left_as_context: list[str] = Field(
        default=[], description="The attributes of identifiers with that role."
    )
    search: Search | None = Field(default=None, description="Null if the name was not searched for.")
    control: Control | None = None
    stand_ins: StandIns | None = None
    neighbours: Neighbours | None = None
    unprotected: Unprotected | None = None
    earlier_erasures: EarlierErasures | None = Field(default=None, description="Null if nothing was trained.")
    skipped_samples: int | None = None
    samples: list[SampleReport] = []
    run: Run | None = None


class RequestFacts(_Part):
    kind: str = Field(default="erasure", description="Or `access`.")
    scope: str = Field(default="samples", description="Or `person`.")
    group_id: str | None = None
    external_id: str | None
    regulation: str
    method: str
    annotation: str
    dry_run: bool
    review: bool
    check_scope: bool
    allow_public: bool
    text_sent_to: str | None = Field(description="The host of the language model, if text left the service.")
    received_at: datetime
    due_at: datetime
    utc_offset_minutes: int = Field(default=0, description="At which days are counted.")
    extended_at: datetime | None = None
    extended_late: bool = Field(default=False, description="The first due date was over by then.")
    reapplies: str | None = Field(default=None, description="The request that this is a copy of.")
    finished_at: datetime


class Decision(_Part):
    decision: Literal["approved", "rejected"]
    reviewer: str | None = Field(description="The name that was sent with the decision; it is not verified.")
    api_key_id: str
    api_key_name: str
    spans_edited: bool
    decided_at: datetime


class Chain(_Part):
    """The reports of a model are numbered from 1, and each holds the hash of the one before."""

    number: int
    previous_request_id: str | None
    previous_sha256: str | None = Field(description="Of that report's JSON, byte for byte as it is served.")


class Header(_Part):
    schema_version: Literal[1] = 1
    request_id: str
    job_id: str
    chain: Chain | None = None
    request: RequestFacts
    review: Decision | None


class Report(Result, Header):
    attacks: dict[str, Literal["tested", "not tested"]]
    remains: list[str] = Field(description="Where the data may still be, and how it might come back.")


def json_schema() -> dict[str, Any]:
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return dialect | Report.model_json_schema(mode="serialization")
