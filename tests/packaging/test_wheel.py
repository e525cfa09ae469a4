"""The built wheel, installed outside the checkout. `make check-wheel` runs this."""

import subprocess
import sys
import sysconfig
import venv
import zipfile
from pathlib import Path

import pytest

from tests.support import tiny
from tests.support.deployment import Deployment, register, submit, wait
from tests.support.servers import ROOT, running_redis


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    subprocess.run([sys.executable, "-m", "build", "--outdir", folder, ROOT], check=True, capture_output=True)
    return next(folder.glob("*.whl"))


def install(folder, wheel, *options):
    venv.create(folder)
    pip = [sys.executable, "-m", "pip", "--python", folder / "bin/python"]
    subprocess.run([*pip, "install", "--quiet", "--no-compile", *options, wheel], check=True)
    return str(folder / "bin/forgetd")


def test_the_wheel_holds_every_source_file(wheel):
    with zipfile.ZipFile(wheel) as archive:
        packed = {name for name in archive.namelist() if ".dist-info/" not in name}
    roots = [ROOT / name for name in ("app", "worker", "migrations")]
    files = [path.relative_to(root) for root in roots for path in root.rglob("*") if path.is_file()]
    assert packed == {str(path) for path in files if "__pycache__" not in path.parts}


@pytest.mark.timeout(900)
def test_an_api_without_torch_and_a_worker_serve_a_request(wheel, tmp_path, postgres, taught, model_root):
    api = install(tmp_path / "api", wheel)
    assert not list((tmp_path / "api").glob("lib/*/site-packages/torch"))
    # The worker borrows this environment's libraries rather than fetch torch again. A folder named in a
    # .pth file does not have its own .pth files read, so the checkout stays out of reach.
    worker = install(tmp_path / "worker", wheel, "--no-deps")
    site = next((tmp_path / "worker").glob("lib/*/site-packages"))
    (site / "libraries.pth").write_text(sysconfig.get_path("purelib"))
    where = [Path(worker).with_name("python"), "-c", "import forgetd_worker as w; print(w.__file__)"]
    assert subprocess.check_output(where, cwd=tmp_path, text=True).startswith(str(site))

    with Deployment(tmp_path, command=api) as alone:
        assert "`worker` extra" in alone.run("serve", "--port", "0").stderr
    settings = {"database_url": postgres.new_database(), "model_roots": model_root}
    with running_redis() as broker, Deployment(tmp_path, command=api, broker_url=broker, **settings) as stack:
        stack.environment["OMP_NUM_THREADS"] = "1"  # Other tests have the other core.
        stack.serve()
        stack.command = worker
        stack.start("worker")
        register(stack.http, taught())
        location = submit(stack.http, tiny.sample(), method=None)
        assert wait(stack.http, location)["outcome"] == "unlearned"
        assert stack.http.get(f"{location}/report").json()["model"]["version_after"] == 1
        assert stack.http.get("/console/main.js").is_success
        stack.command = api  # The client and the check need no torch either.
        (tmp_path / "key.pem").write_text(stack.run("signing-key").stdout)
        stack.run("report", location.rpartition("/")[2], "--out", "report.pdf")
        assert stack.run("verify", "report.pdf", "--public-key", "key.pem").returncode == 0
