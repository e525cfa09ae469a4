"""A report's four forms, its signature and its chain."""

import hashlib
import json
from base64 import b64decode, b64encode
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

import jsonschema
import pypdfium2
import pytest
from cryptography.hazmat.primitives.serialization import load_pem_public_key
from securesystemslib.dsse import Envelope
from securesystemslib.signer import SSlibKey
from sqlalchemy import update

from forgetd.errors import VerificationError
from forgetd.reports import later_pages, pdf
from forgetd.reports.blocks import Paragraph, Section
from forgetd.reports.tables import StoredReport
from forgetd.signing import dsse, verifying
from tests.support import tiny
from tests.support.deployment import download, register, submit
from tests.support.servers import ROOT
from tests.support.steering import postgres_only, sqlite_only

PROMISES = ("erased", "anonymous", "compliant", "certified", "irreversible")


def fetch(http, request, form):
    return (
        http.get(f"/v1/forget-requests/{request['id']}/report", params={"format": form})
        .raise_for_status()
        .content
    )


def keys_of(http, **query):
    return dsse.public_keys(http.get("/v1/signing-key", params=query, headers={"Authorization": ""}).content)


def pages_of(content):
    with pypdfium2.PdfDocument(content) as document:
        return [" ".join(page.get_textpage().get_text_range().split()) for page in document]


def test_an_independent_library_verifies_the_statement_about_the_new_weights(http, bot, forget, tmp_path):
    request, report = forget(tiny.sample(), method=None)
    envelope = Envelope.from_dict(json.loads(fetch(http, request, "dsse")))
    (keyid,) = envelope.signatures
    assert envelope.verify(
        [SSlibKey.from_crypto(load_pem_public_key(http.get("/v1/signing-key").content), keyid)], 1
    )
    statement = json.loads(envelope.payload)
    files = sorted(download(http, "bot", 1, tmp_path / "head").iterdir())
    digest = hashlib.sha256(b"".join(hashlib.sha256(one.read_bytes()).digest() for one in files)).hexdigest()
    assert statement["subject"] == [{"name": "bot", "digest": {"sha256": digest}}]
    assert (envelope.payload_type, statement["predicate"]) == ("application/vnd.in-toto+json", report)

    signed = [verifying.verify_file(keys_of(http), fetch(http, request, "dsse"))]
    assert verifying.check_folder(tmp_path / "head", signed) == signed[0]
    with pytest.raises(VerificationError, match="from before the request"):
        verifying.check_folder(download(http, "bot", 0, tmp_path / "base"), signed)
    (tmp_path / "head/adapter_config.json").write_text("{}")
    with pytest.raises(VerificationError, match="was added"):
        verifying.check_folder(tmp_path / "head", signed)


@sqlite_only
@pytest.mark.parametrize("method", [None, "seul"])
def test_every_outcome_has_a_true_first_page_and_fits_the_published_schema(
    http, bot, forget, work, tmp_path, method
):
    forget = partial(forget, method=method)
    held = submit(http, tiny.sample("Lena Fisk"), method=method, review=True)
    register(http, tmp_path / "models/missing", name="broken")
    unprepared = submit(http, "A text.", model="broken", method=method)
    work()
    ended = {
        "only measured": forget(tiny.sample(), dry_run=True)[0],
        "changed and passed": forget(tiny.sample())[0],
        "Nothing was found to remove": forget(tiny.sample())[0],
        "with exceptions": forget(tiny.sample("Otto Brandt"), {"text": "No secret here.", "spans": []})[0],
        "No personal detail was found": forget({"text": "No secret here.", "spans": []})[0],
        "A technical fault": http.get(unprepared).json(),
        "J. Okafor rejected it": http.post(f"{held}/reject", json={"reviewer": "J. Okafor"}).json(),
    }
    schema = http.get("/v1/report-schema").json()
    assert schema == json.loads((ROOT / "docs/report.schema.json").read_text())
    for phrase, request in ended.items():
        jsonschema.validate(json.loads(fetch(http, request, "json")), schema)
        (first, *rest), page = pages_of(fetch(http, request, "pdf")), fetch(http, request, "html").decode()
        assert phrase in first
        assert phrase in page
        assert all(
            title in first for title in ("What was asked", "What was done", "Did it work", "What remains")
        )
        assert not any(word in first for word in ("S-EL", "perplexity", "token", "gradient"))
        visible = " ".join([first, *rest, page.partition("<script")[0]]).lower()
        assert not any(word in visible for word in (*PROMISES, "mira", "555-0142"))


@sqlite_only
def test_references_in_other_scripts_render_and_markup_stays_text(http, bot, forget):
    words = ["Запрос", "αίτημα", "削除請求", "删除", "요청", "<b>{nb}**x**"]
    request, _ = forget(tiny.sample(), dry_run=True, external_id=" ".join([*words, "\U0001f600\x07"]))
    first, page = pages_of(fetch(http, request, "pdf"))[0], fetch(http, request, "html").decode()
    assert all(word in first for word in words)
    assert "[U+1F600][U+0007]" in first
    assert "削除請求 删除 요청 &lt;b&gt;" in page


@sqlite_only
def test_the_signature_stays_on_one_page_wherever_it_falls(http, bot, forget):
    forget(tiny.sample(), dry_run=True)
    request, _ = forget(tiny.sample(), dry_run=True)
    signed = verifying.verify_file(keys_of(http), fetch(http, request, "dsse"))
    whole = later_pages.document(signed)
    for lines in range(39, 48):
        filled = [Section("Warnings", [Paragraph("line\n" * lines)]), whole.later_pages[-1]]
        last = pages_of(pdf.render(signed, replace(whole, later_pages=filled)))[-1]
        assert "Signature" in last
        assert "Signing key" in last


@sqlite_only
def test_any_change_to_a_file_is_found(http, bot, forget):
    request, report = forget(tiny.sample(), dry_run=True)
    keys, files = keys_of(http), {form: fetch(http, request, form) for form in ("dsse", "pdf", "html")}
    signed = [verifying.verify_file(keys, content) for content in files.values()]
    assert [one.body for one in signed] == [report] * 3
    assert verifying.verify_file(keys, json.dumps(report, indent=2).encode(), signed).body == report
    envelope = json.loads(files["dsse"])
    payload = b64encode(b64decode(envelope["payload"]).replace(b"measured", b"unlearned")).decode()
    forgeries = [
        json.dumps(envelope | {"payload": payload}).encode(),
        json.dumps(envelope | {"signatures": []}).encode(),
        json.dumps(report | {"outcome": "unlearned"}).encode(),
        files["html"].replace(b"only measured", b"changed"),
        files["html"] + b"<p>Approved</p>",
        files["pdf"].replace(b"Audit report", b"Audit rapport"),
        files["pdf"] + b"1 0 obj",
        b"",
        b"\xff[" * 100,
    ]
    for forgery in forgeries:
        assert forgery not in files.values()
        with pytest.raises(VerificationError):
            verifying.verify_file(keys, forgery, signed)
        assert http.post("/v1/reports/verify", content=forgery).status_code == 422


def test_a_report_that_was_changed_in_the_database_is_not_served(http, service, bot, forget):
    request, report = forget(tiny.sample(), dry_run=True)
    with service.database.write() as session:
        session.execute(update(StoredReport).values(body=report | {"outcome": "unlearned"}))
    for form in ("json", "pdf"):
        assert (
            http.get(f"/v1/forget-requests/{request['id']}/report?format={form}").json()["code"]
            == "report_damaged"
        )


def test_reports_form_a_chain_across_a_rotation(http, bot, forget):
    first, old = forget(tiny.sample(), dry_run=True)[0], keys_of(http)
    before = fetch(http, first, "dsse")
    assert http.post("/v1/signing-keys").status_code == 201
    second, report = forget(tiny.sample(), dry_run=True)
    sha256 = hashlib.sha256(fetch(http, first, "json")).hexdigest()
    assert report["chain"] == {"number": 2, "previous_request_id": first["id"], "previous_sha256": sha256}
    assert verifying.verify_file(
        old, fetch(http, first, "dsse")
    ).envelope == dsse.Envelope.model_validate_json(before)
    with pytest.raises(VerificationError, match="not among the public keys"):
        verifying.verify_file(old, fetch(http, second, "dsse"))

    third, keys = forget(tiny.sample(), dry_run=True)[0], keys_of(http, all=True)
    one, two, three = (
        verifying.verify_file(keys, fetch(http, own, "html")) for own in (first, second, third)
    )
    assert (verifying.check_chain([three, one, two]), len(verifying.check_chain([one, three]))) == ([], 1)
    two.body["warnings"] = ["What a holder of the key might sign later."]
    with pytest.raises(VerificationError, match="does not follow"):
        verifying.check_chain([one, two, three])


@postgres_only
def test_reports_that_are_filed_at_once_still_form_one_chain(http, bot, work):
    held = [submit(http, tiny.sample(), review=True) for _ in range(6)]
    work()
    with ThreadPoolExecutor(6) as pool:
        rejected = list(pool.map(lambda one: http.post(f"{one}/reject").raise_for_status().json(), held))
    signed = [verifying.verify_file(keys_of(http), fetch(http, one, "dsse")) for one in rejected]
    assert (sorted(one.body["chain"]["number"] for one in signed), verifying.check_chain(signed)) == (
        [1, 2, 3, 4, 5, 6],
        [],
    )


@sqlite_only
def test_page_one_does_not_count_a_detail_that_could_not_be_tested(http, bot, forget):
    sample = tiny.sample()
    request, report = forget(sample | {"spans": [{"text": "Please"}, *sample["spans"]]})
    assert [span["extracted_before"] for span in report["samples"][0]["spans"]] == [None, True]
    first = pages_of(fetch(http, request, "pdf"))[0]
    assert all(
        phrase in first for phrase in ("with exceptions", "1 of 1 detail", "1 detail could not be tested")
    )
