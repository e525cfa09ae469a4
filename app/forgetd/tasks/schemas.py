"""Tasks as they are stored and shown."""

from pydantic import BaseModel, Field

MOST_ITEMS, MOST_TASKS = 5000, 16


class Item(BaseModel, frozen=True):
    """With one choice, it is right if greedy decoding gives that. With more, if the answer is likeliest."""

    prompt: str
    choices: tuple[str, ...]
    answer: int


class Tasks(BaseModel):
    """What the vault keeps for a model."""

    by_name: dict[str, tuple[Item, ...]] = {}


class TaskView(BaseModel):
    name: str = Field(examples=["pubmed-qa"])
    items: int
    most_choices: int = Field(description="Of any item. With 1, the answer must be generated.")
