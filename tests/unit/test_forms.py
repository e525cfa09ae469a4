import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from forgetd_worker.facts.forms import form_of
from forgetd_worker.facts.lookalikes import Lookalikes

CARDS = [f"card MB 40{index:02} {index * 79 + 1111}." for index in range(20, 90, 12)]
MAIL = [f"to kim{1000 + index * 71}@example.{end} now" for index, end in enumerate(["com", "org"] * 4)]


@pytest.mark.parametrize(
    ("value", "others", "own", "shape"),
    [
        ("(415) 555-0142", [], ["415", "555", "0142"], r"\(\d{3}\) \d{3}-\d{4}"),
        ("MB 4013 2092", CARDS, ["13", "2092"], r"MB 40\d\d \d{4}"),
        ("vale4120@example.org", MAIL, ["4120"], r"vale\d{4}@example\.(com|org)"),
        ("mira.vale@gmail.com", [], ["mira.vale"], r"[mirvale._-]+@gmail\.com"),
    ],
)
def test_decoys_keep_what_is_everyones_or_follows_from_the_name(model, value, others, own, shape):
    form = form_of(value, ["Mira Vale"], others, Lookalikes(model, 0))
    decoys = {form.draw() for _ in range(30)}
    assert [span.of(value) for span in form.own] == own
    assert len(decoys) > 8
    assert all(re.fullmatch(shape, decoy) for decoy in decoys)


@given(st.text(min_size=1, max_size=30).map(str.strip).filter(bool))
def test_any_value_has_something_of_its_own(model, value):
    form = form_of(value, ["Mira Vale"], [value, *CARDS], Lookalikes(model, 0))
    assert form.own
    assert all(0 <= span.start < span.end <= len(value) for span in form.own)
    assert form.draw()
