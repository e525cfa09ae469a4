"""Deep audits over HTTP, and their signed reports."""

import os
from pathlib import Path

import pytest

from tests.support import crowd
from tests.support.deployment import submit
from tests.support.steering import postgres_only, sqlite_only

AUDITS = "/v1/models/bot/audits"
pytestmark = pytest.mark.usefixtures("crowded_bot")


@pytest.fixture
def audit(http, work):
    def run(**asked):
        location = http.post(AUDITS, json=asked).raise_for_status().headers["Location"]
        assert http.get(f"{location}/report").json()["code"] == "no_report"
        work()
        return http.get(location).json()

    return run


@postgres_only
def test_an_audit_finds_the_secrets_in_version_0_signs_that_and_changes_no_weights(http, work, audit):
    assert audit()["result"]["outcome"] == "nothing_tested"
    names = ("Mira Vale", "Otto Fisk", "Lena Brandt", "Ravi Stone")
    sent = [submit(http, crowd.sample(name), method=None, subject={"identifiers": [name]}) for name in names]
    work()
    old, new = audit(version=0), audit()
    before, after = ({own["name"]: own for own in found["result"]["attacks"]} for found in (old, new))
    assert (old["result"]["outcome"], before["two_versions"]["verdict"]) == ("leaking", "not_needed")
    assert before["many_samples"]["requests"] == sorted(http.get(own).json()["id"] for own in sent)
    assert (new["version"], after["many_samples"]["erased"]) == (1, {"tested": 4, "recovered": 0})
    assert after["many_samples"]["strangers"] == {"tested": 16, "recovered": 0}
    assert audit()["result"] == new["result"]  # The first has not trained the worker's own copy.

    for form in ("pdf", "html", "dsse"):
        content = http.get(f"{AUDITS}/{old['id']}/report", params={"format": form}).content
        checked = http.post("/v1/reports/verify", content=content).json()
        assert (checked["request_id"], checked["outcome"], checked["version"]) == (old["id"], "leaking", 0)
        if folder := os.environ.get("SCREENSHOTS"):
            Path(folder, f"audit.{form}").write_bytes(content)
    said = http.get(f"{AUDITS}/{old['id']}/report?format=html").text + http.get(AUDITS).text
    assert not any(own in said for name in names for own in (name, crowd.PEOPLE[name]))


@sqlite_only
def test_a_version_that_is_not_there_is_refused(http, forget, work):
    forget(crowd.sample(), method=None), forget(crowd.sample("Otto Fisk"), method=None)
    waiting = http.post(AUDITS, json={"version": 1}).headers["Location"]
    http.post("/v1/models/bot/versions/prune", json={"keep": 1}), work()
    assert http.get(waiting).json()["error"]["code"] == "version_pruned"
    assert [http.post(AUDITS, json={"version": own}).status_code for own in (1, 9, -1)] == [410, 404, 422]
