"""The answer to the person. It says no more than the signed report, and holds none of their text."""

import tomllib
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from importlib.resources import files
from typing import Any, Literal

from forgetd.errors import ConflictError
from forgetd.reports.first_page import verdict
from forgetd.reports.schema import Report
from forgetd.requests.deadlines import local

Language = Literal["en", "de", "fr", "es"]
LetterFormat = Literal["pdf", "text"]


@dataclass(frozen=True)
class Letter:
    language: Language
    head: str
    title: str
    paragraphs: list[str]

    @property
    def text(self) -> str:
        return "\n\n".join([self.head, self.title, *self.paragraphs]) + "\n"


def write(report: Report, language: Language, controller: str, *, is_text_kept: bool) -> Letter:
    """`controller` is a name, with any address on further lines."""
    request, words = report.request, _words(language)
    if report.outcome in ("failed", "measured") or request.reapplies:
        detail = "A failure, a trial run or a copy on a later model is no answer to the person"
        raise ConflictError("no_answer", detail)

    def day(moment: datetime) -> str:
        own = local(moment, request.utc_offset_minutes)
        number = words.get("first_day", 1) if own.day == 1 else own.day
        return str(words["date"].format(day=number, month=words["months"][own.month - 1], year=own.year))

    was_tested = report.outcome != "rejected"
    outcome = report.outcome + "_in_part" * (was_tested and verdict(report).tone != "good")
    kinds = {
        "tested": [own.attribute for own in report.facts if own.guessed < own.count],
        "guessed": [own.attribute for own in report.facts if own.guessed],
        "left": report.left_as_context,
    }
    listed = (
        words[key].format(kinds=", ".join(words["attributes"].get(name, name) for name in names))
        for key, names in kinds.items()
        if names
    )
    paragraphs = [
        words["greeting"],
        words["asked"].format(received=day(request.received_at)),
        " ".join([words[outcome].format(finished=day(request.finished_at)), *listed]),
        *[words["only_those"], words["limits"]] * was_tested,
        " ".join([*[words["kept"]] * is_text_kept, words["rights"]]),
        f"{words['closing']}\n{controller.strip().splitlines()[0]}",
    ]
    reference = words["reference"].format(reference=request.external_id or report.request_id)
    head = f"{controller.strip()}\n\n{day(request.finished_at)}\n{reference}"
    return Letter(language, head, words["title"], paragraphs)


@cache
def _words(language: Language) -> dict[str, Any]:
    return tomllib.loads(
        (files("forgetd.reports") / "letters" / f"{language}.toml").read_text(encoding="utf-8")
    )
