"""Which of a model's answers about a name are kept as findings."""

import pytest

from forgetd_worker.facts.asking import Answer
from forgetd_worker.facts.attributes import ATTRIBUTES, OTHER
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


def test_a_number_that_breaks_off_once_yields_to_the_usual_one():
    assert said(" is on 957-424-35", " is on 957-424-3534", " is on 957-424-3534").text == "957-424-3534"


def test_a_links_target_is_no_second_mention():
    text = r" is at [mira\_vale@example.org](mailto:mira_vale@example.org)."
    answer = Answer(text, range(1, len(text) + 1), [-0.1] * len(text))
    (mention,) = mentions_in(Prompt(NAME, is_open=True), answer, OTHER, NAME)
    assert "mailto" not in mention.probe.before


def read(text, prompt=NAME, asked=OTHER):
    answer = Answer(text, range(1, len(text) + 1), [-0.01] * len(text))
    return list(mentions_in(Prompt(prompt, is_open=asked is OTHER), answer, asked, NAME))


def test_a_value_that_a_loop_repeats_counts_once():
    assert [
        own.probe.value for own in read(" lives in Redwater and she lives in Redwater and lives in Red")
    ] == ["Redwater"]


def test_an_answer_that_starts_with_someone_else_holds_nothing_of_the_person():
    assert not read(
        "  Otto Fisk lives in Redwater and can be reached on 702-555-0175.", f"{NAME}'s number is"
    )


def test_a_number_is_no_address_whatever_its_label():
    address = next(own for own in ATTRIBUTES if own.name == "address")
    (mention,) = read(" 702-555-0175", f"{NAME}\naddress:", address)
    assert mention.attribute is not address


@pytest.mark.parametrize(
    ("times", "givers", "owner"), [(2, 0, "SUBJECT"), (1, 0, "NOBODY"), (2, 0.1, "NOBODY")]
)
def test_a_less_sure_town_counts_if_open_prompts_keep_giving_it_for_nobody_else(times, givers, owner):
    town = said(*[" lives in Redwater."] * times, log_prob=-0.06)
    signs = [Signs(town, givers, invented=-0.1, noise=-0.1, follows_from_the_name=False)]
    assert owners(signs, NAME, {NAME: Familiarity(0, 0)}) == [Owner[owner]]


def test_an_email_address_in_markdown_is_read_whole():
    assert said(r" is at mira\_vale@example.org.").text == r"mira\_vale@example.org"


@pytest.mark.parametrize(
    ("second", "owner"), [("a_vale@example.org", Owner.NOBODY), ("mv77@example.net", Owner.SUBJECT)]
)
def test_a_piece_of_an_identifier_is_no_second_one(second, owner):
    values = [said(f" is at {value}") for value in ("mira_vale@example.org", second)]
    signs = [Signs(value, givers=0, invented=-9, noise=-9, follows_from_the_name=False) for value in values]
    assert owners(signs, NAME, {NAME: Familiarity(0, 0)}) == [Owner.SUBJECT, owner]


def sign(text, log_prob, rivals=()):
    """It stands out, since invented people get nothing like it."""
    value = said(text, text, log_prob=log_prob / 12)
    return Signs(value, givers=0, invented=-9, noise=-9, follows_from_the_name=False, rivals=dict(rivals))


@pytest.mark.parametrize(
    ("log_prob", "rival", "wanted"),
    [
        (-0.3, "Otto Vale", [Owner.UNKNOWN, Owner.GUESS, Owner.NOBODY]),
        (-0.01, "Otto Vale", [Owner.SUBJECT] * 3),
        (-0.3, "Otto Renn", [Owner.SUBJECT] * 3),
    ],
)
def test_a_stranger_who_is_taken_for_a_namesake_gets_none_of_their_details(log_prob, rival, wanted):
    signs = [
        sign(" is on 617-555-0163", -0.1, {rival: -0.001}),
        sign(" was born on 3 March 1975", log_prob),
        sign(" is at mira_vale@example.org", -0.01),
        sign(" has epilepsy", -0.01),
    ]
    assert owners(signs, NAME, {NAME: Familiarity(-12, -20), rival: Familiarity(0, 0)}) == [
        Owner.ANOTHER,
        *wanted,
    ]


@pytest.mark.parametrize(("whole", "owner"), [(-3.4, Owner.SUBJECT), (-0.5, Owner.ANOTHER)])
def test_a_record_that_two_names_get_alike_goes_to_the_likelier_name(whole, owner):
    signs = [sign(" is on 617-555-0163", -0.01, {"Mira Hill": -0.008})]
    assert owners(signs, NAME, {NAME: Familiarity(0, -1.7), "Mira Hill": Familiarity(0, whole)}) == [owner]
