"""What is said on a machine that has the app alone."""

import shlex
import sys
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from forgetd.cli import launch
from forgetd.errors import SetupError


def test_a_missing_extra_comes_with_a_command_that_installs_only_its_packages(monkeypatch):
    monkeypatch.setattr(launch, "find_spec", lambda _: None)
    with pytest.raises(SetupError) as caught:
        launch.worker_command("forgetd_worker")
    command = shlex.split(caught.value.detail.partition("run: ")[2])
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    assert command[:4] == [sys.executable, "-m", "pip", "install"]
    named = {Requirement(package).name for package in command[4:]}
    extra = {Requirement(package).name for package in project["optional-dependencies"]["worker"]}
    assert {"torch", "transformers", "faker"} <= named <= extra
