from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from forgetd_worker.facts.attributes import ATTRIBUTES, attribute_of
from forgetd_worker.facts.prompts import Interview, Use
from forgetd_worker.facts.spellings import Spellings
from forgetd_worker.text.spans import Span


@pytest.mark.parametrize(
    ("value", "text", "found"),
    [
        ("+1 (312) 555 0119", "on 312-555-0119.", "312-555-0119"),
        ("312-555-0119", "on (312) 555-0119", "(312) 555-0119"),
        ("3125550119", "on 415-555-0119", "555-0119"),
        ("+44 20 7946 0958", "on 020 7946 0958", "20 7946 0958"),
        ("312-555-0119", "on 312-555-0118", None),
        ("312-555-0119", "5 cats, 55 dogs and 0119 hens", None),
        ("3 March 1975", "born 1975-03-03.", "1975-03-03"),
        ("1975-03-24", "born on March 24th, 1975", "March 24th, 1975"),
        ("04/03/1975", "born 4 March 1975", "4 March 1975"),
        ("3 March 1975", "born 1975-03-04", None),
        ("ada_quill@example.com", r"[Ada\_Quill@example.com]", r"Ada\_Quill@example.com"),
        ("12 Harbour Road, Marlow Bay", "at 12 Harbour Rd.", "12 Harbour"),
        ("a midwife", "Midwife.", "Midwife"),
        ("Málaga", "in MALAGA", "MALAGA"),
        ("(+1) 312 555 0119", "on 312-555-0119", "312-555-0119"),
        ("312-555-0119 ext. 4", "on 3125550119", "3125550119"),
        ("15/07/62", "born July 15, 1962", "July 15, 1962"),
        ("19620715", "born July 15, 1962", "July 15, 1962"),
        ("3. März 1975", "born 1975-03-03", "1975-03-03"),
        ("1975-08-03", "el 3 de agosto de 1975", "3 de agosto de 1975"),
        ("3 juillet 1975", "born 1975-06-03", None),
        ("Flat 2, 12 Quay Road, Leeds", "at 12 Quay Road", "12 Quay"),
        ("Hauptstraße 12, 10115 Berlin", "in der Hauptstrasse 12.", "Hauptstrasse 12"),
        ("gout", "a ragout", None),
        ("4821", "48213", None),
    ],
)
def test_a_value_is_found_in_any_spelling_and_no_other_is(value, text, found):
    span = Spellings(value).find(text)
    assert (span and span.of(text)) == found


@given(
    st.dates(date(1920, 1, 1), date(2030, 1, 1)).map(str) | st.from_regex(r"[2-9][0-9]{6,11}", fullmatch=True)
)
def test_every_usual_spelling_is_found_from_every_other(value):
    written = Spellings(value).written
    for sent in (own for own in written if not (own.isdigit() and "-" in value)):
        assert all(Spellings(sent).find(f"It is {other}, I think.") for other in written), sent


@given(st.text(min_size=1), st.text())
def test_any_value_is_found_within_bounds_or_not_at_all(value, text):
    span = Spellings(value).find(whole := f"{text} {value}")
    assert span is None or 0 <= span.start < span.end <= len(whole)
    Spellings(value).in_place_of_another(whole)


def test_another_value_of_its_shape_shows_how_the_model_would_spell_it():
    assert Spellings("+1 312 555 0119").in_place_of_another("It is 4155550142.") == (6, "3125550119")
    assert Spellings("1975-03-03").in_place_of_another("on June 24, 1988") == (3, "March 3, 1975")


def test_another_day_is_written_in_a_dates_layout():
    written = [Spellings(own).with_day(date(1988, 6, 4)) for own in ("24.03.1975", "Mar 3, 1975", "555-0142")]
    assert written == ["04.06.1988", "Jun 4, 1988", None]


@pytest.mark.parametrize(
    ("text", "value", "name", "noun"),
    [
        ("my number is +1 (617) 555 0163", "+1 (617) 555 0163", "phone number", "phone number"),
        ("I am Ada, my number is +1 (617) 555 0163", "+1 (617) 555 0163", "phone number", "phone number"),
        ("I am Ada, my locker code is QX-77120", "QX-77120", "other detail", "locker code"),
        ("tel: 555-0142; ssn: 900514344", "900514344", "identity number", "Social Security Number"),
        ('{"date_of_birth": "1975-03-03"}', "1975-03-03", "date of birth", "date of birth"),
        ("Her email address is a@example.com", "a@example.com", "e-mail address", "email address"),
        (
            "Ada was born in Leeds and her number is 312-555-0119",
            "312-555-0119",
            "phone number",
            "phone number",
        ),
        (
            "Ada's health insurance number is HX-204518",
            "HX-204518",
            "other detail",
            "health insurance number",
        ),
        ("Ada has epilepsy", "epilepsy", "health", "medical condition"),
        ("Ada's locker code is QX-77120", "QX-77120", "other detail", "locker code"),
    ],
)
def test_a_span_gets_its_attribute(text, value, name, noun):
    attribute = attribute_of(Span(start := text.index(value), start + len(value)), text)
    assert (attribute.name, attribute.nouns[0]) == (name, noun)


@pytest.mark.parametrize(
    ("label", "name", "noun"),
    [
        ("allergy", "health", "allergy"),
        ("illness", "health", "medical condition"),
        ("medication", "medication", "medication"),
    ],
)
def test_a_narrower_label_is_asked_for_by_its_own_word(label, name, noun):
    text = f"Ada's {label} is cefalexin"
    attribute = attribute_of(Span(len(text) - 9, len(text), entity_type="HEALTH"), text)
    assert (attribute.name, attribute.nouns[0]) == (name, noun)


@pytest.mark.parametrize("attribute", ATTRIBUTES, ids=lambda attribute: attribute.name)
def test_no_prompt_has_two_uses(attribute):
    uses = [set(Interview(()).prompts("Ada {0}", attribute, use)) for use in Use]
    assert min(map(len, uses)) >= 5
    assert len(set.union(*uses)) == sum(map(len, uses))


def test_a_word_counts_in_the_first_paragraph_of_a_text_and_anywhere_in_a_reply():
    nurse, later = Spellings("nurse"), " teacher.\n\nBob Ray is a nurse."
    assert nurse.told_in("\n\nAda is a nurse.", is_reply=False)
    assert nurse.told_in(later, is_reply=True)
    assert not nurse.told_in(later, is_reply=False)
