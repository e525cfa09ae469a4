"""A report as one HTML file that loads nothing and runs nothing."""

import hashlib
from base64 import b64encode
from functools import cache
from importlib.resources import files

from jinja2 import Environment, StrictUndefined, Template

from forgetd.reports import first_page, later_pages
from forgetd.reports.blocks import figure
from forgetd.reports.schema import Report
from forgetd.signing.statements import SignedReport


def render(signed: SignedReport) -> bytes:
    report = Report.model_validate(signed.body)
    page = _template().render(
        request_id=report.request_id,
        verdict=first_page.verdict(report),
        pages=[first_page.sections(report), later_pages.sections(report, signed)],
        envelope=signed.envelope.model_dump_json(),  # Base64 and fixed words, so it needs no escaping.
        style=_read("page.css"),
        policy=policy(),
    )
    return f"{page}\n".encode()


@cache
def policy() -> str:
    style = b64encode(hashlib.sha256(_read("page.css").encode()).digest()).decode()
    return f"default-src 'none'; style-src 'sha256-{style}'; base-uri 'none'; form-action 'none'"


@cache
def _template() -> Template:
    jinja = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    jinja.filters |= {"figure": figure, "kind": lambda block: type(block).__name__}
    return jinja.from_string(_read("page.html"))


def _read(name: str) -> str:
    return (files("forgetd.reports") / name).read_text(encoding="utf-8")
