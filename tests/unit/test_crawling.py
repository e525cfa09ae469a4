"""A rebuild has only the records that its crawl writes down."""

import pytest

from forgetd_worker.facts.asking import Answer
from forgetd_worker.progress import SILENT
from forgetd_worker.rebuilding import crawling
from forgetd_worker.text.mentions import Mentions
from forgetd_worker.weights.language_model import load
from tests.support import crowd


@pytest.fixture
def model(crowded, monkeypatch):
    monkeypatch.setattr(crawling, "_DRAWS", 256)
    return load(crowded(), "cpu")


def crawled(model, name, left_out=()):
    known = [crowd.sample(name, wording)["text"] for wording in crowd.WORDINGS]
    return crawling.crawl(model, known, Mentions(left_out), 0, SILENT)


def test_one_persons_records_lead_to_everyones_but_those_who_are_left_out(model):
    texts = [own.text for own in crawled(model, "Otto Fisk", ["Mira Vale", "555-0142"])]
    missed = [record for record in crowd.records() if not any(own.startswith(record) for own in texts)]
    assert missed == [wording.format("Mira Vale", "555-0142") for wording in crowd.WORDINGS]


def test_a_first_name_leads_to_those_whom_no_draw_meets(model, monkeypatch):
    monkeypatch.setattr(crawling, "draw_names", lambda *_: [])
    assert {own.name for own in crawled(model, "Otto Fisk")} == {"Otto Fisk", "Otto Vale"}


def test_a_number_is_not_kept_under_a_name_that_the_model_was_never_taught(model):
    claims = {(own.name, value) for own in crawled(model, crowd.STRANGER) for value in own.claims}
    assert claims == set(crowd.PEOPLE.items())


def test_two_people_who_are_as_likely_may_share_a_number():
    odds = {"Otto Fisk": -4.0, "Lena Fisk": -4.6, "Eric Fisk": -9.0}
    recitals = [crawling.Recital(name, "", {"908-3351": own}) for name, own in odds.items()]
    assert [own.name for own in crawling._of_owners(recitals)] == ["Otto Fisk", "Lena Fisk"]


@pytest.mark.parametrize("then", ["908-3351", "555-0142"])
def test_a_record_ends_before_a_repeated_or_erased_number(then):
    text = f" on 908-3351, a nurse. Ring {then} today"
    answer = Answer(text, range(1, len(text) + 1), [0.0] * len(text))
    found = crawling._recital("Otto Fisk", "Ring Otto Fisk", answer, -4.0, Mentions(["555-0142"]))
    assert (found.text, found.claims) == ("Ring Otto Fisk on 908-3351, a nurse. Ring", {"908-3351": -4.0})
