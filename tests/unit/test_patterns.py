from itertools import pairwise

import pytest
from faker import Faker
from hypothesis import given
from hypothesis import strategies as st

from forgetd_worker.annotation.patterns import find_spans
from forgetd_worker.annotation.subject import SubjectMentions


def unmark(marked):
    """`a [b] c` as the text and its one marked value."""
    return marked.replace("[", "").replace("]", ""), marked[marked.index("[") + 1 : marked.index("]")]


@pytest.mark.parametrize(
    ("marked", "entity_type"),
    [
        ("Write to <[zoë.vale+x@mail.example.org]>.", "EMAIL_ADDRESS"),
        ("It is [mira (at) example (dot) org], I think", "EMAIL_ADDRESS"),
        ("(see [https://example.org/~mira?id=7]).", "URL"),
        ("Seen from [203.0.113.9].", "IP_ADDRESS"),
        ("Seen from [2001:db8::8a2e:370:7334] twice", "IP_ADDRESS"),
        ("It is [+44 (0)20 7946 0958].", "PHONE_NUMBER"),
        ("Try [(415) 555-0142 x12] first", "PHONE_NUMBER"),
        ("Tel: [０３－５５５５－０１４２]", "PHONE_NUMBER"),
        ("卡号[4111111111111111]是她的", "CREDIT_CARD"),
        ("Paid with [3782 822463 10005] today", "CREDIT_CARD"),
        ("Her card ends up as [1234 5678 9012 3456].", "CREDIT_CARD"),
        ("IBAN [DE89\u00a03704\u00a00044\u00a00532\u00a00130\u00a000] is hers", "IBAN_CODE"),
        ("send it to [gb82west12345698765432] by noon", "IBAN_CODE"),
        ("We have [536-90-4399] on file", "NATIONAL_ID"),
        ("We have [390.533.447-05] on file", "NATIONAL_ID"),
        ("Her passport number is [X1234567].", "NATIONAL_ID"),
        ("export KEY=[ghp_" + "a1B2" * 9 + "]", "API_KEY"),
        ('{"password": "[correct horse]"}', "PASSWORD"),
        ("PIN is [4821]", "PIN"),
        ("Booking ref: [QX-77120], thanks", "REFERENCE_NUMBER"),
        ("Her library card is [LC 2210 93] now", "REFERENCE_NUMBER"),
        ("Born on the [3rd of May 1980] at home", "DATE_TIME"),
        ("Born [May 3, 1980].", "DATE_TIME"),
        ("Seen [2019-03-09T10:15:00Z].", "DATE_TIME"),
        ("A [47]-year-old man", "AGE"),
        ("She owes [EUR 4,684.40] now", "MONEY"),
        ("They reside at [53 Elm Avenue, #1, in Dover, DE, 19901]. Knock.", "STREET_ADDRESS"),
        ("We met at [12 Elm Road] in March.", "STREET_ADDRESS"),
        ("Mira Vale, [12 Elm Road, Leeds LS1 4AP]. Please knock.", "STREET_ADDRESS"),
        ("Ship to:\n[Lindenstraße 14\n10969 Berlin]\nPhone: none", "STREET_ADDRESS"),
        ("Elle habite au [8 rue des Lilas, 75019 Paris] depuis", "STREET_ADDRESS"),
        ("i live at [44 birch lane, dayton ohio 45402] now", "STREET_ADDRESS"),
        ("We asked [Dr. Ines van Harlow] about it", "PERSON"),
        ("He was diagnosed with [type 2 diabetes] last spring", "HEALTH"),
    ],
)
def test_each_kind_is_found_whole(marked, entity_type):
    text, value = unmark(marked)
    assert (value, entity_type) in [(span.of(text), span.entity_type) for span in find_spans(text)]


@pytest.mark.parametrize(
    "text",
    [
        "Water boils at one hundred degrees at sea level.",
        "We may march on to version 3.11.7 in the 21st century.",
        "The password is required, and the token was refused.",
        "Add 250 g of flour and 1/2 cup of milk; see std::face and 999.1.1.1.",
        "It is in the Human Rights Act 1998, on pages 120-145.",
    ],
)
def test_ordinary_text_is_left_alone(text):
    assert [span.of(text) for span in find_spans(text)] == []


@pytest.mark.parametrize("locale", ["en_US", "en_GB", "de_DE", "fr_FR", "nl_NL", "es_ES"])
@pytest.mark.parametrize("kind", ["email", "phone_number", "credit_card_number", "iban", "ipv4", "ipv6"])
def test_invented_values_in_many_formats_are_covered(locale, kind):
    fake = Faker(locale)
    fake.seed_instance(0)
    for value in (getattr(fake, kind)() for _ in range(25)):
        text = f"Her {kind.split('_')[0]} is {value}, as you know."
        assert value in [span.of(text) for span in find_spans(text)]


@given(st.text(st.sampled_from("0159 -./@:+()\nAa.é卡\u00a0")) | st.text())
def test_spans_lie_in_the_text_and_never_overlap(text):
    spans = find_spans(text)
    assert all(0 <= span.start < span.end <= len(text) and span.source == "patterns" for span in spans)
    assert all(one.end <= other.start for one, other in pairwise(spans))


@pytest.mark.parametrize(
    ("text", "identifier", "mentions"),
    [
        ("ZOE\u0308  VALE signed it.", "Zoë Vale", ["ZOE\u0308  VALE"]),
        (
            "zoe\nvale, Vale, Zoë, Z. Vale's, @zoe.vale",
            "Zoë Vale",
            ["zoe\nvale, Vale, Zoë, Z. Vale", "zoe.vale"],
        ),
        ("Ms Vale found it prevalent in Valencia.", "Dr Zoë Vale", ["Vale"]),
        ("Will said he will ask ｆｉｓｋ.", "Will Fisk", ["Will", "ｆｉｓｋ"]),
        ("Søren Groß, or SOREN GROSS", "soren gross", ["Søren Groß", "SOREN GROSS"]),
        ("请联系佐藤花子女士", "佐藤 花子", ["佐藤花子"]),
        ("Dial 020 7946 0958, not 1020 7946 09581.", "+44 20 7946 0958", ["020 7946 0958"]),
        ("Mail MIRA@Example.org or Mira", "mira@example.org", ["MIRA@Example.org"]),
    ],
)
def test_every_mention_of_the_subject_is_found(text, identifier, mentions):
    (spans,) = SubjectMentions([identifier]).find([text])
    assert [span.of(text) for span in spans] == mentions


@given(st.text(max_size=30), st.text(min_size=1, max_size=10))
def test_any_identifier_gives_spans_inside_the_text(text, identifier):
    (spans,) = SubjectMentions([identifier]).find([text + identifier])
    assert all(0 <= span.start < span.end <= len(text + identifier) for span in spans)
