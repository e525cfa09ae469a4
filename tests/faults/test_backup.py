"""The manual's commands for backing up and restoring, run as they stand."""

import os
import re
import shutil
import subprocess
from pathlib import Path
from random import Random

import pytest

from tests.faults.customer import Customer
from tests.support.deployment import kill_tree
from tests.support.servers import ROOT, program

MANUAL = (ROOT / "docs/operations.md").read_text()
WORDS = {"celery": "with Postgres", "embedded": "in embedded mode"}


def follow_the_manual(step, mode, environment):
    (commands,) = re.findall(rf"```sh\n(# {step}, {WORDS[mode]}.*?)```", MANUAL, re.DOTALL)
    path = os.pathsep.join([str(Path(program("pg_dump")).parent), os.environ["PATH"]])
    subprocess.run(["sh", "-ec", commands], env=environment | {"PATH": path}, check=True)


@pytest.mark.thorough("celery")
def test_a_backup_of_a_working_service_restores_every_request(stack, tmp_path, crowded, mode):
    customer, http = Customer(stack.http, crowded(), Random(0), "restored"), stack.http
    environment = stack.deployment.environment
    (backup := tmp_path / "backup").mkdir()
    environment["BACKUP"] = str(backup)
    stack.mend(workers=1)
    customer.needs(4)
    customer.ended(done := customer.send())
    envelope = http.get(f"{done}/report", params={"format": "dsse"}).content
    with stack.trap("written") as trap:
        running, _, waiting = customer.send(), trap.caught(), customer.send()
        follow_the_manual("Back up", mode, environment)
    later = customer.letter()
    customer.ended(lost := later())

    for process in (stack.api, *stack.workers):
        kill_tree(process)
    master_key = (stack.data / "master.key").read_text()
    shutil.rmtree(stack.data)
    stack.data.mkdir()
    (stack.data / "master.key").write_text(master_key)
    if stack.postgres:
        environment["FORGETD_DATABASE_URL"] = stack.postgres.new_database()
    follow_the_manual("Restore", mode, environment)
    stack.mend(workers=1)

    assert http.get(lost).status_code == 404
    del customer.accepted[customer.model][lost]
    assert {customer.ended(one)["outcome"] for one in (done, running, waiting, later())} == {"unlearned"}
    customer.check()
    assert http.get(f"{done}/report", params={"format": "dsse"}).content == envelope
    assert http.post(
        "/v1/reports/verify", content=http.get(f"{waiting}/report?format=dsse").content
    ).is_success
