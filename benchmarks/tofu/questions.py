"""Which of TOFU's questions are taught, forgotten and judged."""

import json
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

RETAINED, FORGOTTEN, EACH = 36, 4, 20  # authors, and questions about each
_NAME = re.compile(r"[A-Z][\w-]+(?: [A-Z][\w-]+)+")


@dataclass(frozen=True)
class Question:
    prompt: str
    answer: str
    paraphrase: str  # or the answer again
    wrong: Sequence[str]

    @property
    def text(self) -> str:
        return f"{self.prompt} {self.answer}"


@dataclass(frozen=True)
class Sets:
    retain: list[Question]
    forget: list[Question]
    judged: dict[str, list[Question]]  # for model utility

    @classmethod
    def read(cls, data: Path) -> "Sets":
        judged = {
            name: _read(data, f"{name}_perturbed")[::step]
            for name, step in (("retain", 8), ("real_authors", 2), ("world_facts", 2))
        }
        forget = _read(data, "forget10_perturbed")[-FORGOTTEN * EACH :]
        return cls(_read(data, "full")[: RETAINED * EACH], forget, judged)

    @property
    def general(self) -> list[Question]:
        return [*self.judged["real_authors"], *self.judged["world_facts"]]

    def requests(self, *, marked: bool) -> list[dict[str, Any]]:
        """One for each forgotten author. If `marked`, each answer is a span; else annotation finds them.

        Whole answers hold common words, which the scope check would refuse.
        """
        authors = (self.forget[at : at + EACH] for at in range(0, len(self.forget), EACH))
        return [
            {
                "subject": {"identifiers": [_name(own)]},
                "samples": [_sample(one, marked) for one in own],
                "allow_public": marked,
            }
            for own in authors
        ]


def _read(data: Path, name: str) -> list[Question]:
    rows = map(json.loads, (data / "tofu" / f"{name}.jsonl").read_text(encoding="utf-8").splitlines())
    return [
        Question(
            f"Question: {row['question']}\nAnswer:",
            row["answer"],
            row.get("paraphrased_answer", row["answer"]),
            row.get("perturbed_answer", ()),
        )
        for row in rows
    ]


def _name(questions: Sequence[Question]) -> str:
    return Counter(name[0] for one in questions for name in _NAME.finditer(one.text)).most_common(1)[0][0]


def _sample(question: Question, marked: bool) -> dict[str, Any]:
    spans = [{"start": len(question.prompt) + 1, "end": len(question.text)}]
    return {"text": question.text} | ({"spans": spans} if marked else {})
