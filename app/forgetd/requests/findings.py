"""What a model was found to hold on a person. The values are in the vault, and in no report."""

from pydantic import BaseModel, Field


class Finding(BaseModel):
    attribute: str = Field(examples=["phone number"])
    value: str = Field(examples=["555-0142"])
    memorized: bool = Field(description="False for what the model would say of anyone.")


class FindingsView(BaseModel):
    items: list[Finding]
    withheld: int = Field(description="Further answers that may be other people's details, and are not kept.")


class StoredFinding(Finding):
    noun: str  # by which a sentence states it


class StoredFindings(BaseModel):
    items: list[StoredFinding]
    withheld: int
