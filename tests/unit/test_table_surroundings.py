"""What lies above, under and beside a table is never read as samples, and samples are never left out."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from forgetd.files.json_files import REQUEST_FIELDS
from forgetd.requests.schemas import NewRequest
from tests.support.sample_files import refusal, samples, table
from tests.support.workbooks import workbook

TEXTS = ["Mira Vale is on 555-0142.", "Otto lives at 4 Marlow Road.", "Ada Quill"]
ROWS = [["text", "id"], *([text, number] for number, text in enumerate(TEXTS, start=1))]
COLUMN = [row[:1] for row in ROWS]
TITLES = [[f"Erasure report line {number}"] for number in range(25)]
SHELLS = {
    "psql": " id | text\n----+------\n  1 | {}\n  2 | {}\n  3 | {}\n(3 rows)\n\n",
    "psql, text first": "  text   | id\n------+----\n {}  |  1\n {} |  2\n {}    |  3\n(3 rows)\n",
    "psql, one column": "   text\n----------\n {}\n {}\n {}\n(3 rows)\n",
    "psql -A": "text|id\n{}|1\n{}|2\n{}|3\n(3 rows)\n",
    "sqlcmd": "text    ,id\n--------,--\n{}  , 1\n{}  , 2\n{}  , 3\n\n(3 rows affected)\n",
    "mysql": "+--+--+\n| id | text |\n+--+--+\n| 1 | {} |\n| 2 | {} |\n| 3 | {}  |\n+--+--+\n"
    "3 rows in set (0.00 sec)\n",
    "sqlplus": "TEXT\n------\n{}\n{}\n{}\n\n3 rows selected.\n",
    "two results": "text,id\n{},1\n(1 row)\ntext,id\n{},2\n{},3\n(2 rows)\n",
}


def forms(rows):
    """As a named and an unnamed CSV file, and as a workbook."""
    return [(table(rows), "csv"), (table(rows), None), (workbook(rows), None)]


@pytest.mark.parametrize(
    "above",
    [[["Type", "Text"], []], [["Type", "Text"]], [["Type", "Text"], ["Owner", "Ada"], []]],
    ids=["parted", "joined", "two rows"],
)
def test_a_title_that_says_text_is_not_the_header(above):
    for content, hint in forms(above + ROWS):
        assert f"Row {len(above) + 1} may be a header" in refusal(content, hint)


def test_text_may_be_the_value_of_another_column():
    for content, hint in forms([["type", "text"], ["text", "Ada"], ["email", "Otto"], ["text", "Zoë"]]):
        assert samples(content, hint) == ["Ada", "Otto", "Zoë"]


def test_a_table_under_many_titles_is_read_where_it_is_known_to_be_one():
    content = table(TITLES + ROWS)
    assert samples(content, "csv") == samples(content, format="csv") == TEXTS
    assert samples(workbook(TITLES + ROWS)) == TEXTS
    for hint in (None, "text"):
        assert "Row 26 may be a header under a title" in refusal(content, hint)
    assert "column `text`" in refusal(table([*TITLES, ["body", "id"], *ROWS[1:]]))


def test_many_rows_that_are_as_wide_as_the_header_may_be_samples():
    for content, hint in forms(TITLES + COLUMN):
        assert "Row 26 may be a header under" in refusal(content, hint)


@pytest.mark.parametrize("form", SHELLS.values(), ids=SHELLS)
def test_a_database_shells_output_loses_its_rules_padding_and_count(form):
    content = form.format(*TEXTS)
    assert samples(content) == samples(content, "csv") == samples(content, "text") == TEXTS


@pytest.mark.parametrize(
    ("footer", "cause"),
    [
        (["(4 rows)"], "counts other than the 3 rows read"),
        (["Total"], "a total or a footer"),
        (["Total: 3 records"], "a total or a footer"),
        (["Grand total", 6], "a total or a footer"),
        (["Page 1 of 2"], "a total or a footer"),
        (["Generated on 2026-01-31 by Mira"], "a total or a footer"),
        (["*** End of report ***"], "a total or a footer"),
    ],
)
def test_any_other_footer_is_refused(footer, cause):
    for content, hint in forms([*ROWS, footer]):
        detail = refusal(content, hint)
        assert (detail.startswith("Row 5"), cause in detail) == (True, True)


def test_a_remark_apart_from_the_table_is_refused():
    for content, hint in forms([*ROWS, [], ["Vertraulich"]]):
        assert "Row 6 seems to be a total or a footer" in refusal(content, hint)


def test_samples_that_only_start_as_footers_do_are_kept():
    texts = ["Total owed by Ada Quill is 40.", "3 rows behind Otto", "Printed by Ada on Monday", "Count Orlo"]
    for content, hint in forms([["text"], *([text] for text in texts)]):
        assert samples(content, hint) == texts


def test_what_is_left_of_a_table_is_not_plain_text():
    for content, cause in (
        ("Mira\nOtto\n(2 rows)\n", "Line 3 seems to be a table's footer"),
        ("id  text\n--  ----\n1   Mira\n", "Line 2 is a table's rule"),
        ("┌──┬──┐\n│ id │ text │\n│ 1 │ Mira │\n", "Line 1 is a table's rule"),
    ):
        assert cause in refusal(content)
        assert samples(content, format="text") == content.splitlines()


@pytest.mark.parametrize(
    ("first", "more"),
    [
        (ROWS, ROWS[1:]),
        (COLUMN, COLUMN[1:]),
        (ROWS, [[], [None, None, *ROWS[1]]]),
        (ROWS, [["body"], ["Ada"]]),
    ],
    ids=["alike", "one column", "moved", "another header"],
)
def test_a_sheet_that_may_go_on_without_the_header_is_refused(first, more):
    book = workbook(May=first, June=more)
    assert "Sheet 2 has no header with the text's column, but may go on from sheet 1" in refusal(book)
    assert samples(book, sheet="1") == TEXTS


def test_sheets_of_notes_or_numbers_are_left_out():
    assert samples(workbook(Notes=[["Read me first"]], May=ROWS, Sums=[[3, 4]], Sheet4=[])) == TEXTS


def test_the_reader_knows_every_field_of_a_request():
    assert sorted(REQUEST_FIELDS) == sorted(NewRequest.model_fields)


def test_a_long_sample_takes_999_spans_without_offsets():
    def content(count):
        return json.dumps([{"text": "a" * 9996 + "Mira", "spans": [{"text": "Mira"}] * count}])

    assert len(samples(content(999))[0]["spans"]) == 999
    assert "Give offsets" in refusal(content(1000))


@given(
    st.lists(st.text('ab é,;|-(3)"', max_size=8).map("Mira {}.".format), min_size=1, max_size=5),
    st.integers(0, 60),
    st.sampled_from(",;\t|"),
    st.permutations(range(2)),
    st.sampled_from(["({} rows)", "\r\n({} row(s) affected)", "{} rows in set (0.01 sec)", ""]),
)
def test_any_texts_survive_titles_and_a_count(texts, titles, delimiter, order, footer):
    rows = [ROWS[0], *([text, number] for number, text in enumerate(texts))]
    content = table(TITLES[:1] * titles + [[row[at] for at in order] for row in rows], delimiter)
    assert samples(content + footer.format(len(texts)), "csv") == texts
