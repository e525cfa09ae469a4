"""Files of samples as people save them: the same samples, or a cause and a row but never the text."""

import codecs
import csv
import gzip
import json
import time
import tracemalloc
from datetime import date

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from forgetd.errors import InvalidInputError
from forgetd.files.formats import format_of
from forgetd.files.names import plain
from forgetd.files.samples import read_file, read_request
from tests.support.sample_files import refusal, samples, table
from tests.support.workbooks import edited, inflating, workbook

TEXTS = ["Zoë Quill, 4 Rue de l’Église; ring 555-0142.", 'Jürgen said "call me" for €40', "Ada\nMarlow Bay"]
ROWS = [["id", "text", "note"], *([f"DSR-{at}", text, "new"] for at, text in enumerate(TEXTS))]
OBJECTS = [{"id": at, " Text": text, "tags": ["a"]} for at, text in enumerate(TEXTS)]
TITLE = [["Erasure requests"], ["Exported", "2026-01-31"], []]


def by_cause(value):
    return value[:40] if isinstance(value, str) and "Mira" not in value else ""


TABLES = {
    "clean": ROWS,
    "a title": TITLE + ROWS,
    "one column": [row[1:2] for row in ROWS],
    "one column and a title": TITLE[:1] + [row[1:2] for row in ROWS],
    "empty rows": [[], ROWS[0], ["", "", ""], ROWS[1], [" "], *ROWS[2:], [], []],
    "case and spacing": [["ID", " TEXT\xa0", "Note"], *ROWS[1:]],
    "the text first": [row[1:] for row in ROWS],
    "an empty first column": [["", *row] for row in ROWS],
    "a delimiter at each end": [[*row, ""] for row in ROWS],
    "the header on each page": [*ROWS[:2], ["Id", "Text", "Note"], *ROWS[2:]],
}
FILES = {
    "lf": ("csv", table(ROWS, end="\n")),
    "cr": ("csv", table(ROWS).replace("\r\n", "\n").replace("\n", "\r")),
    "crlf inside cells": ("csv", table(ROWS, end="\n").replace("\n", "\r\n")),
    "all quoted": ("csv", table(ROWS, quoting=csv.QUOTE_ALL)),
    "a sep line": ("csv", "sep=;\r\n" + table(ROWS, ";")),
    "a space after commas": ("csv", table(ROWS, "\t", quoting=csv.QUOTE_ALL).replace("\t", ", ")),
    "joined files": ("csv", table(ROWS[:2]) + "\ufeff" + table([ROWS[0], *ROWS[2:]])),
    "ctrl-z": ("csv", table(ROWS) + "\x1a"),
    "a fenced table": ("csv", f"```csv\n{table(ROWS)}```\n"),
    "excel's unicode text": ("text", table(TITLE + ROWS, "\t")),
    "strings": ("json", json.dumps(TEXTS, ensure_ascii=False)),
    "objects": ("json", json.dumps(OBJECTS, indent=2)),
    "wrapped": ("json", json.dumps({"count": 3, "result": {"data": OBJECTS}})),
    "fenced json": ("json", f"```json\n{json.dumps(TEXTS)}\n```"),
    "json lines": ("jsonl", "\r\n\r\n".join(map(json.dumps, OBJECTS))),
    "lines of strings": ("jsonl", "\n".join(map(json.dumps, TEXTS))),
    "json lines called json": ("json", "\n".join(map(json.dumps, OBJECTS))),
}


@pytest.mark.parametrize("rows", TABLES.values(), ids=TABLES)
def test_a_table_reads_alike_with_any_delimiter_and_as_a_workbook(rows):
    for delimiter in ",;\t|":
        assert samples(table(rows, delimiter), "csv") == samples(table(rows, delimiter)) == TEXTS
    assert samples(workbook(rows)) == TEXTS


@pytest.mark.parametrize(("hint", "text"), FILES.values(), ids=FILES)
def test_a_file_reads_alike_in_every_encoding_and_without_its_name(hint, text):
    for encoding in ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"):
        assert samples(text.encode(encoding), hint) == samples(text.encode(encoding)) == TEXTS
    assert samples(codecs.BOM_UTF16_BE + text.encode("utf-16-be"), hint) == TEXTS
    assert samples(text.replace("\ufeff", "").encode("cp1252"), hint) == TEXTS


@pytest.mark.parametrize(
    "text",
    [
        "Jürgen Weiß, Größe 4",
        "¿Señor Muñoz?",
        "João, nº 4, São Paulo",
        "Åse på Tromsø",
        "“Ada”—£40…",
        "Päivi Määttä",
        "Call Noè Cantù on 555-0142",
        "Ada owes £40 to Otto",
        "Raúl Peña y María Ibáñez",
    ],
)
def test_western_text_that_is_not_utf8_is_windows_1252(text):
    assert samples(text.encode("cp1252")) == [text]


def test_plain_text_is_split_as_asked():
    text = "\r\nDear Ada, hello. \r\nRing 555-0142.\r\n \r\n[2026-01-31] Otto owes 1,250.\r\n"
    one, two, three = "Dear Ada, hello.", "Ring 555-0142.", "[2026-01-31] Otto owes 1,250."
    assert samples(text) == [one, two, three]
    assert samples(text, split="paragraphs") == [f"{one} \n{two}", three]
    assert samples(text, split="none") == [f"{one} \n{two}\n \n{three}"]


@pytest.mark.parametrize(
    "lines",
    [
        ["Ring, text, or write to Ada.", "Otto lives here."],
        ['"Ada called."', '"Otto called."'],
        ["Quill, Ada", "Brandt, Otto"],
        ["{name} owes 1,250", "Otto owes 2,500"],
    ],
)
def test_prose_is_not_taken_for_a_table_or_json(lines):
    assert samples("\n".join(lines), "text") == lines


def test_a_markdown_table_loses_its_rule_and_padding():
    assert samples("| id | text      |\n|---|:--|\n| 1  | Ada Quill |\n| 2 | Otto |") == ["Ada Quill", "Otto"]


def test_the_users_choices_are_obeyed():
    assert samples("id,text\n1,Ada", format="text") == ["id,text", "1,Ada"]
    assert samples("Ada lives here.\ntext\nOtto", "text", format="csv") == ["Otto"]
    assert samples("text,Message Body\nsms,Ada", column="message_body") == ["Ada"]
    assert samples('{"text": "sms", "body": "Ada"}', column="Body") == ["Ada"]
    book = workbook(Notes=[["Read me"]], May=[["text"], ["Ada"]], June=[["text"], ["Otto"]])
    assert [samples(book, sheet=sheet) for sheet in ("may", "3")] == [["Ada"], ["Otto"]]
    assert "Sheets 2 and 3" in refusal(book)
    assert "from 1 to 3" in refusal(book, sheet="Mira")
    assert "not an xlsx" in refusal("Mira", sheet="1")
    assert "`encoding` is not known" in refusal("Mira", encoding="Mira")


def test_spans_and_a_whole_request_are_kept():
    sample = {"text": "Ring Ada", "spans": [{"start": 5, "end": 8}]}
    rows = [["Text", "Spans"], [sample["text"], json.dumps(sample["spans"])], ["Otto", ""]]
    assert samples(table(rows)) == samples(workbook(rows)) == [sample, "Otto"]
    request = {"model": "bot", "dry_run": True, "samples": [sample, "Otto"]}
    assert read_request(json.dumps(request).encode()) == request


def test_a_name_or_media_type_settles_doubts(tmp_path):
    names = (
        "a.CSV",
        "text/csv; charset=utf-8",
        "application/x-ndjson",
        "text/plain",
        "application/vnd.ms-excel",
    )
    assert [format_of(name) for name in names] == ["csv", "csv", "jsonl", None, None]
    for name in ("a.TXT", "a.jsonl"):
        (tmp_path / name).write_text('"Ada"')
    assert [read_file(tmp_path / name)["samples"] for name in ("a.TXT", "a.jsonl")] == [['"Ada"'], ["Ada"]]


@pytest.mark.parametrize(
    ("hint", "content", "cause"),
    [
        (None, "\ufeff \r\n", "holds no text"),
        ("csv", "id,text\n", "holds no text"),
        ("csv", "a,b\nMira,2", "column `text`"),
        (None, "name,phone\nMira,555", "column `text`"),
        ("csv", "id,type,body\n1,text,Mira\n2,html,Otto", "column `text`"),
        ("csv", "1,text,Mira\n2,html,Otto", "column `text`"),
        ("csv", '"id,text"\n"1,Mira"', "column `text`"),
        ("csv", "text,Text\nMira,Otto", "Row 1 names the text's column, or `spans`, twice"),
        ("csv", "id,text\nMira,", "Row 2 has other cells, but no text"),
        ("csv", 'id,text\n1,"a\nb"\n\nMira,', "Row 4 (line 5) has other cells"),
        ("csv", "id,text\n1,Mira, of Marlow", "Row 2 has more cells"),
        ("csv", "id,text,\n1,Otto,\n2,Mira owes 1,250,", "Row 3 has more cells"),
        ("csv", "id,text,note\n1,Otto,\n2,Mira owes 1,250,", "Row 3 has more cells"),
        ("csv", "text,id\nMira, of Marlow", "Row 2 seems to have its text cut"),
        ("csv", "id,text\n1,Mira is\nat home, on Monday", "Row 3 seems to be the rest"),
        ("csv", 'id,text\n1,"Mira\n2,Otto', "Row 2 has a quote that is misplaced or never closed"),
        ("csv", 'id,text\n1,"Mira\n2,Otto\n3,Ada"', "Row 2 has a quote that seems to take in"),
        ("csv", "text,id\nMira,1\nid,text\n2,Otto", "Row 3 repeats the header in another order"),
        ("csv", "Text\n\nid;text\n1;Mira", "Row 3 may be a header"),
        ("csv", "Format,Text\nid,text\n1,Mira", "Row 2 may be a header"),
        ("csv", "text,dry_run\nMira,true", "Row 1 names `dry_run`"),
        ("csv", "text,spans\nMira,Mira", "Row 2 needs its `spans` as a JSON list"),
        ("csv", 'text,spans\n"a\r\nMira","[{""start"":3,""end"":6}]"', "Row 2 has CRLF"),
        ("text", "Mira lives here\nText:\nOtto too", "Row 2 may be a header under a title"),
        (None, "Mira 555-0142\nText\nOtto", "Row 2 may be a header under a title"),
        ("text", "Mira lives here.\nPlease,text,me\nOtto too.", "Row 2 may be a header under a title"),
        (None, '[\n"Mira",\n]', "a comma follows the last item"),
        (None, '["Mira",\n"Otto"', "line 2, column 7: the file is cut short"),
        (None, '// Mira\n["a"]', "no comments"),
        (None, "['Mira']", "straight double quotes"),
        (None, '["Mira\nVale"]', "holds a line break"),
        (None, '["C:\\Mira"]', "backslash must be doubled"),
        (None, '["Say "Mira""]', "lacks its backslash"),
        (None, '{"text": "a"}\n{"text": "Mira", "text": "b"}', "Line 2 names a key twice"),
        (None, '[{"text": "a"}, {"Mira": "b"}]', "Item 2 has no key for its text"),
        (None, '[{"text": 5550142}]', "Item 1 has a text that is not a string"),
        (None, '["a", null]', "Item 2 is neither"),
        (None, '["a", " "]', "Item 2: The text is empty"),
        (None, '["Mira \\ud83d"]', "Item 1: The text holds a lone surrogate"),
        (None, '{"data": ["Mira"], "rows": ["Otto"]}', "more than one place"),
        (None, '{"data": ["Mira"], "dryRun": true}', "has `dry_run`"),
        (None, '{"text": "a"}\n{"text": "Mira", "Dry Run": true}', "Line 2 has `dry_run`"),
        (None, '{"text": "Mira", "review": true}', "Line 1 has `review`"),
        (
            None,
            '{"text": "a", "spans": [{"text": "Mira"}]}',
            "Line 1, span 1, `text`: The span's text does not",
        ),
        (None, '{"text": "a", "spans": [{"Mira": 1}]}', "Line 1, span 1: Extra inputs"),
        (None, "[" * 100, "nested more than 32 deep"),
        (None, "Mira\nOt\0to Brandt", "Line 2 holds a NUL"),
        (None, "Zoë\n".encode("utf-8-sig") + "Mira Möller".encode("cp1252"), "Line 2 is not valid utf-8"),
        (None, "Mira\nOtto".encode("utf-16")[:-1], "Line 2 is not valid utf-16"),
        (None, "<html><table><td>Mira", "HTML or XML"),
        (None, b"%PDF-1.7 Mira", "is a PDF"),
        (None, b"\xd0\xcf\x11\xe0Mira", "old .xls"),
        (None, gzip.compress(b"Mira", mtime=0), "compressed"),
        (None, b"PK\x03\x04Mira", "damaged"),
        (None, '--x\r\nContent-Disposition: form-data; name="f"\r\n\r\nMira', "multipart form"),
    ],
    ids=by_cause,
)
def test_a_doubtful_file_is_refused_with_the_cause_and_the_place(hint, content, cause):
    assert cause in refusal(content, hint)


@pytest.mark.parametrize(
    ("cell", "cause"),
    [
        (5550142, "a number"),
        (date(1990, 1, 31), "a number, date"),
        ("#REF!", "an error"),
        ("=A1", "a formula"),
    ],
)
def test_a_cell_that_may_not_be_stored_as_shown_is_refused(cell, cause):
    assert f"Row 3 has {cause}" in refusal(workbook([["id", "text"], [cell, "Mira"], [2, cell]]))


def test_a_workbook_is_read_whatever_size_it_records_and_however_it_stores_text():
    rows = (
        b'<row r="900" hidden="1"><c r="A900" t="inlineStr">'
        b"<is><r><t>Ada </t></r><r><t>Quill</t></r></is></c></row>"
        b'<row r="901"><c r="A901" t="str"><f>B1</f><v>Otto_x000D_\nBrandt _xD83C__xDF89_</v></c></row>'
    )
    book = edited(workbook([["text"], ["Zoë"]]), b"</sheetData>", rows, b"</sheetData>")
    assert samples(book) == ["Zoë", "Ada Quill", "Otto\nBrandt 🎉"]


def test_a_workbook_with_entities_is_refused():
    assert "damaged" in refusal(
        edited(workbook(ROWS), b"<worksheet", b'<!DOCTYPE a [<!ENTITY b "c">]><worksheet')
    )


def test_a_workbook_that_inflates_is_refused_before_it_has():
    content = inflating(200)
    tracemalloc.start()
    try:
        started = time.process_time()
        assert "too large when unpacked" in refusal(content)
        assert time.process_time() - started < 3
        assert tracemalloc.get_traced_memory()[1] < 80e6
    finally:
        tracemalloc.stop()


def test_real_sizes_work_and_the_limits_name_the_row():
    texts = [f"Customer {number} lives at {number} Marlow Road, and owes 1,250." for number in range(1000)]
    rows = [["id", "text"], *enumerate(texts)]
    for content in (table(rows), workbook(rows), json.dumps(texts), "\n".join(texts)):
        assert samples(content) == texts
    document = "\n\n".join(["\n".join(texts[:60])] * 100)
    assert samples(document, split="none") == samples(table([rows[0], [1, document]])) == [document]
    assert (len(samples(document)), len(samples(document, split="paragraphs"))) == (6000, 100)
    assert "Row 10002 is past the limit of 10,000" in refusal("text\n" + "Mira\n" * 10_001)
    for content, place in (("a\n{}", "Line 2"), ("text\n{}", "Row 2"), ('["{}"]', "Item 1")):
        detail = refusal(content.format("Mira " * 200_001))
        assert (detail.startswith(place), "1,000,000 characters" in detail) == (True, True)


@pytest.mark.parametrize("start", [b"", b"id,text\n", b'id,text\n1,"', b"[", b'{"text": "'])
def test_no_repeated_piece_takes_more_than_linear_time(start):
    pieces = (
        b" ",
        b",",
        b'"',
        b"\n",
        b"\\",
        b"[",
        b"/*",
        b"1",
        b"a\0",
        b"\xe4\xe4\xe4 ",
        b"1,a\n",
        b"id,text\n",
        b"`",
    )
    for piece in pieces:
        started = time.process_time()
        assert_is_read_or_refused(start + piece * (200_000 // len(piece)))  # Its square would take minutes.
        assert time.process_time() - started < 3, piece


def assert_is_read_or_refused(content, hint=None):
    try:
        found = samples(content, hint)
    except InvalidInputError as error:
        found, code, detail = None, error.code, error.detail
    if found is None:
        assert (code, "Mira" in detail) == ("invalid_file", False)
    else:
        assert found


PIECES = [*"\"',;\t|\n \\{}[]:#=`", "text", "1", "é", "🎉", "\ufeff", "\u2028", "Mira", "_x000D_"]
any_text = st.lists(st.sampled_from(PIECES) | st.characters(codec="utf-8", min_codepoint=32), max_size=12)
any_texts = st.lists(any_text.map("".join).map("Mira {}.".format), min_size=1, max_size=5)
encodings = st.sampled_from(["utf-8", "utf-8-sig", "utf-16"])


@given(any_texts, encodings, st.sampled_from(",;\t"), st.permutations(range(3)), st.booleans(), st.booleans())
def test_any_texts_survive_a_table(texts, encoding, delimiter, order, has_title, quotes_all):
    rows = [ROWS[0], *([f"DSR-{at}", text, "new"] for at, text in enumerate(texts))]
    rows = TITLE * has_title + [[row[at] for at in order] for row in rows]
    content = table(rows, delimiter, quoting=csv.QUOTE_ALL if quotes_all else csv.QUOTE_MINIMAL)
    assert samples(content.encode(encoding)) == texts


@given(any_texts, encodings, st.booleans())
def test_any_texts_survive_json(texts, encoding, escapes):
    lines = "\n".join(json.dumps({"text": text}, ensure_ascii=escapes) for text in texts)
    whole = json.dumps(texts, ensure_ascii=escapes)
    assert samples(lines.encode(encoding)) == samples(whole.encode(encoding)) == texts


@settings(max_examples=25)
@given(any_texts.filter(lambda texts: not {"\ufffe", "\uffff"} & set("".join(texts))))
def test_any_texts_survive_a_workbook(texts):
    escaped = [text.replace("_x", "_x005F_x") for text in texts]  # Excel does this, and openpyxl does not.
    assert samples(workbook([["id", "text"], *enumerate(escaped)])) == texts


@given(any_texts, encodings)
def test_plain_text_loses_no_line_unless_it_is_refused(texts, encoding):
    lines = [text.replace("\n", " ") for text in texts]
    content = "\r\n".join(lines).encode(encoding)
    assert samples(content, format="text") == lines
    if "text" not in plain("".join(lines)):  # That word may be a header.
        try:
            found = samples(content, "text")
        except InvalidInputError as error:
            found = error.detail
        assert found == lines or found.endswith("give `format` as text")


@settings(max_examples=300)
@given(
    st.sampled_from([text.replace("Ada", "Mira").encode() for _, text in FILES.values()] + [workbook(ROWS)]),
    st.floats(0, 1),
    st.integers(0, 20),
    st.binary(max_size=4) | st.sampled_from(PIECES).map(str.encode),
    st.sampled_from([None, "csv", "json", "text"]),
)
def test_a_damaged_file_is_read_or_refused_without_its_text(content, where, cut, inserted, hint):
    at = int(where * len(content))
    assert_is_read_or_refused(content[:at] + inserted + content[at + cut :], hint)
