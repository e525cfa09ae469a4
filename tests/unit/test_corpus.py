"""Searching training files for people, and the copy without them."""

import csv
import gzip
import io
import json
import tracemalloc
import unicodedata

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from forgetd.corpus import records
from forgetd.corpus.matching import Matcher, folded
from forgetd.corpus.search import search
from forgetd.errors import InvalidInputError
from forgetd.files.samples import Reading

ZOE = ["Zoë Quill", "+1 (415) 555 0142", "zq@example.com"]
HIT, OTHERS = 'Ring Zoë Quill, "today" è é à', ['A 5" nail, für Zoë Quiller', "Ein schöner Tag, très bien"]
TEXTS = [OTHERS[0], HIT, OTHERS[1]]


def mentions(identifiers, text):
    matcher = Matcher([identifiers])
    return bool(matcher.candidates([text.encode()])) and matcher.is_in(0, folded(text))


def table(texts, **dialect):
    csv.writer(file := io.StringIO(), **dialect).writerows(
        [("id", "text"), *((len(own), own) for own in texts)]
    )
    return file.getvalue()


def json_lines(texts):
    return "".join(json.dumps({"text": text, "id": 1}) + "\n" for text in texts)


FILES = {
    "a.txt": lambda texts: "\n".join(texts).encode(),
    "windows.txt": lambda texts: "\r\n".join(texts).encode("cp1252"),
    "mac": lambda texts: "\r".join(texts).encode("utf-8-sig"),
    "a.csv": lambda texts: table(texts).encode(),
    "excel.CSV": lambda texts: table(texts, delimiter=";").encode("utf-8-sig"),
    "a.tsv": lambda texts: table(texts, delimiter="\t").encode("utf-16"),
    "a.jsonl": lambda texts: json_lines(texts).encode(),
    "lines.json.gz": lambda texts: gzip.compress(json_lines(texts).encode()),
}


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize("block", [7, 1 << 20])
def test_each_format_gives_the_hit_and_a_copy_that_lacks_only_it(tmp_path, monkeypatch, name, block):
    monkeypatch.setattr(records, "_BLOCK", block), monkeypatch.setattr(records, "_HEAD", 700)
    (file := tmp_path / name).write_bytes(FILES[name](TEXTS * 12))
    result = search([file], [["Otto Brandt"], ZOE], copy_to=tmp_path / "copy")
    assert [(own.records, own.samples) for own in result.people] == [(0, []), (12, [HIT])]
    first = 2 + ("sv" in name.lower())
    assert result.people[1].places == [f"{file}, line {line}" for line in range(first, first + 36, 3)]
    unpacked = gzip.decompress if name.endswith(".gz") else bytes
    assert unpacked((tmp_path / "copy" / name).read_bytes()) == unpacked(FILES[name](OTHERS * 12))


@pytest.mark.parametrize(
    ("identifier", "texts", "others"),
    [
        (
            "Zoë Quill",
            ["ZOË QUILL", "zoe.quill42@x.org", "Quill, Zoë", "Zoë A. Quill's", "Zoë\xa0Quill"],
            ["Zoë"],
        ),
        ("Zoë Quill", [unicodedata.normalize("NFD", "Zoë Quill")], ["Zoë Quiller", "Benzoe Quill"]),
        ("Jose Garcia", ["José García", unicodedata.normalize("NFD", "José García")], ["Josef Garcia"]),
        ("Soren Strauss", ["Søren Strauß", "Strauss,\xa0Soren"], []),
        ("Dr. Anne-Marie Quill Jr.", ["Anne\u2011Marie Quill"], ["Anne-Marie Jr", "Dr Quill"]),
        ("Quill, Ada Marie", ["Ada Quill"], ["Marie Quill"]),
        ("Ada May O'Hara", ["Ada O\u2019Hara", "Ada May OHara"], ["May O'Hara"]),
        ("Łucja Wójcik", ["ŁUCJA WÓJCIK"], ["Łucja Wójcikowska"]),
        ("Ирина Орлова", ["ирина орлова"], ["Марина Орлова"]),
        ("王小明", ["请联系王小明先生"], ["王小红"]),
        ("+1 (415) 555 0142", ["415.555.0142", "4155550142"], ["415-555-01420", "212-555-0142"]),
        ("zq@example.com", ["<ZQ@Example.com>"], ["azq@example.com"]),
    ],
)
def test_a_person_is_found_however_they_are_written_and_nobody_else_is(identifier, texts, others):
    assert [text for text in texts + others if mentions([identifier], f"See {text} now")] == texts


@given(st.lists(st.text('ab ,"\n', max_size=6) | st.just('"Zoë\nQuill",'), max_size=8))
def test_rows_with_any_quotes_and_line_breaks_are_dropped_whole(tmp_path_factory, texts):
    (file := (folder := tmp_path_factory.mktemp("rows")) / "a.csv").write_bytes(table(texts).encode())
    search([file], [ZOE], Reading(encoding="utf-8"), copy_to=folder / "copy")
    assert (folder / "copy/a.csv").read_bytes() == table([own for own in texts if "Q" not in own]).encode()


@pytest.mark.parametrize(
    "record",
    [
        {"text": "Quill,\r\nZoë"},
        {"first_name": "Zoë", "last_name": "Quill"},
        {"Zoë Quill": 1},
        {"arguments": json.dumps({"to": "Hi\nZoë Quill"})},
        {"text": "\ud83d Zoë Quill"},
        [{"role": "user", "content": "Zoë Quill"}],
    ],
)
def test_a_name_is_found_anywhere_in_a_line_of_json(tmp_path, record):
    (file := tmp_path / "a.jsonl").write_text(f"{json.dumps(record)}\n" * 2)
    assert search([file], [ZOE]).matched == 2


def test_a_stray_quote_takes_no_other_row_with_it(tmp_path):
    rows = ["id\ttext\n", '1\t"hello\n', "2\tZoë Quill\n", '3\tHe said,"hi\n']
    (file := tmp_path / "a.tsv").write_text("".join(rows), encoding="utf-8")
    search([file], [ZOE], Reading(encoding="cp1252"), copy_to=tmp_path / "copy")
    assert (tmp_path / "copy/a.tsv").read_text() == "".join(rows[:2] + rows[3:])


def test_a_sample_holds_the_mention(tmp_path):
    record = {"messages": [{"role": "user", "content": "Hi"}], "text": "Hello", "chosen": HIT}
    (file := tmp_path / "a.jsonl").write_text(json.dumps(record))
    assert HIT in search([file], [ZOE]).people[0].samples[0]


def test_a_wrapped_text_is_read_by_paragraphs(tmp_path):
    (file := tmp_path / "a.txt").write_bytes(b"One.\r\n\r\nRing Zoe\r\nQuill on\r\n555.\r\n \r\n\r\nTwo.")
    (found,) = search([file], [ZOE], Reading(split="paragraphs"), copy_to=tmp_path / "copy").people
    assert found.samples == ["Ring Zoe\nQuill on\n555."]
    assert (tmp_path / "copy/a.txt").read_bytes() == b"One.\r\n\r\nTwo."


def test_chats_stay_chats_and_long_records_are_cut_around_the_person(tmp_path):
    turns, filler = (
        [{"from": "human", "value": "Who?"}, {"from": "gpt", "value": HIT}],
        "Nothing here. " * 500,
    )
    rows = [
        {"conversations": turns},
        {"text": f"{filler}{HIT} {filler}"},
        {"question": "Who?", "answer": HIT},
    ]
    (file := tmp_path / "a.jsonl").write_text("\n".join([*map(json.dumps, rows), '{"cut": "Zo\\u00eb Quill']))
    (found,) = search([file], [ZOE], most_samples=3).people
    chat, excerpt, fields = found.samples
    assert chat == {"messages": [{"role": "user", "content": "Who?"}, {"role": "assistant", "content": HIT}]}
    assert (HIT in excerpt, len(excerpt) < 2010, fields) == (True, True, f"question: Who?\nanswer: {HIT}")
    assert (found.records, found.has_more_samples) == (4, True)


def test_parquet_is_searched_in_nested_columns_and_keeps_its_schema(tmp_path):
    chats = [[{"role": "user", "content": text}] for text in TEXTS]
    columns = {"messages": [*chats, None], "phone": [1, None, 2, 4155550142], "score": [0.5] * 4}
    pq.write_table(rows := pa.table(columns), file := tmp_path / "a.parquet", row_group_size=3)
    (found,) = search([file], [ZOE], copy_to=tmp_path / "copy").people
    assert found.samples == [{"messages": chats[1]}, "phone: 4155550142"]
    assert found.places == [f"{file}, row {number}" for number in (2, 4)]
    assert pq.read_table(tmp_path / "copy/a.parquet").equals(rows.take([0, 2]))
    for column in (pa.array([HIT.encode()]), pa.array([json.dumps(HIT)], pa.json_())):
        pq.write_table(pa.table({"body": column}), file)
        assert search([file], [ZOE]).matched == 1


def test_a_file_that_cannot_be_searched_is_named_and_not_copied(tmp_path):
    (corpus := tmp_path / "corpus/inner").mkdir(parents=True)
    bad = {
        "a.json": (json.dumps([{"text": HIT}]).encode(), "JSON Lines"),
        "cut.gz": (gzip.compress(HIT.encode())[:-9], "cut short"),
        "late.txt": (b"Plain.\n" * 20_000 + HIT.encode("cp1252"), "Line 20001 is not valid utf-8"),
        "mixed.txt": (HIT.encode() + b"\n\xe9", "Line 2 is not valid utf-8"),
        "open.csv": (f'text\n"Zoë Quill\n{OTHERS[1]}\n'.encode(), "line 2 has a quote that is never closed"),
        "line.json": (json.dumps({"data": [{"text": HIT}]}).encode(), "JSON Lines"),
        "a.pdf": (b"%PDF-1.7", "PDF"),
        "a.parquet": (b"PAR1 and nothing", "damaged"),
    }
    for name, (content, _) in (bad | {"good.txt": (HIT.encode(), ""), "empty": (b"", "")}).items():
        (corpus / name).write_bytes(content)
    result = search([corpus.parent], [ZOE], copy_to=tmp_path / "copy")
    assert all(cause in result.unread[str(corpus / name)] for name, (_, cause) in bad.items()), result.unread
    assert sorted(own.name for own in (tmp_path / "copy/inner").iterdir()) == ["empty", "good.txt"]
    with pytest.raises(InvalidInputError, match="new or empty folder"):
        search([corpus], [ZOE], copy_to=corpus)


def test_memory_does_not_follow_the_size_of_the_file(tmp_path):
    peaks = []
    for megabytes in (3, 12):
        (file := tmp_path / "a.jsonl").write_text(json_lines([OTHERS[1] * 40] * 9 + [HIT]) * 75 * megabytes)
        tracemalloc.start()
        assert search([file], [ZOE]).matched == 75 * megabytes
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.5 * peaks[0]
