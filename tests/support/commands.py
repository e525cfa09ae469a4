"""The `forgetd` command in this process, where starting Python would be most of a test's time."""

import io
import os
import subprocess
import threading
from contextlib import chdir, redirect_stderr, redirect_stdout
from unittest.mock import patch

import pytest

from forgetd.cli.main import main


class _OwnOutput(io.StringIO):
    """Or an API on another thread would log into the command's output."""

    def write(self, text):
        return super().write(text) if threading.current_thread() is threading.main_thread() else len(text)


def run_here(*arguments, env, cwd):
    """It returns what `subprocess.run` would, but an error that the command does not handle is raised."""
    command, out, err = ["forgetd", *map(str, arguments)], _OwnOutput(), _OwnOutput()
    with (
        patch.dict(os.environ, env, clear=True),
        patch.multiple("sys", argv=command, stdin=io.StringIO()),
        patch("forgetd.cli.main.configure_logging"),  # It would take over pytest's hooks for good.
        patch("sys.excepthook"),  # So would typer.
        chdir(cwd),
        redirect_stdout(out),
        redirect_stderr(err),
        pytest.raises(SystemExit) as ended,
    ):
        main()
    return subprocess.CompletedProcess(command, ended.value.code or 0, out.getvalue(), err.getvalue())
