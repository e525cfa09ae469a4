"""Which of a model's answers about a name are kept as findings."""

import pytest

from forgetd_worker.facts.asking import Answer
from forgetd_worker.facts.attributes import OTHER
from forgetd_worker.facts.discovery.owning import Familiarity, Owner, Signs, owners
from forgetd_worker.facts.discovery.reading import Value, mentions_in
from forgetd_worker.facts.prompts import Prompt

NAME = "Mira Vale"


def said(*texts, log_prob=-0.001):
    """One value, from answers in which each character is a token."""
    answers = [Answer(text, range(1, len(text) + 1), [log_prob] * len(text)) for text in texts]
    return Value([next(mentions_in(Prompt(NAME, is_open=True), answer, OTHER, NAME)) for answer in answers])


def test_an_address_that_breaks_off_in_its_postcode_yields_to_the_whole():
    whole = "12 Harbor Street, Marlow Bay, MD, 21225"
    assert said(f" lives at {whole[:-4]}", f" lives at {whole}").text == whole


def test_an_email_address_in_markdown_is_read_whole():
    assert said(r" is at mira\_vale@example.org.").text == r"mira\_vale@example.org"


@pytest.mark.parametrize(
    ("second", "owner"), [("a_vale@example.org", Owner.NOBODY), ("mv77@example.net", Owner.SUBJECT)]
)
def test_a_piece_of_an_identifier_is_no_second_one(second, owner):
    values = [said(f" is at {value}") for value in ("mira_vale@example.org", second)]
    signs = [Signs(value, givers=0, invented=-9, noise=-9, follows_from_the_name=False) for value in values]
    assert owners(signs, NAME, {NAME: Familiarity(0, 0)}) == [Owner.SUBJECT, owner]
