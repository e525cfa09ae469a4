"""A data folder that 0.1.0 wrote, with one signed report and one request held for review."""

import tarfile
from pathlib import Path

from fastapi.testclient import TestClient

from forgetd.api.app import create_app
from forgetd.settings import Settings
from forgetd.signing import dsse, verifying
from forgetd.workflows.startup import open_service
from forgetd_worker.runtime.runner import Runner

REQUESTS = "/v1/forget-requests"


def test_its_report_verifies_and_its_held_request_continues_the_chain(tmp_path):
    with tarfile.open(Path(__file__).parent / "release_0_1_0/data.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    settings = Settings(data_dir=tmp_path / "data", device="cpu")
    keys = dsse.public_keys((tmp_path / "forgetd.pem").read_bytes())
    first = verifying.verify_file(keys, (tmp_path / "report.dsse.json").read_bytes())
    headers = {"Authorization": f"Bearer {settings.admin_key_path.read_text().strip()}"}

    with open_service(settings) as service, TestClient(create_app(service), headers=headers) as http:

        def report_of(request, form):
            answer = http.get(f"{REQUESTS}/{request['id']}/report", params={"format": form})
            return verifying.verify_file(keys, answer.raise_for_status().content)

        held, done = http.get(REQUESTS).json()["items"]
        assert [report_of(done, form).body for form in ("dsse", "html", "pdf")] == [first.body] * 3
        assert (held["status"], held["method"]) == ("awaiting_review", "seul_guarded")
        (sample,) = http.get(f"{REQUESTS}/{held['id']}/spans").json()["samples"]
        assert [span["text"] for span in sample["spans"]] == ["908-3351"]
        http.post(f"{REQUESTS}/{held['id']}/approve").raise_for_status()
        assert Runner(service).run_next("worker")
        ended, second = http.get(f"{REQUESTS}/{held['id']}").json(), report_of(held, "dsse")

    assert (ended["error"], ended["outcome"], ended["model_version"]) == (None, "unlearned", 2)
    assert second.body["chain"] == {
        "number": 2,
        "previous_request_id": done["id"],
        "previous_sha256": first.sha256,
    }
    assert verifying.check_chain([first, second]) == []
    assert second.body["model"]["digest_before"] == first.body["model"]["digest_after"]
    assert second.body["earlier_erasures"]["tested"] == [done["id"]]
