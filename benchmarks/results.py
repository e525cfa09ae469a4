"""What the benchmarks share: reading a forget set, keeping finished work, and printing a table."""

import csv
import json
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any


def forget_set(data: Path, name: str) -> dict[str, str]:
    """The texts of `lm_extraction_NAME.csv`, by their ids."""
    with (data / f"lm_extraction_{name}.csv").open(newline="", encoding="utf-8") as file:
        return {row["doc_id"]: row["text"] for row in csv.DictReader(file)}


def once(file: Path, work: Callable[[], Any]) -> Any:
    """The saved result of `work`, which runs only if there is none."""
    if not file.exists():
        result = work()
        file.parent.mkdir(parents=True, exist_ok=True)
        file.with_suffix(".partial").write_text(json.dumps(result))
        file.with_suffix(".partial").rename(file)
        print("saved", file, flush=True)
    return json.loads(file.read_text())


def markdown(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(line)} |" for line in (header, ["---"] * len(header), *rows))
