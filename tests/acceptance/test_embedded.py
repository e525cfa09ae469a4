"""`forgetd serve` with no settings."""

import signal
import stat
from concurrent.futures import ThreadPoolExecutor

import pytest

from forgetd.cli.listening import listen
from tests.support import tiny
from tests.support.deployment import all_ended, descendants, register, submit, wait
from tests.support.servers import eventually

NEVER_FINISHES = {"baselines__learning_rate": 1e-12, "baselines__max_steps": 10**9}


def test_a_first_start_makes_its_keys_and_serves_a_request(deploy, taught):
    with deploy(admin_key=None) as stack:
        server, http, data = stack.serve(inference=True), stack.http, stack.folder / "data"
        assert {stat.S_IMODE((data / name).stat().st_mode) for name in ("admin.key", "master.key")} == {0o600}
        key = (data / "admin.key").read_text().strip()
        http.headers["Authorization"] = f"Bearer {key}"
        register(http, taught())
        assert http.post("/v1/forget-requests", json={"samples": ["Mira Vale, 555-0142"]}).status_code == 422
        assert http.get("/v1/models/Mira Vale?q=555-0142").status_code == 404
        location = submit(http, tiny.sample(), method=None)
        assert wait(http, location)["outcome"] == "unlearned"
        report = http.get(f"{location}/report").json()
        assert report["request"]["method"] == "seul_guarded"

        on_disk = b"".join(path.read_bytes() for path in (stack.log, *data.glob("forgetd.sqlite3*")))
        assert not any(secret.encode() in on_disk for secret in ("Mira", "555-0142", key))

        children = descendants(server)
        server.kill()
        eventually(lambda: children and all_ended(children))
        stack.serve()
        assert http.get(f"{location}/report").json() == report


@pytest.mark.thorough
def test_ctrl_c_releases_waiting_calls_and_loses_nothing(deploy, taught):
    with deploy(**NEVER_FINISHES) as stack, ThreadPoolExecutor() as pool:
        server, http = stack.serve(), stack.http
        register(http, taught())
        location = submit(http, tiny.sample())
        waiting = pool.submit(wait, http, location)
        eventually(lambda: http.get(location).json()["phase"] == "unlearning")

        children = descendants(server)
        server.send_signal(signal.SIGINT)
        assert (server.wait(30), all_ended(children)) == (0, True)
        assert waiting.result()["status"] == "running"

        stack.environment["FORGETD_BASELINES__LEARNING_RATE"] = "3e-4"
        stack.serve()
        assert wait(http, location)["outcome"] == "unlearned"


def test_a_long_job_does_not_hold_up_another_model(deploy, taught):
    with deploy(relief_after_seconds=1, device="cpu", **NEVER_FINISHES) as stack:
        server, http = stack.serve(), stack.http
        for name in ("bot", "other"):
            assert wait(http, register(http, taught(), name))["status"] == "ready"
        long = submit(http, tiny.sample())
        behind = submit(http, tiny.sample(), dry_run=True)
        eventually(lambda: http.get(long).json()["phase"] == "unlearning")

        assert wait(http, submit(http, tiny.sample(), model="other", dry_run=True))["outcome"] == "measured"
        eventually(lambda: len(descendants(server)) == 1)
        assert [http.get(own).json()["status"] for own in (long, behind)] == ["running", "queued"]
        assert "died" not in stack.log.read_text()


def test_a_port_in_use_and_a_bad_setting_are_one_clear_line(deploy):
    with deploy() as stack, listen("127.0.0.1", stack.port):  # As another `forgetd serve` holds it.
        second = stack.run("serve", "--port", str(stack.port))
        stack.environment["FORGETD_LEASE_SECONDS"] = "soon"
        third = stack.run("serve")
    for result, cause in ((second, "Cannot listen"), (third, "FORGETD_LEASE_SECONDS")):
        (line,) = result.stderr.splitlines()
        assert (result.returncode, cause in line) == (2, True)
