"""A report as one HTML file that loads nothing and runs nothing."""

import hashlib
from base64 import b64encode
from functools import cache
from importlib.resources import files

from jinja2 import Environment, StrictUndefined, Template

from forgetd.reports import later_pages
from forgetd.reports.blocks import Document, figure
from forgetd.signing.statements import SignedReport


def render(signed: SignedReport, document: Document | None = None) -> bytes:
    document = document or later_pages.document(signed)
    page = _template().render(
        title=document.title,
        id=document.id,
        verdict=document.verdict,
        pages=[document.first_page, document.later_pages],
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
