"""`POST /v1/forget-requests/import`, over real HTTP."""

import json
import tempfile
import time

import pytest
from structlog.testing import capture_logs

from tests.support.deployment import key_with
from tests.support.listening import listening, stored, stored_texts
from tests.support.servers import eventually
from tests.support.steering import sqlite_only
from tests.support.workbooks import inflating, workbook

TEXTS = ["Zoë Quill; 555-0142", "Otto Brandt, Marlow Bay"]
CSV = 'Requests\r\n\r\nId; Text \r\n1;"Zoë Quill; 555-0142"\r\n;\r\n2;Otto Brandt, Marlow Bay\r\n'
FORM = "application/x-www-form-urlencoded"  # What curl calls any file.


@pytest.fixture
def http(service):
    with listening(service) as client:
        yield client


@pytest.fixture
def send(http):
    def post(content, media_type=FORM, headers=None, **query):
        headers = {"Content-Type": media_type} | (headers or {})
        return http.post(
            "/v1/forget-requests/import", params={"model": "bot"} | query, content=content, headers=headers
        )

    return post


@pytest.fixture
def imported(send, service):
    def texts(*given, **query):
        response = send(*given, **query)
        assert response.status_code == 202, response.text
        return stored_texts(service, response.json()["id"])

    return texts


def test_every_kind_of_file_is_stored_as_the_same_samples(imported):
    for content, media_type in (
        (CSV.encode("cp1252"), "text/csv"),
        (CSV.encode("utf-8-sig"), "application/vnd.ms-excel"),
        ("\r\n".join(f"{one}\t1" for one in ["TEXT", *TEXTS]).encode("utf-16"), "text/tab-separated-values"),
        (json.dumps(TEXTS).encode("utf-16"), "application/json"),
        ("\n".join(json.dumps({"text": one}) for one in TEXTS), "application/x-ndjson"),
        ("\r\n\r\n".join(TEXTS), "text/plain"),
        (workbook([["Requests"], [], ["id", "text"], *enumerate(TEXTS)]), "application/octet-stream"),
    ):
        assert imported(content, media_type) == imported(content) == TEXTS


@sqlite_only
def test_the_query_says_how_to_read_the_file(imported):
    assert imported("Ada\nQuill\n\nOtto", split="paragraphs") == ["Ada\nQuill", "Otto"]
    assert imported("id,text\n1,Ada", format="text") == ["id,text", "1,Ada"]
    assert imported("id,body\n1,Ирина".encode("cp1251"), column="body", encoding="cp1251") == ["Ирина"]
    assert imported(workbook(May=[["text"], ["Ada"]], June=[["text"], ["Otto"]]), sheet="June") == ["Otto"]


@sqlite_only
def test_the_media_types_charset_counts_only_where_the_file_is_not_utf8(imported):
    assert imported("text\nJiří Dvořák".encode("cp1250"), "text/csv; charset=windows-1250") == ["Jiří Dvořák"]
    for content in (CSV.encode(), CSV.encode("cp1252")):  # Libraries send these two whatever the file holds.
        for charset in ("utf-8", "ISO-8859-1"):
            assert imported(content, f"text/csv; charset={charset}") == TEXTS


@sqlite_only
def test_the_query_overrides_a_whole_request_and_leaves_the_rest(send, service):
    whole = {"model": "other", "samples": TEXTS, "dry_run": True, "subject": {"identifiers": ["Zoë"]}}
    response = send(json.dumps(whole), received_at="2026-01-31", regulation="gdpr", external_id="DSR-7")
    request = response.json()
    assert response.headers["Location"] == f"/v1/forget-requests/{request['id']}"
    assert (request["model"], request["dry_run"], request["external_id"]) == ("bot", True, "DSR-7")
    assert (request["received_at"], request["due_at"][:10]) == ("2026-01-31T00:00:00Z", "2026-02-28")
    assert stored(service, request["id"]).subject_identifiers == ["Zoë"]


@sqlite_only
def test_a_repeat_with_one_idempotency_key_is_filed_once(send):
    first, again, other = (send(one, headers={"Idempotency-Key": "k"}).json() for one in (CSV, CSV, "Ada"))
    assert (again["id"], other["code"]) == (first["id"], "idempotency_key_reused")


@sqlite_only
def test_a_refusal_names_the_cause_stores_nothing_and_repeats_no_text(send, http):
    reader = key_with(http, "read")
    form = http.post("/v1/forget-requests/import?model=bot", files={"file": ("a.csv", "text\nMira")})
    for response, status, cause in (
        (send("id,text\n1,Otto\nMira,"), 422, "Row 3 has other cells"),
        (send('["Mira",]', "application/json"), 422, "line 1"),
        (send(""), 422, "holds no text"),
        (form, 422, "--data-binary"),
        (send('{"samples": ["a"], "Mira": 1}'), 422, "unknown field"),
        (send("Mira", dryrun="true"), 422, "did you mean `dry_run`"),
        (send("Mira", subject="Mira"), 422, "unknown option"),
        (send("Mira", received_at="01/02/2026"), 422, "2026-01-31"),
        (send("Mira", model="nobody"), 422, "No model"),
        (send("Mira", headers=reader), 403, "`submit`"),
        (
            send('{"samples": ["Mira"], "allow_public": true}', headers=key_with(http, "submit")),
            403,
            "`allow_public`",
        ),
    ):
        assert (response.status_code, cause in response.json()["detail"]) == (status, True), response.text
        assert "Mira" not in response.text
    assert http.get("/v1/forget-requests").json()["items"] == []


@sqlite_only
def test_no_text_reaches_the_log(send):
    with capture_logs() as lines:
        for content in ("text\nMira", "id,text\nMira,", b"PK\x03\x04Mira"):
            send(content, external_id="Mira")
        eventually(lambda: sum(str(one.get("route")).endswith("/import") for one in lines) == 3)
    assert "Mira" not in str(lines)


@sqlite_only
def test_large_uploads_work_where_no_temporary_file_can_be_made(imported, monkeypatch, tmp_path):
    texts = [f"Customer {number} lives at {number} Marlow Road. " * 40 + "Ring." for number in range(1000)]
    book, document = workbook([["text"], *([one] for one in texts)]), "\n".join(texts[:200])
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "absent"))
    with pytest.raises(FileNotFoundError):
        tempfile.TemporaryFile()  # noqa: SIM115
    assert imported(book) == imported(f"{one}\n".encode() for one in texts) == texts  # The second in chunks.
    assert imported(document, split="none") == [document]


@sqlite_only
def test_a_workbook_that_inflates_is_refused_quickly(send):
    content, started = inflating(200), time.process_time()
    response = send(content)
    assert (response.status_code, "too large when unpacked" in response.json()["detail"]) == (422, True)
    assert time.process_time() - started < 10  # The server is in this process.


CRM = (
    "Name;E-mail;Ticket;Date received;Notes\nMira Vale;mira@example.com;T-1;31/01/2026;x\n"
    ";nobody@example.com;T-2;01/02/2026;\nOtto Brandt;otto@example.com;T-3;02/03/2026;\n"
)


def test_an_export_gives_a_request_for_each_row_and_a_mended_one_only_those_that_were_missing(send, service):
    again = {"headers": {"Idempotency-Key": "march"}, "per": "row", "regulation": "gdpr"}
    first = send(CRM, **again).raise_for_status().json()
    assert [(own["external_id"], own["due_on"]) for own in first["items"]] == [
        ("T-1", "2026-02-28"),
        ("T-3", "2026-04-02"),
    ]
    assert stored_texts(service, first["items"][0]["id"]) == ["Mira Vale's email is mira@example.com."]
    assert (first["refused"][0]["detail"], first["warnings"]) == (
        "Row 3 has no name",
        ["Not used: column E."],
    )
    mended = send(CRM.replace("\n;nobody", "\n\nLena Fisk;nobody"), **again).json()
    assert [own["id"] for own in mended["items"]][::2] == [own["id"] for own in first["items"]]
    assert (len(mended["items"]), mended["refused"]) == (3, [])


@sqlite_only
def test_rows_keep_to_a_keys_rights_and_a_whole_file_warns_of_its_unused_columns(send, http):
    assert send(CRM, per="row", model="nothing").json()["code"] == "unknown_model"
    assert send(CRM, per="row", allow_public=True, headers=key_with(http, "submit")).status_code == 403
    assert "give `per` as row" in send(CRM).json()["detail"]
    assert send("name,text\nMira Vale,Hello").json()["warnings"][0].startswith("Not used: column A (name).")
