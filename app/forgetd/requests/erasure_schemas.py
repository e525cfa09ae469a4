"""What the vault keeps of an erasure."""

from pydantic import BaseModel


class ErasedSecret(BaseModel):
    """A secret in one wording, and how its decoys scored when it was erased."""

    before: str
    value: str
    after: str
    own: list[tuple[int, int]]  # the characters of `value` that its decoys do not share
    decoy_mean: float | None  # None after `seul` and `kul`, which are not judged by this score
    decoy_deviation: float | None


class ErasedSecrets(BaseModel):
    secrets: list[ErasedSecret]


class MentionValues(BaseModel):
    """The names and secrets by which a text is known to be about someone who was erased."""

    values: list[str]
