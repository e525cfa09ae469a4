from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support import tiny
from tests.support.deployment import submit

RECORD = tiny.record("Mira Vale")


@pytest.fixture
def held(http, work, bot):
    location = submit(http, RECORD, method=None, review=True)
    assert http.get(f"{location}/spans").status_code == 409
    work()
    request = http.get(location, params={"wait": 3600}).json()
    assert (request["status"], request["outcome"], request["finished_at"]) == ("awaiting_review", None, None)
    return location


def put(http, location, *spans, **sample):
    return http.put(f"{location}/spans", json={"samples": [{"index": 0, "spans": list(spans), **sample}]})


def test_a_reviewer_reads_and_approves_and_the_report_names_them(http, work, held):
    response = http.get(f"{held}/spans")
    (sample,) = response.json()["samples"]
    assert (sample["text"], response.headers["Cache-Control"]) == (RECORD, "no-store")
    assert [(span["text"], span["role"]) for span in sample["spans"]] == [
        ("Mira Vale", "context"),
        ("555-0142", "secret"),
    ]
    assert http.put(f"{held}/spans", json=response.json()).json() == response.json()
    assert http.get(f"{held}/report").status_code == 409

    assert http.post(f"{held}/approve", json={"reviewer": "J. Okafor"}).json()["status"] == "queued"
    work()

    report = http.get(f"{held}/report").json()
    expected = {
        "decision": "approved",
        "reviewer": "J. Okafor",
        "api_key_name": "admin",
        "spans_edited": False,
    }
    assert (report["outcome"], report["review"].items() >= expected.items()) == ("unlearned", True)
    assert [http.post(f"{held}/{verb}").status_code for verb in ("approve", "reject")] == [409, 409]
    assert http.get(f"{held}/spans").status_code == 409


def test_the_edited_spans_are_the_ones_trained_on(http, work, held):
    put(
        http, held, {"text": "0142", "entity_type": "PIN"}, {"start": 0, "end": 6, "role": "context"}
    ).raise_for_status()
    http.post(f"{held}/approve").raise_for_status()
    work()
    report = http.get(f"{held}/report").json()
    (sample,) = report["samples"]
    assert [(span["start"], span["role"], span["source"]) for span in sample["spans"]] == [
        (0, "context", "reviewer"),
        (29, "secret", "reviewer"),
    ]
    assert (sample["sensitive_tokens"], report["review"]["spans_edited"]) == (4, True)


def test_a_bad_edit_changes_nothing_and_no_secret_cannot_be_approved(http, held):
    before = http.get(f"{held}/spans").json()
    for response, field in (
        (put(http, held, {"start": 0, "end": 999}), "samples[0].spans[0].end"),
        (put(http, held, {"text": "Mira Nobody"}), "samples[0].spans[0].text"),
        (put(http, held, index=1), "samples[0].index"),
        (put(http, held, text="Mira left."), "samples[0].text"),
    ):
        assert (response.status_code, response.json()["errors"][0]["field"]) == (422, field)
        assert "Mira" not in response.text
    assert http.get(f"{held}/spans").json() == before
    put(http, held).raise_for_status()
    assert http.post(f"{held}/approve").json()["code"] == "no_sensitive_spans"


def test_a_rejected_request_has_a_report_and_stays_rejected(http, work, held):
    assert http.post(f"{held}/reject", json={"reviewer": "J. Okafor"}).json()["status"] == "rejected"
    work()
    report = http.get(f"{held}/report").json()
    assert (report["outcome"], report["review"]["reviewer"], report["model"]["version_after"]) == (
        "rejected",
        "J. Okafor",
        0,
    )
    assert [http.post(f"{held}/{verb}").status_code for verb in ("retry", "cancel", "approve")] == [409] * 3


def test_a_waiting_request_blocks_no_other(http, forget, held):
    assert forget(tiny.sample("Otto Brandt"))[0]["outcome"] == "unlearned"
    waiting = http.get("/v1/forget-requests", params={"status": "awaiting_review"}).json()["items"]
    assert [f"/v1/forget-requests/{request['id']}" for request in waiting] == [held]


def test_cancelling_and_retrying_does_not_skip_the_review_or_lose_its_edits(http, work, held):
    edited = put(http, held, {"text": "0142"}).json()
    assert http.post(f"{held}/cancel").json()["status"] == "cancelled"
    http.post(f"{held}/retry").raise_for_status()
    work()
    assert http.get(f"{held}/spans").json() == edited
    http.post(f"{held}/approve").raise_for_status()
    work()
    assert http.get(f"{held}/report").json()["review"]["spans_edited"] is True


def test_of_decisions_made_at_once_one_wins(http, held):
    with ThreadPoolExecutor(6) as pool:
        answers = list(pool.map(http.post, [f"{held}/approve", f"{held}/reject"] * 3))
    assert sorted(answer.status_code for answer in answers) == [200] + [409] * 5
    (winner,) = (answer.json() for answer in answers if answer.is_success)
    assert http.get(held).json()["status"] == winner["status"]


def test_spans_that_changed_since_they_were_read_cannot_be_approved_or_overwritten(http, held):
    read = http.get(f"{held}/spans").json()
    current = put(http, held, {"text": "0142"}).json()["revision"]
    assert http.post(f"{held}/approve", json={"revision": read["revision"]}).json()["code"] == "spans_changed"
    assert http.put(f"{held}/spans", json=read).json()["code"] == "spans_changed"
    assert http.post(f"{held}/approve", json={"revision": current}).json()["status"] == "queued"
