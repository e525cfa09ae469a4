"""The labelled files, their fixed split, and character-level scores."""

import hashlib
import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

Offsets = Iterable[tuple[int, int]]


@dataclass(frozen=True)
class Case:
    text: str
    sensitive: frozenset[int]


def read_cases(path: Path, part: str) -> list[Case]:
    """A hash of the template, or else of the case, puts it in `tuning` or `held-out`."""
    cases = []
    for row in map(json.loads, filter(None, path.read_text(encoding="utf-8").split("\n"))):
        if part_of(str(row.get("template_id", row["text"]))) == part:
            spans = [
                (span["start"], span["end"])
                for span in row["spans"]
                if span.get("identifier_type") != "NO_MASK"
            ]
            cases.append(Case(row["text"], characters(row["text"], spans)))
    return cases


def part_of(key: str) -> str:
    return "held-out" if hashlib.sha256(key.encode()).digest()[0] % 2 else "tuning"


def characters(text: str, spans: Offsets) -> frozenset[int]:
    return frozenset(at for start, end in spans for at in range(start, end) if not text[at].isspace())


def score(cases: Sequence[Case], found: Sequence[Offsets]) -> dict[str, float]:
    """Over non-whitespace characters, pooled."""
    marked = [characters(case.text, spans) for case, spans in zip(cases, found, strict=True)]
    right = sum(len(case.sensitive & own) for case, own in zip(cases, marked, strict=True))
    given, wanted = sum(map(len, marked)), sum(len(case.sensitive) for case in cases)
    return {
        "precision": right / given if given else 0.0,
        "recall": right / wanted,
        "f1": 2 * right / (given + wanted),
        "marked": given / sum(len("".join(case.text.split())) for case in cases),
    }
