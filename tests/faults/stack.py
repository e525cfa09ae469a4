"""A deployment with two workers, and the means to catch, kill and replace its parts."""

import json
import os
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import psutil

from tests.support.deployment import HOOKS, all_ended, tiny_deployment
from tests.support.servers import Redis, eventually, running_postgres

MODES = ("celery", "embedded")
LEASE_SECONDS, MAX_ATTEMPTS = 3, 3


class Trap:
    def __init__(self, folder, orders):
        self._folder = folder
        (folder / "arming").write_text(json.dumps(orders))
        (folder / "arming").rename(folder / "armed")

    def caught(self):
        """The process that has reached the place."""
        (sprung,) = eventually(lambda: list(self._folder.glob("sprung-*")))
        return psutil.Process(int(sprung.name.partition("-")[2]))

    def release(self):
        for path in (self._folder / "armed", *self._folder.glob("sprung-*")):
            path.unlink(missing_ok=True)


class Stack(ExitStack):
    def __init__(self, folder, model_root, mode, **settings):
        super().__init__()
        self.traps, self.postgres, self.redis = folder / "traps", None, None
        self.traps.mkdir()
        settings |= {"lease_seconds": LEASE_SECONDS, "max_attempts": MAX_ATTEMPTS}
        settings |= {"annotation__ner_model": "none", "annotation__reference_model": "none"}
        if mode == "celery":
            self.postgres = self.enter_context(running_postgres())
            self.redis = self.enter_context(Redis().running())
            settings |= {"database_url": self.postgres.new_database(), "broker_url": self.redis.url}
        self.deployment = self.enter_context(tiny_deployment(folder, model_root, **settings))
        environment = self.deployment.environment
        hooks = filter(None, [HOOKS, Path(__file__).with_name("hooks"), environment.get("PYTHONPATH")])
        environment |= {"PYTHONPATH": os.pathsep.join(map(str, hooks)), "TRAP_FOLDER": str(self.traps)}
        self.http, self.data = self.deployment.http, folder / "data"
        self.api, self.workers = None, []

    def mend(self, workers=2):
        """Start what is missing, as systemd or Kubernetes would. An embedded API brings one worker."""
        if self.api is None or self.api.poll() is not None:
            self.api = self.deployment.serve()
        self.workers = [one for one in self.workers if one.poll() is None]
        while len(self.workers) < workers - (self.redis is None):
            self.workers.append(self.deployment.start("worker"))

    def runners(self):
        """The processes that run jobs, once they have started."""
        ready = {int(path.name.partition("-")[2]) for path in self.traps.glob("ready-*")}
        found = []
        for process in self.processes():
            with suppress(psutil.NoSuchProcess):
                if process.pid in ready and "forgetd_worker.inference" not in process.cmdline():
                    found.append(process)
        return found

    def processes(self):
        commands = [psutil.Process(one.pid) for one in (self.api, *self.workers) if one.poll() is None]
        everyone = [one for command in commands for one in (command, *command.children(recursive=True))]
        return [one for one in everyone if not all_ended([one])]

    def command_of(self, runner):
        """The `forgetd worker` or `forgetd serve` that it belongs to."""
        above = {one.pid for one in runner.parents()}
        return next(one for one in (self.api, *self.workers) if one.pid in above)

    @contextmanager
    def trap(self, place, **instead):
        """Hold a process there. Or instead `poison` its gradients, or have it `raising` a message."""
        trap = Trap(self.traps, {"place": place, **instead})
        try:
            yield trap
        finally:
            trap.release()

    @contextmanager
    def deadly(self, location):
        """Any worker that runs this request is killed."""
        (mark := self.traps / f"deadly-{location.rpartition('/')[2]}").touch()
        try:
            yield
        finally:
            mark.unlink()
