"""The faults. Each shows that it struck, and that the requests it met ended as they should."""

import resource
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import pairwise
from random import Random

import psutil
import redis
from celery import Celery

from forgetd.broker import QUEUE, WAKE_TASK, celery_config
from tests.faults.customer import Customer
from tests.faults.stack import LEASE_SECONDS, MAX_ATTEMPTS, Stack
from tests.support.deployment import all_ended, descendants, kill_tree
from tests.support.servers import eventually

PHASES = ("annotating", "measuring", "unlearning", "verifying", "publishing")
UNLOCKED = (*PHASES, "written")  # Here the worker is in no transaction.
COMMIT = ("written", "before_commit", "after_commit")
EVERYWHERE = (*PHASES, *COMMIT)
PREPARING = ("fetching", "sampling", "statistics", "publishing", *COMMIT)


@dataclass
class Faults:
    stack: Stack
    customer: Customer
    random: Random

    def strike(self, name, place):
        self.stack.mend()
        getattr(self, name)(*filter(None, [place]))
        self.stack.mend(workers=1)
        self.customer.check()

    def kill_worker(self, place):
        with self._erasure_caught_at(place) as (location, runner):
            self._kill(runner)
        self._erases(location)
        assert ("worker_lost" in self.customer.interruptions(location)) == (place != "after_commit")

    def kill_worker_preparing(self, place):
        with self.stack.trap(place) as trap:
            location = self.customer.register()
            self._kill(trap.caught())
        assert self.customer.ended(location)["status"] == "ready"
        self._erases(self.customer.send())

    def pause_worker(self, place):
        """It wakes while its successor works, or after that has published."""
        with self._erasure_caught_at(place) as (location, runner):
            runner.suspend()
            if place == "before_commit":  # Its locks keep the job its own.
                time.sleep(LEASE_SECONDS + 1)
            else:
                self._until_taken_over(location, runner)
                if self.random.random() < 0.5:
                    self._erases(location)
            runner.resume()
        self._erases(location)

    def stop_worker(self, place):
        with self._erasure_caught_at(place) as (location, runner):
            children = descendants(command := self.stack.command_of(runner))
            if self.random.random() < 0.5:  # as systemd does it
                for child in children:
                    child.terminate()
            command.terminate()
            eventually(lambda: self._is_handed_back(command, location))
        assert command.wait(60) == 0
        eventually(lambda: all_ended(children))
        self.stack.mend(workers=1)
        self._erases(location)
        assert self.customer.interruptions(location) == ["worker_stopped"]

    def kill_api(self, place):
        """After a commit that it has not answered, or at any moment of a burst. The caller sends again."""
        self.customer.needs(1)
        letters = [self.customer.letter(dry_run=index != 3) for index in range(8)]
        with ThreadPoolExecutor(4) as pool, self.stack.trap(place) as trap:
            answers = [pool.submit(letter) for letter in letters]
            trap.caught() if place == "accepted" else time.sleep(self.random.uniform(0, 0.05))
            self.stack.api.kill()
            self.stack.api.wait()
        self.stack.mend()
        for letter, first in zip(letters, answers, strict=True):
            assert first.result() in (None, location := eventually(letter))
            assert self.customer.ended(location)["status"] == "completed"

    def restart_redis(self, place):
        with self._erasure_caught_at(place) as (location, _):
            # A worker that is held inside its commit has the model's lock, which a new request waits for.
            before = [] if place == "before_commit" else [self.customer.send(dry_run=True)]
            self.stack.redis.stop()
        meanwhile = self.customer.send(dry_run=True)
        assert self.stack.http.get("/readyz").json()["broker"] == "unreachable"
        eventually(lambda: "wake-up not sent" in self.stack.deployment.log.read_text())
        time.sleep(self.random.uniform(0, 2))
        self.stack.redis.start()
        self._erases(location)
        assert {self.customer.ended(one)["outcome"] for one in (*before, meanwhile)} == {"measured"}

    def restart_postgres(self, place):
        with self._erasure_caught_at(place) as (location, _):
            self.stack.postgres.stop()
            assert (letter := self.customer.letter(dry_run=True))() is None
        time.sleep(self.random.uniform(0, 2))
        self.stack.postgres.start()
        assert self.customer.ended(eventually(letter))["outcome"] == "measured"
        self._erases(location)

    def duplicate_wake_ups(self, place):
        url = self.stack.redis.url
        with Celery(set_as_current=False) as sender:
            sender.conf.update(celery_config(url))

            def wake_many():
                for _ in range(30):
                    sender.send_task(WAKE_TASK, queue=QUEUE)

            with self._erasure_caught_at(place) as (location, _):
                wake_many()
            other = self.customer.send(dry_run=True)
            wake_many()
        self._erases(location)
        assert self.customer.ended(other)["outcome"] == "measured"
        for one in (location, other):
            assert [event["type"] for event in self.customer.events(one)].count("started") == 1
        with redis.Redis.from_url(url) as client:
            eventually(lambda: not client.llen(QUEUE))

    def fill_disk(self, place):
        """No process of forgetd can write past a file's first kilobyte: not weights, logs or SQLite."""
        with self._erasure_caught_at(place) as (location, _):
            letter, everyone = self.customer.letter(dry_run=True), self.stack.processes()
            _limit_files(everyone, 1024)
        letter()
        time.sleep(self.random.uniform(2, 4))
        if place in PHASES[:3]:
            assert self.stack.http.get(location).json().get("status") != "completed"
        _limit_files(self.stack.processes(), resource.RLIM_INFINITY)
        self.stack.mend()
        self._erases(location)
        assert self.customer.ended(eventually(letter))["outcome"] == "measured"

    def corrupt_store(self):
        self.customer.needs(1)
        (first, *_) = self.stack.http.get("/v1/jobs", params={"model": self.customer.model}).json()["items"][
            ::-1
        ]
        pieces = sorted(self.stack.data.glob(f"models/{first['id']}-*/*"))
        matrices = [path for path in pieces if path.is_file() and path.stat().st_size == 64 * 192 * 4]
        with self._damaged(self.random.choice(matrices)):  # of attention, so every version shares it
            failed = self.customer.ended(location := self.customer.send())
            assert failed["error"]["code"] == "model_corrupted"
        self._retry(location)

    def corrupt_copies(self):
        """The workers' own copies of the head, from which the loaded weights are mapped."""
        self.customer.needs(1)
        assert self.customer.ended(self.customer.send(dry_run=True))["outcome"] == "measured"
        copies = list(self.stack.data.glob("scratch/*/kept/model.safetensors"))
        assert copies
        for path in copies:
            with suppress(FileNotFoundError), path.open("r+b") as file:
                file.seek(path.stat().st_size // 2)
                file.write(bytes(path.stat().st_size // 2))
        self._erases(self.customer.send())

    def nan_loss(self):
        self.customer.needs(1)
        with self.stack.trap("unlearning", poison=True):
            failed = self.customer.ended(location := self.customer.send())
        assert failed["error"]["code"] == "numerical_failure"
        self.customer.check()
        self._retry(location)

    def deadly_job(self):
        """It shares a job with a harmless request, which must not go down with it."""
        self.customer.needs(2)
        with self.stack.trap("measuring") as trap:
            self.customer.send(dry_run=True)
            trap.caught()
            deadly, harmless = self.customer.send(), self.customer.send()
            assert len({self.stack.http.get(one).json()["job_id"] for one in (deadly, harmless)}) == 1
            with self.stack.deadly(deadly):
                trap.release()
                assert self.customer.ended(deadly)["error"]["code"] == "attempts_exhausted"
        assert self.customer.interruptions(deadly) == ["worker_lost"] * (1 + MAX_ATTEMPTS)
        self._erases(harmless)

    def cancel(self, place):
        with ThreadPoolExecutor() as pool:
            with self._erasure_caught_at(place) as (location, _):
                lead = self.random.uniform(-0.02, 0.04)
                answer = pool.submit(
                    lambda: time.sleep(max(-lead, 0)) or self.stack.http.post(f"{location}/cancel")
                )
                time.sleep(max(lead, 0))
            status = answer.result().status_code
        assert (status, self.customer.ended(location)["status"]) in ((200, "cancelled"), (409, "completed"))
        self.customer.ended(self.customer.send(dry_run=True))

    def four_workers(self):
        self.customer.needs(3)
        self.stack.mend(workers=4)
        eventually(lambda: len(self.stack.runners()) == 4)
        locations = [self.customer.send(dry_run=index % 2 == 1) for index in range(6)]  # Six jobs.
        ended = [self.customer.ended(one) for one in locations]
        assert [one["outcome"] for one in ended] == ["unlearned", "measured"] * 3, ended
        jobs = [self.stack.http.get(f"/v1/jobs/{one['job_id']}").json() for one in ended]
        assert all(one["finished_at"] <= following["started_at"] for one, following in pairwise(jobs))
        for extra in self.stack.workers[-2:]:
            extra.terminate()
            assert extra.wait(60) == 0

    @contextmanager
    def _erasure_caught_at(self, place):
        self.customer.needs(1)
        with self.stack.trap(place) as trap:
            yield self.customer.send(), trap.caught()

    def _erases(self, location):
        request = self.customer.ended(location)
        assert request["outcome"] == "unlearned", request["error"]

    def _retry(self, location):
        self.stack.http.post(f"{location}/retry").raise_for_status()
        self._erases(location)

    def _kill(self, runner):
        """The process that runs the job, as when memory runs out; its parent; or the whole machine."""
        command = self.stack.command_of(runner)
        kill = self.random.choice([runner.kill, runner.kill, command.kill, lambda: kill_tree(command)])
        kill()
        if kill == command.kill:  # Its child can be gone before it is, and it would not be replaced.
            command.wait()
        eventually(lambda: all_ended([runner]))
        self.stack.mend()

    def _until_taken_over(self, location, runner):
        """A worker that freezes in the middle of renewing its lease holds a lock, so it is nudged on."""
        for _ in range(5):
            with suppress(AssertionError):
                return eventually(lambda: self.customer.interruptions(location), 3 * LEASE_SECONDS)
            runner.resume()
            time.sleep(0.1)
            runner.suspend()
        raise AssertionError("no other worker took the job")

    def _is_handed_back(self, command, location):
        return (
            command.poll() is not None if command is self.stack.api else self.customer.interruptions(location)
        )

    @contextmanager
    def _damaged(self, path):
        whole = path.read_bytes()
        spoilt = bytearray(whole)
        spoilt[self.random.randrange(len(whole))] ^= 1 << self.random.randrange(8)
        path.write_bytes(spoilt)
        yield
        path.write_bytes(whole)


def _limit_files(processes, size):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.rlimit(resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))


def catalogue(mode):
    """Every fault that can strike in a mode, with every place at which it can."""
    places = {
        "kill_worker": EVERYWHERE,
        "kill_worker_preparing": PREPARING,
        "pause_worker": (*UNLOCKED, "before_commit"),
        "stop_worker": UNLOCKED,
        "kill_api": ("accepted", "anywhere"),
        "fill_disk": EVERYWHERE,
        "cancel": ("verifying", "publishing", *COMMIT),
    }
    if mode == "celery":
        places |= dict.fromkeys(("restart_redis", "duplicate_wake_ups"), ("measuring", *COMMIT))
        places["restart_postgres"] = EVERYWHERE
    anywhere = ("corrupt_store", "corrupt_copies", "nan_loss", "deadly_job", "four_workers")
    return [(name, place) for name, own in places.items() for place in own] + [
        (one, None) for one in anywhere
    ]


def faults_of(stack, source, seed):
    random = Random(seed)
    return Faults(stack, Customer(stack.http, source, random), random)


@contextmanager
def striking(folder, source, mode, seed):
    with Stack(folder, source.parent, mode) as stack:
        yield faults_of(stack, source, seed)
