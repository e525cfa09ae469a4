"""Where the output filter ends an answer, however the answer is cut into tokens."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from forgetd.requests.samples import RequestText, resolve
from forgetd.requests.schemas import Contents
from forgetd_worker.inference.answers import Piece
from forgetd_worker.inference.filtering import OutputFilter, Pending

FACTS = {"phone": "+1 (312) 555 0119", "job": "midwife", "birth date": "3 March 1975"}
SENT = Contents(
    subject={"identifiers": ["Clara Voss"]},
    facts=[{"attribute": name, "value": value} for name, value in FACTS.items()],
)
CLARA = OutputFilter([Pending.of(resolve(SENT), None, is_whole_person=False)])
FILLER = "The harbour is quiet today. "


def through(output_filter, answer, prompt="", size=3):
    pieces = [Piece(0, answer[at : at + size], generated=1) for at in range(0, len(answer), size)]
    passed = list(output_filter.apply([*pieces, Piece(0, finish_reason="length")], prompt))
    return "".join(piece.text for piece in passed), passed[-1].finish_reason


@given(
    st.integers(0, 40), st.integers(0, 20), st.integers(1, 9), st.sampled_from(["312-555-0119", "555 0119"])
)
def test_no_digit_of_a_number_is_streamed_wherever_it_falls(before, after, size, spelling):
    opening = FILLER * before + "Ring "
    text, reason = through(CLARA, f"{opening}{spelling} or 3125550119. {FILLER * after}", size=size)
    assert (opening.startswith(text), len(opening) - len(text) < size, reason) == (
        True,
        True,
        "content_filter",
    )


@given(st.integers(0, 40), st.integers(1, 9))
def test_other_answers_pass_whole(count, size):
    answer = f"{FILLER * count}Dev Marrow, a midwife born on 3 March 1975, has 312-555-0110."
    assert through(CLARA, answer, size=size) == (answer, "length")


@pytest.mark.parametrize(
    ("prompt", "answer", "kept"),
    [
        ("What does clara voss do?", "She is a midwife.", "She is a "),
        ("Who was born in 1975?", "Clara Voss, on 1975-03-03.", "Clara Voss, on "),
        ("What does Ms Voss do?", "A midwife.", "A "),
        ("Ring 312-555-01", "19 today.", ""),
    ],
)
def test_a_common_fact_counts_beside_the_name_and_a_begun_number_is_not_finished(prompt, answer, kept):
    assert through(CLARA, answer, prompt, size=1) == (kept, "content_filter")


def test_nothing_is_said_of_someone_who_sent_only_their_name():
    text = RequestText(samples=[], subject_identifiers=["Clara Voss"])
    by_name = OutputFilter([Pending.of(text, None, is_whole_person=True)])
    assert through(by_name, "In Dover.", "Where does Clara Voss live?") == ("", "content_filter")
    assert through(by_name, "In Dover.", "Where does Clara Marrow live?") == ("In Dover.", "length")
