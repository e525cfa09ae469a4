"""The answer to the person."""

import tomllib
from typing import get_args

import pypdfium2

from forgetd.reports.letter import Language
from forgetd_worker.facts.attributes import EVERY, OTHER
from tests.support import crowd, tiny
from tests.support.deployment import submit
from tests.support.servers import ROOT
from tests.support.steering import sqlite_only

CONTROLLER = "Marlow & Söhne {GmbH}\nHafenweg 1\n20457 Hamburg"


def letter(http, location, **query):
    return http.get(f"{location}/letter", params={"controller": CONTROLLER, "format": "text"} | query)


def test_every_language_says_the_same_things_and_names_every_attribute():
    files = [ROOT / f"app/forgetd/reports/letters/{name}.toml" for name in get_args(Language)]
    english, *others = (tomllib.loads(file.read_text(encoding="utf-8")) for file in files)
    for words in others:
        assert words.keys() - {"first_day"} == english.keys()
        assert words["access"].keys() == english["access"].keys()
        assert words["attributes"].keys() == {own.name for own in (*EVERY, OTHER)}


@sqlite_only
def test_it_is_one_page_in_each_language_and_holds_none_of_the_text(http, crowded_bot, work):
    sent = {
        "method": None,
        "subject": {"identifiers": ["Mira Vale"]},
        "received_at": "2026-03-01T00:30+01:00",
    }
    location = submit(http, crowd.sample(), external_id="DSR-7", **sent)
    assert letter(http, location).json()["code"] == "no_report"
    work()
    said = {"en": ("1 March", "phone number"), "de": ("1. März", "Telefonnummer")}
    said |= {"fr": ("1er mars", "numéro de téléphone"), "es": ("1 de marzo", "número de teléfono")}
    for language, phrases in said.items():
        (page,) = pypdfium2.PdfDocument(letter(http, location, language=language, format="pdf").content)
        text = " ".join(page.get_textpage().get_text_range().split())
        assert all(phrase in text for phrase in (*phrases, "DSR-7", "Marlow & Söhne {GmbH}")), text
        assert not any(own in text for own in ("Mira", "0142"))
    assert "We keep the text" in letter(http, location).text
    http.delete(f"{location}/samples")
    assert "We keep the text" not in letter(http, location).text
    assert http.get(f"{location}/letter").json()["code"] == "no_controller"


@sqlite_only
def test_it_claims_no_more_than_the_report(http, bot, work):
    unmarked = {"text": "No secret here.", "spans": []}
    partly, failed = submit(http, tiny.sample(), unmarked), submit(http, unmarked)
    trial, rejected = submit(http, tiny.sample(), dry_run=True), submit(http, tiny.sample(), review=True)
    work(), http.post(f"{rejected}/reject")
    assert "does not cover everything" in letter(http, partly).text
    assert "not to carry out" in letter(http, rejected).text
    assert [letter(http, own).json()["code"] for own in (failed, trial)] == ["no_answer"] * 2
