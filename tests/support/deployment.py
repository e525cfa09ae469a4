"""forgetd's commands as real processes, and the calls that a user makes to them."""

import hashlib
import os
import subprocess
import sys
from contextlib import ExitStack, suppress
from pathlib import Path

import httpx
import psutil

from tests.support.servers import PATIENCE, eventually, free_port

KEY = "test-admin-key"
HOOKS = Path(__file__).with_name("hooks")


def admin_client(port):
    return httpx.Client(
        base_url=f"http://127.0.0.1:{port}",
        headers={"Authorization": f"Bearer {KEY}"},
        timeout=PATIENCE + 30,
        # By default it keeps an idle connection for exactly as long as uvicorn, and the two race.
        limits=httpx.Limits(max_connections=100, keepalive_expiry=1),
        trust_env=False,
    )


class Deployment(ExitStack):
    """`settings` are FORGETD_* variables without the prefix. Everything started is stopped at the end."""

    def __init__(self, folder, command=None, port=None, **settings):
        super().__init__()
        self.folder, self.port = Path(folder), port or free_port()
        self.log = self.folder / "processes.log"
        self.command = command or str(Path(sys.executable).with_name("forgetd"))
        settings = {"data_dir": self.folder / "data", "admin_key": KEY} | settings
        self.environment = {
            name: value for name, value in os.environ.items() if not name.startswith("FORGETD_")
        }
        self.environment |= {
            f"FORGETD_{name.upper()}": str(value) for name, value in settings.items() if value
        }
        self.http = self.enter_context(admin_client(self.port))

    def start(self, *arguments):
        with self.log.open("a") as log:
            process = subprocess.Popen(
                [self.command, *arguments], env=self.environment, cwd=self.folder, stdout=log, stderr=log
            )
        self.callback(kill_tree, process)
        return process

    def run(self, *arguments):
        command = [self.command, *map(str, arguments)]
        return subprocess.run(
            command,
            env=self.environment,
            cwd=self.folder,
            capture_output=True,
            text=True,
            timeout=PATIENCE + 30,
            input="",
        )

    def serve(self, *, inference=False):
        process = self.start("serve", "--port", str(self.port), *([] if inference else ["--no-inference"]))

        def is_up():
            assert process.poll() is None, self.log.read_text()
            return self.http.get("/healthz").is_success

        eventually(is_up, ignoring=httpx.TransportError)
        return process


def tiny_deployment(folder, model_root, **settings):
    """With settings that suit the tiny models."""
    stack = Deployment(folder, **{"model_roots": model_root, "baselines__learning_rate": 3e-4} | settings)
    stack.environment["OMP_NUM_THREADS"] = "1"
    return stack


def descendants(process):
    return psutil.Process(process.pid).children(recursive=True)


def child_running(process, module):
    return next(child for child in descendants(process) if module in " ".join(child.cmdline()))


def all_ended(processes):
    def has_ended(process):
        with suppress(psutil.NoSuchProcess):
            return process.status() == psutil.STATUS_ZOMBIE
        return True

    return all(map(has_ended, processes))


def kill_tree(process):
    if process.poll() is None:
        children = descendants(process)
        process.kill()
        for child in children:
            with suppress(psutil.NoSuchProcess):
                child.kill()
        eventually(lambda: all_ended(children))
    process.wait()


def register(http, source, name="bot", **fields):
    response = http.post("/v1/models", json={"name": name, "source": str(source), **fields})
    assert response.status_code == 202, response.text
    return response.headers["Location"]


def submit(http, *samples, model="bot", method="seul", **fields):
    """Most tests are not about the method, and `seul` needs no helper models. None is the default."""
    fields |= {"method": method} if method else {}
    response = http.post("/v1/forget-requests", json={"model": model, "samples": list(samples), **fields})
    assert response.status_code == 202, response.text
    return response.headers["Location"]


def key_with(http, *scopes, **limits):
    made = http.post(
        "/v1/keys", json={"name": "-".join(scopes) + "-key", "scopes": scopes, **limits}
    ).raise_for_status()
    return {"Authorization": f"Bearer {made.json()['key']}"}


def wait(http, location):
    return http.get(location, params={"wait": PATIENCE}).raise_for_status().json()


def finish(http, location):
    """For benchmarks, whose jobs take longer than one wait."""
    while (state := wait(http, location))["status"] in ("preparing", "queued", "running"):
        pass
    return state


def download(http, name, number, folder):
    folder.mkdir()
    version = f"/v1/models/{name}/versions/{number}"
    for file in http.get(version).raise_for_status().json()["files"]:
        content = http.get(f"{version}/files/{file['path']}").raise_for_status().content
        assert (len(content), hashlib.sha256(content).hexdigest()) == (file["size"], file["sha256"])
        (folder / file["path"]).write_bytes(content)
    return folder
