from enum import StrEnum

from sqlalchemy.orm import Mapped, mapped_column

from forgetd.database.columns import Table


class Contents(StrEnum):
    SAMPLES = "samples"  # of a request, with its subject
    FINDINGS = "findings"  # of an access request
    MODEL_TEXTS = "model_texts"  # the texts and the system prompt that a model was registered with
    RETAIN_SET = "retain_set"  # other people's records that a model recites
    HELD_OUT = "held_out"  # the passages that a model's perplexity is measured on
    TASKS = "tasks"  # the evaluation tasks that are attached to a model
    ERASED_SECRETS = "erased_secrets"  # what later versions test a request's erasure with
    MENTIONS = "mentions"  # by which text about a request's subject is known
    EXTENSION_REASON = "extension_reason"  # of a request
    CLOSING_REASONS = "closing_reasons"  # of a request that was cancelled or rejected
    SECRET = "secret"  # of a signing key or a webhook endpoint
    FINGERPRINT_KEY = "fingerprint_key"  # of the service


class SealedText(Table):
    """Each row has a key of its own, which is stored encrypted under the master key."""

    __tablename__ = "sealed_texts"

    owner_id: Mapped[str] = mapped_column(primary_key=True)
    contents: Mapped[str] = mapped_column(primary_key=True)
    wrapped_key: Mapped[bytes]
    ciphertext: Mapped[bytes]


def label_of(owner_id: str, contents: str) -> str:
    """What a row's key and text are bound to, so that neither opens in another row."""
    return f"{owner_id}/{contents}"
