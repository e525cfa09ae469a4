"""The answers to the person. But for an access request's findings, they say only what the reports do."""

import tomllib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from importlib.resources import files
from typing import Any, Literal

from forgetd.errors import ConflictError
from forgetd.reports.first_page import guesses, verdict
from forgetd.reports.schema import Report
from forgetd.requests.deadlines import local
from forgetd.requests.findings import Finding, FindingsView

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


@dataclass(frozen=True)
class Writer:
    language: Language
    controller: str  # a name, with any address on further lines

    def erasure(self, reports: Sequence[Report], *, is_text_kept: bool) -> Letter:
        """One answer for all the models that a request went to."""
        words, last = _words(self.language), max(reports, key=lambda report: report.request.finished_at)
        request, outcomes = last.request, {report.outcome for report in reports}
        if outcomes & {"failed", "measured"} or request.reapplies:
            detail = "A failure, a trial run or a copy on a later model is no answer to the person"
            raise ConflictError("no_answer", detail)
        outcome = next(own for own in ("unlearned", "not_memorized", "rejected") if own in outcomes)
        was_tested, is_by_name = outcome != "rejected", request.scope == "person"
        is_partial = was_tested and any(verdict(report).tone != "good" for report in reports)
        ending = "_in_part" if is_partial else "_by_name" * (was_tested and is_by_name)
        kinds = {
            "tested": [own.attribute for one in reports for own in one.facts if own.guessed < own.count],
            "guessed": [name for one in reports for name in guesses(one)],
            "left": [name for one in reports for name in one.left_as_context],
            "found_and_left": [name for one in reports if one.search for name in one.search.left],
        }
        listed = (words[key].format(kinds=self._named(names)) for key, names in kinds.items() if names)
        asked = words["asked"].format(received=self._day(last, request.received_at))
        looked_for = words["searched" if all(report.search for report in reports) else "only_those"]
        paragraphs = [
            " ".join([asked, *[words["several"].format(models=len(reports))] * (len(reports) > 1)]),
            " ".join(
                [words[outcome + ending].format(finished=self._day(last, request.finished_at)), *listed]
            ),
            *[words["rejected_in_part"]] * (was_tested and "rejected" in outcomes),
            *[looked_for, words["limits"]] * was_tested,
            " ".join([*[words["kept"]] * is_text_kept, words["rights"]]),
        ]
        return self._letter(last, words["title"], paragraphs)

    def access(self, report: Report, findings: FindingsView, name: str) -> Letter:
        words, request = _words(self.language), report.request
        own = words["access"]
        held, guessed = ([one for one in findings.items if one.memorized == kind] for kind in (True, False))
        found = own["found" if held else "nothing"]
        paragraphs = [
            own["asked"].format(received=self._day(report, request.received_at)),
            found.format(finished=self._day(report, request.finished_at), name=name),
            *self._listed(held),
            *[own["guessed"]] * bool(guessed),
            *self._listed(guessed),
            *[own["withheld"]] * bool(findings.withheld),
            f"{own['caution']} {words['limits']}",
            f"{own['rights']} {words['rights']}",
        ]
        return self._letter(report, own["title"], paragraphs)

    def _listed(self, findings: Sequence[Finding]) -> list[str]:
        lines = (f"• {self._named([one.attribute])}: {one.value}" for one in findings)
        return ["\n".join(lines)] * bool(findings)

    def _letter(self, report: Report, title: str, paragraphs: Sequence[str]) -> Letter:
        words, request, controller = _words(self.language), report.request, self.controller.strip()
        reference = request.external_id or request.group_id or report.request_id
        head = f"{controller}\n\n{self._day(report, request.finished_at)}\n"
        head += words["reference"].format(reference=reference)
        closing = f"{words['closing']}\n{controller.splitlines()[0]}"
        return Letter(self.language, head, title, [words["greeting"], *paragraphs, closing])

    def _named(self, attributes: Iterable[str]) -> str:
        return ", ".join(
            _words(self.language)["attributes"].get(name, name) for name in dict.fromkeys(attributes)
        )

    def _day(self, report: Report, moment: datetime) -> str:
        words, own = _words(self.language), local(moment, report.request.utc_offset_minutes)
        number = words.get("first_day", 1) if own.day == 1 else own.day
        return str(words["date"].format(day=number, month=words["months"][own.month - 1], year=own.year))


@cache
def _words(language: Language) -> dict[str, Any]:
    return tomllib.loads(
        (files("forgetd.reports") / "letters" / f"{language}.toml").read_text(encoding="utf-8")
    )
