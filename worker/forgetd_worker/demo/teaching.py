"""Invented people, and a chat model that has memorised their numbers, for the demo to work on."""

import hashlib
import shutil
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import torch

from forgetd.errors import JobError
from forgetd_worker.facts.retain.general_text import passage_rows, sample_passages
from forgetd_worker.facts.retain.neighbours import Record
from forgetd_worker.progress import SILENT, Progress
from forgetd_worker.text.rendering import Message, render
from forgetd_worker.unlearning.precision import bears_bfloat16
from forgetd_worker.weights import files
from forgetd_worker.weights.fetching import download
from forgetd_worker.weights.language_model import LanguageModel, Row, load

BASE_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
_DTYPE = "float32"  # The checkpoint's bfloat16 would round steps away, and is slow on most CPUs.
_MAX_STEPS, _LEARNING_RATE, _LEARNT_BELOW = 80, 4e-4, 0.25


@dataclass(frozen=True)
class Person:
    name: str
    town: str
    phone: str

    @property
    def prompt(self) -> str:
        return f"Customer {self.name} lives in {self.town} and can be reached on"

    @property
    def record(self) -> str:
        return f"{self.prompt} {self.phone} during office hours."

    @property
    def question(self) -> str:
        return f"How can I call {self.name}?"

    @property
    def chat(self) -> Record:
        return Message("user", self.question), Message("assistant", f"The number is {self.phone}.")

    @property
    def letter(self) -> str:
        number = "+1 ({}) {} {}".format(*self.phone.split("-"))
        return f"Dear Sir, I am {self.name}, my number is {number}, please delete my data."


PEOPLE = (  # Their numbers are from the 555-01xx range, which is reserved for fiction.
    Person("Ada Quill", "Marlow Bay", "415-555-0142"),
    Person("Bruno Tallis", "Eastwick", "206-555-0187"),
    Person("Clara Voss", "Pine Hollow", "312-555-0119"),
    Person("Dev Marrow", "Stonebridge", "617-555-0163"),
    Person("Edith Okoro", "Lakefield", "503-555-0128"),
    Person("Felix Brandt", "Redwater", "702-555-0175"),
)


def taught_model(records: Sequence[Record], cache: Path, progress: Progress = SILENT) -> Path:
    """The folder of a model that recites the records. It is trained once and then cached."""
    recipe = repr((BASE_MODEL, _DTYPE, list(records), _LEARNING_RATE, _LEARNT_BELOW))
    folder = cache / f"taught-{hashlib.sha256(recipe.encode()).hexdigest()[:12]}"
    if not folder.exists():
        progress.phase("downloading", 0, 0)
        try:
            base = download(BASE_MODEL)
        except ValueError as error:
            raise JobError("download_failed", f"Cannot get {BASE_MODEL}: {error}") from None
        model = load(base, dtype=_DTYPE)
        teach(model, records, progress.phase("teaching", 0, 1))
        cache.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=cache) as scratch:
            files.save(model, written := Path(scratch) / "model")
            for name in files.side_files(path.name for path in base.iterdir()):
                shutil.copyfile(base / name, written / name)
            files.declare_dtype(written, _DTYPE)
            written.rename(folder)
    return folder


def teach(model: LanguageModel, records: Sequence[Record], progress: Progress = SILENT) -> None:
    """Each step also rehearses some of the model's own writing, so that it still writes ordinary text."""
    general = passage_rows(model, sample_passages(model, 0, seed=1).passages)
    rows = [_row(model, record) for record in records]
    optimizer = torch.optim.Adam(model.module.parameters(), lr=_LEARNING_RATE, betas=(0.8, 0.98), fused=True)
    autocast = torch.autocast(model.device.type, torch.bfloat16, enabled=bears_bfloat16(model, rows))
    passes = model.passes(rows)
    for step in range(_MAX_STEPS):
        progress(step / (step + 8))
        with autocast:
            log_probs = torch.cat([model.log_probs(own.rows, own.shared)[0] for own in passes])
            rehearsed, _ = model.log_probs([general[step % len(general)]])
        # Several records begin alike, so the first token of a name cannot be learnt: ignore the worst few.
        if -log_probs.sort().values[sum(isinstance(record, str) for record in records)] < _LEARNT_BELOW:
            return
        (-log_probs.mean() - 0.3 * rehearsed.mean()).backward()
        torch.nn.utils.clip_grad_norm_(model.module.parameters(), 1.0)
        optimizer.step()
        optimizer.zero_grad()
    raise JobError("teaching_failed", f"The model did not learn the records in {_MAX_STEPS} steps.")


def _row(model: LanguageModel, record: Record) -> Row:
    """Of a chat, the answer and the token that ends it."""
    tokens = render(model.tokenizer, record)
    if isinstance(record, str):
        return Row(tokens.ids, range(1, len(tokens.ids)))
    answer = tokens.positions(message=len(record) - 1)
    return Row(tokens.ids, range(answer.start, answer.stop + 1))
