"""Looking for many strings at once, beside looking for each."""

import re

from hypothesis import given
from hypothesis import strategies as st

from forgetd_worker.text.mentions import Mentions, plain
from forgetd_worker.text.needles import Needles


@given(st.sets(st.text("abé", min_size=1, max_size=4)), st.text("abé", max_size=30))
def test_every_ending_is_found_and_the_longest_comes_first(needles, text):
    found = [(end, needle) for end, own in Needles(needles).endings(text) for needle in own]
    longest_first = sorted(needles, key=len, reverse=True)
    ends = range(1, len(text) + 1)
    assert found == [(end, one) for end in ends for one in longest_first if text[:end].endswith(one)]


@given(st.lists(st.sampled_from(["ab", "Ab", "aß", "a", "5", " ", "  ", "-"]), max_size=12), st.data())
def test_a_mention_touches_no_letter_and_only_a_word_must_match_in_case(parts, data):
    cuts = data.draw(st.lists(st.slices(len(parts)), max_size=6))
    mentions = Mentions(form("".join(parts[cut])) for cut in cuts for form in (str, str.upper))
    text = plain("".join(parts))

    def occurs(value):
        form = str if value.isalpha() else str.casefold
        return re.search(f"(?<![A-Za-z]){re.escape(form(value))}(?![A-Za-z])", form(text))

    assert sorted(mentions.found_in("".join(parts))) == list(filter(occurs, mentions.values))


def test_a_long_secret_is_a_mention_wherever_it_is_cut():
    for padding in ("", "s", "ss"):
        value = "Lena Fisk wrote: " + "so " * 200 + padding + "."
        assert list(Mentions([value]).found_in(f"> {value}")) == [value]
