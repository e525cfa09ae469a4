"""Looking for many strings at once, beside looking for each."""

import re
import tracemalloc

from hypothesis import given
from hypothesis import strategies as st

from forgetd_worker.annotation.subject import SubjectMentions
from forgetd_worker.text.mentions import Mentions, plain
from forgetd_worker.text.search import StringSearch


def texts(longest):
    """With lone surrogates, and the character that stands in for them."""
    alphabets = st.sampled_from(["abé", "a?\ud800\udc00🙂"])
    return alphabets.flatmap(lambda own: st.lists(st.sampled_from(own), max_size=longest)).map("".join)


@given(st.sets(texts(4).filter(bool)), texts(30))
def test_every_ending_is_found_and_the_longest_comes_first(strings, text):
    found = [(end, string) for end, own in StringSearch(strings).endings(text) for string in own]
    longest_first = sorted(strings, key=len, reverse=True)
    ends = range(1, len(text) + 1)
    assert found == [(end, last) for end in ends for last in longest_first if text[:end].endswith(last)]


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


def test_a_lone_surrogate_hides_no_mention_and_makes_none():
    text = "\ud800 Mira Vale, 55?0142"
    assert list(Mentions(["Mira Vale", "55\ud8000142"]).found_in(text)) == ["Mira Vale"]
    (spans,) = SubjectMentions(["Mira Vale"]).find([text])
    assert [span.of(text) for span in spans] == ["Mira Vale"]


def test_strings_that_end_with_each_other_do_not_multiply_the_matches():
    search, text = StringSearch("a" * length for length in range(1, 501)), "a" * 5000
    tracemalloc.start()
    longest = [len(next(matches)) for _, matches in search.endings(text)]
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert longest == [min(end, 500) for end in range(1, 5001)]
    assert peak < 20_000_000  # Listing every match takes over ten times that.
