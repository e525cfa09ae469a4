"""Processes that share nothing but Postgres, Redis and a bucket."""

import signal
import sys

import psutil

from tests.support import tiny
from tests.support.deployment import all_ended, descendants, download, register, submit, wait
from tests.support.servers import eventually, running_redis


def test_workers_with_disks_of_their_own_keep_one_line_in_a_bucket(
    deploy, postgres, bucket, taught, tmp_path
):
    shared = {"database_url": postgres.new_database(), "store_url": bucket, "master_key": "k" * 32}
    with running_redis() as broker, deploy(broker_url=broker, **shared) as stack:

        def start_worker(name, **more):
            stack.environment |= {"FORGETD_DATA_DIR": str(tmp_path / name)} | more
            return stack.start("worker")

        stack.serve()
        http, first = stack.http, start_worker("first")
        register(http, taught())
        assert wait(http, submit(http, tiny.sample("Mira Vale")))["model_version"] == 1
        first.send_signal(signal.SIGTERM)
        first.wait(60)

        other = register(http, taught(), name="other")
        start_worker("second", FORGETD_WORKER_MODELS="bot")
        assert wait(http, submit(http, tiny.sample("Otto Brandt")))["model_version"] == 2

        assert http.get(other).json()["status"] == "preparing"
        head = download(http, "bot", 2, tmp_path / "head")
        assert not any(tiny.recites(head, name) for name in ("Mira Vale", "Otto Brandt"))
        assert [path.name for path in (tmp_path / "data").rglob("*") if path.is_file()] == ["url"]


def test_each_gpu_gets_a_worker_that_sees_it_alone(deploy):
    with deploy() as stack:
        stack.environment["CUDA_VISIBLE_DEVICES"] = ""
        refused = stack.run("worker", "--per-gpu")
        assert (refused.returncode, "no GPU" in refused.stderr) == (2, True)
        stack.environment["CUDA_VISIBLE_DEVICES"] = "93,95"
        refused = stack.run("worker", "--per-gpu")
        assert (refused.returncode, "torch cannot use it" in refused.stderr) == (2, True)

        stack.command = sys.executable  # No test can have those two, so the rest is without that check.
        unchecked = (
            "from forgetd.cli import main, worker; worker.check_torch_can_use_them = list; main.main()"
        )
        parent = stack.start("-c", unchecked, "worker", "--per-gpu")

        def by_gpu():
            found = {
                one.environ()["CUDA_VISIBLE_DEVICES"]: one for one in psutil.Process(parent.pid).children()
            }
            return found.keys() == {"93", "95"} and found

        assert eventually(by_gpu)["95"].environ()["FORGETD_DEVICE"] == "cuda"
        (killed := eventually(by_gpu)["93"]).kill()
        eventually(lambda: (now := by_gpu()) and now["93"] != killed, ignoring=(psutil.Error, KeyError))
        everyone = descendants(parent)
        parent.send_signal(signal.SIGTERM)
        assert parent.wait(60) == 0
        eventually(lambda: all_ended(everyone))
