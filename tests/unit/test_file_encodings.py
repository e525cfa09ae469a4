"""Short files in the encodings that spreadsheets save."""

import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from forgetd.files.decoding import as_utf8
from forgetd.files.samples import Reading, read_upload
from tests.support.sample_files import refusal, samples, table

SHORT = [
    ("cp1250", ["Jiří Dvořák bydlí v Plzni.", "Telefon paní Černé je 555 0142."]),
    ("cp1250", ["Łucja Wąsik mieszka w Łodzi.", "Numer Pawła to 555 0142."]),
    ("cp1250", ["Szőke Győző Pécsett lakik.", "Ernő telefonszáma 555 0142."]),
    ("cp1254", ["Ayşe Yılmaz İstanbul'da yaşıyor.", "Çağrı'nın telefonu 555 0142."]),
    ("shift_jis", ["佐藤花子の電話番号は555-0142です。", "山田太郎は東京都に住んでいます。"]),
    ("cp932", ["髙橋様の口座番号は①1234567。"]),
    ("cp1252", ["Jürgen Möller wohnt in Köln.", "Ada’s refund is €40."]),
    ("cp1252", ["Hélène Lefèvre habite à Nîmes.", "Sa sœur est née en août."]),
    ("mac_roman", ["Hélène Lefèvre habite à Nîmes.", "Jürgen Möller wohnt in Köln."]),
    ("cp1255", ["דנה לוי גרה בחיפה."]),
    ("cp1256", ["سارة حداد تسكن في عمان."]),
    ("cp949", ["이서연은 서울에 삽니다."]),
    ("cp1251", ["Mira", "Ирина Вострова"]),
    ("cp1253", ["Mira", "Ελένη Παππά"]),
    ("cp1250", ["Mira", "Łucja Wąsik"]),
    ("shift_jis", ["Mira", "佐藤花子の電話"]),
    ("gbk", ["Mira", "王小明的电话"]),
    ("mac_roman", ["Mira", "Jürgen Weiß"]),
]
ENGLISH = "".join(f"Customer {number} lives at {number} Marlow Road.\n" for number in range(9000))


@pytest.mark.parametrize(("encoding", "texts"), SHORT, ids=[encoding for encoding, _ in SHORT])
@pytest.mark.parametrize("end", ["\r\n", "\r"], ids=["crlf", "cr"])
def test_a_short_table_reads_right_with_or_without_its_encoding(encoding, texts, end):
    content = table([["id", "text"], *enumerate(texts, start=1)], ";", end).encode(encoding)
    assert samples(content) == samples(content, encoding=encoding) == texts
    assert "is not valid utf-8" in refusal(content, encoding="utf-8")


@pytest.mark.parametrize("encoding", ["cp850", "cp1257", "iso8859-2"])
def test_a_rarer_encoding_reads_right_once_it_is_named(encoding):
    content = "text\nMira\nJürgen Möller\n".encode(encoding)
    assert samples(content, encoding=encoding) == ["Mira", "Jürgen Möller"]
    assert refusal(content, encoding="utf-8").startswith("Line 3 is not valid utf-8")


def test_naming_utf8_finds_the_line_that_is_not():
    content = "Zoë\n".encode() + "Mira Möller".encode("cp1252")
    assert "Line 2 is not valid utf-8" in refusal(content, encoding="utf-8")


@pytest.mark.parametrize(
    ("last", "encoding"),
    [
        ("Zoë", "utf-8"),
        ("Jürgen Möller", "cp1252"),
        ("Jiří Dvořák", "cp1250"),
        ("佐藤花子の電話", "shift_jis"),
    ],
)
def test_the_only_line_that_is_not_ascii_may_be_the_last_of_a_large_file(last, encoding):
    text, started = ENGLISH * 20 + last, time.process_time()
    assert as_utf8(text.encode(encoding)).endswith(f"\n{last}".encode())
    assert time.process_time() - started < 3


def test_a_mark_overrides_the_option_and_unicode_overrides_a_charset():
    assert samples("Zoë".encode("utf-8-sig"), encoding="cp1252") == ["Zoë"]
    assert samples("Zoë Quill".encode("utf-16-be"), encoding="utf-16") == ["Zoë Quill"]
    for encoding in ("utf-8", "utf-16", "cp850"):
        request = read_upload("Zoë".encode(encoding), Reading(), "text/plain; charset=cp850")
        assert request["samples"] == ["Zoë"]


@pytest.mark.parametrize(
    "text", ["\x1b[31mAda\x1b[0m", "Ring +AGEAYgBj- now", "# coding: cp1251\nZoë", "OTTO Brandt", "ID3 Zoë"]
)
def test_utf8_is_not_taken_for_what_it_mentions(text):
    assert as_utf8(text.encode()).decode() == text


@given(
    st.text(st.characters(codec="utf-8", min_codepoint=32), max_size=30),
    st.integers(0, 200),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-32"]),
)
def test_any_unicode_survives(rest, start, encoding):
    text = f"Mira {ENGLISH[:start]}{rest}"
    assert as_utf8(text.encode(encoding)).decode() == text
