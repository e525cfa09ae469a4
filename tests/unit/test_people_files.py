"""An export with a row for each person, as it is really saved; chats from training files; unused columns."""

import json
from datetime import date, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from forgetd.errors import InvalidInputError
from forgetd.files import days
from forgetd.files.columns import Unused
from forgetd.files.people import read_people
from forgetd.files.samples import read_request
from tests.support.workbooks import workbook

HEADER, ROW = (
    ["Name", "E-mail", "Phone", "Reference", "Date received"],
    ["zoe@example.com", "4155550142", "7"],
)
CLEAN = f"{','.join(HEADER)}\nZoë Quill,{','.join(ROW)},2026-01-31\n"
FIELDS = {
    "subject": {"identifiers": ["Zoë Quill", "4155550142", "zoe@example.com"]},
    "facts": [
        {"attribute": "phone", "value": "4155550142"},
        {"attribute": "email", "value": "zoe@example.com"},
    ],
    "external_id": "7",
    "received_at": "2026-01-31T00:00:00+00:00",
}
AS_JSON = {
    "fullName": "Zoë Quill",
    "email": ROW[0],
    "phone": 4155550142,
    "ticket_id": 7,
    "received": "2026-01-31",
}


def rows_of(text):
    return read_people(text.encode()).rows


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.encode(),
        CLEAN.replace(",", ";").replace("\n", "\r\n").replace("2026-01-31", "31.01.2026").encode("cp1252"),
        CLEAN.replace(",", "\t").replace("2026-01-31", "1/31/26").encode("utf-16"),
        f"Customer\n\n{CLEAN.replace(',', ', ')},,,,\n(1 row)\n".encode("utf-8-sig"),
        CLEAN.replace("Zoë Quill", '"Quill,  Zoë "').replace("2026-01-31", '"January 31, 2026"').encode(),
        CLEAN.replace("4155550142", '="4155550142"').replace("2026-01-31", "31 Jan 2026").encode(),
        f"Vorname,{CLEAN.replace('Zoë ', 'Zoë,')}".encode(),
        b"First Name,Last Name,Work Email,Mobile 1,Phone 2,Case #,Date\n"
        + f"Zoë,Quill,{ROW[0]},{ROW[1]},n/a,7,20260131".encode(),
        json.dumps({"data": [AS_JSON]}).encode(),
        json.dumps(AS_JSON).encode(),
        f"First name,{CLEAN.replace('Zoë Q', 'Zoë,Zoë Q').replace('received', 'received (UTC)')}".encode(),
        CLEAN.replace("Zoë Quill", '"Dr. Zoë Quill, MBA"').replace("0142", "0142 ext. 12").encode(),
        CLEAN.replace(ROW[0], f"Zoe <{ROW[0]}>").encode(),
        workbook(
            Notes=[["Sent on Monday"]],
            May=[["Requests"], HEADER, ["Zoë Quill", ROW[0], 4155550142, 7, date(2026, 1, 31)]],
        ),
    ],
    ids=range(14),
)
def test_every_way_of_saving_gives_the_same_request(content):
    people = read_people(content)
    assert ([row.fields for row in people.rows], people.warnings) == ([FIELDS], [])


@pytest.mark.parametrize(
    ("row", "fault"),
    [
        (",a@example.com,,8,2026-01-31", "has no name"),
        ("a@example.com,,,8,2026-01-31", "something else in its place"),
        ("Quill, Ada,a@example.com,,8,2026-01-31", "more cells than the header"),
        ("Ada Quill,4155550142,,8,2026-01-31", "in place of its email"),
        ("Ada Quill,,4.15556E+09,8,2026-01-31", "rounded by a spreadsheet"),
        ("Ada Quill,,4155550142,8,", "has no date received"),
        ("Ada Quill,,4155550142,8,January 2026", "not a whole date"),
        ("Ada Quill,,4155550142,8,01/02/2026", "day first or month first"),
        ("Ada Quill,,4155550142,8,2999-01-01", "in the future"),
        ("Ada Quill,,4155550142,I am Ada Quill,2026-01-31", "details in its reference"),
        ("Ada Quill,,4155550142,8,Mon 03/04/2026", "day first or month first"),
        ("Ada Quill,,4155550142,8,26-01-05", "year first or last"),
        ("Ada Quill,,4155550142,8,2026-01-05T10:00+99:00", "not a whole date"),
    ],
)
def test_a_bad_row_is_named_without_its_text_and_the_rest_go_on(row, fault):
    header, good = CLEAN.splitlines()
    bad, rest = rows_of(f"{header}\n{row}\n{good}\n")
    assert (bad.place, fault in bad.fault, rest.fields) == ("Row 2", True, FIELDS)
    assert not any(word in bad.fault for word in ("Ada", "415", "@"))


@given(st.dates(date(1990, 1, 1), date(2025, 12, 31)), st.sampled_from(["%d/%m/%Y", "%m/%d/%Y", "%d-%m-%Y"]))
def test_one_clear_date_settles_the_order_for_its_column(day, layout):
    cells = [own.strftime(layout) for own in (day, date(2026, 1, 31))]
    assert days.moment_of(cells[0], days.is_day_first(cells), None).date() == day


def test_a_time_keeps_its_offset_and_a_birthday_in_a_workbook_is_a_date():
    (row,) = rows_of(CLEAN.replace("2026-01-31", "2026-02-28 20:00 GMT-0800"))
    assert datetime.fromisoformat(row.fields["received_at"]).isoformat() == "2026-02-28T20:00:00-08:00"
    (row,) = read_people(workbook([["name", "DOB"], ["Ada Quill", date(1975, 3, 3)]])).rows
    assert row.fields["facts"] == [{"attribute": "date of birth", "value": "1975-03-03"}]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("id,phone\n1,5550142", "No header names"),
        ("name\n", "no people"),
        ("name,ref,ticket\nA,1,2", "B and C"),
    ],
)
def test_a_file_that_cannot_be_read_by_rows_says_why(text, cause):
    with pytest.raises(InvalidInputError, match=cause):
        rows_of(text)


@pytest.mark.parametrize(
    ("content", "places"),
    [
        (b"Mira,name,text\n1,Ada Quill,Hello", "column A, column B (name)"),
        (workbook([["Mira", "name", "text"], [1, "Ada Quill", "Hello"]]), "column A, column B (name)"),
        (b'{"Mira": 1, "name": "Ada Quill", "text": "Hello"}', "key 1, key 2 (name)"),
    ],
    ids=["csv", "xlsx", "json"],
)
def test_an_unused_column_is_a_warning_that_does_not_quote_its_name(content, places):
    assert read_request(content, unused=(unused := Unused())) == {"samples": ["Hello"]}
    assert unused.warnings() == [f"Not used: {places}. If each row is a person, give `per` as row."]


def test_only_what_singles_the_person_out_becomes_a_fact_and_the_rest_is_a_warning():
    header = "First name,Last name,Address line 1,Address 2,Account,Request\n"
    people = read_people(f"{header}Nan,Null,1 High St,Apt 4,Acme,Delete me\nCustomer,Name,,,,".encode())
    assert people.rows[0].fields == {
        "subject": {"identifiers": ["Nan Null"]},
        "facts": [{"attribute": "address", "value": "1 High St, Apt 4"}],
    }
    assert people.warnings == ["Not used: column E (account number), column F."]


def test_a_row_keeps_its_key_when_another_is_mended():
    text = "name,phone,ticket\nAda Quill,{},T1\nBo Voss,555-0143,T1"
    assert rows_of(text.format("soon"))[1].key == rows_of(text.format("555-0142"))[1].key


def test_chats_are_read_in_openais_and_sharegpts_layouts():
    call = {"type": "function", "function": {"name": "find", "arguments": '{"who": "Ada"}'}}
    picture = {"type": "image_url", "image_url": {"url": "data:"}}
    openai = [
        {"role": "system", "content": "Be brief."},
        {"role": "user", "name": "bo", "content": [{"type": "text", "text": "Ada's number?"}, picture]},
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "1", "content": "555-0142"},
        {"role": "assistant", "content": "It is", "weight": 0, "reasoning_content": None},
        {"role": "assistant", "content": "555-0142."},
    ]
    said = [("human", "Ada's number?"), ("function_call", '{"who": "Ada"}'), ("observation", "555-0142")]
    turns = [
        {"from": who, "value": text} for who, text in (*said, ("gpt", "It is\n555-0142."), ("human", ""))
    ]
    lines = [{"messages": openai, "tools": []}, {"system": "Be brief.", "conversations": turns}]
    first, second = read_request("\n".join(map(json.dumps, lines)).encode())["samples"]
    assert first == second == read_request(json.dumps(lines[1], indent=1).encode())["samples"][0]
    assert [message["role"][0] for message in first["messages"]] == list("suaua")
    with pytest.raises(InvalidInputError, match="Line 1, message 1, `role`") as caught:
        read_request(b'{"conversations": [{"from": "Mira", "value": "Hello"}]}')
    assert "Mira" not in caught.value.detail
