"""The commands. Each imports what it needs when it runs, so that `--help` is quick."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from forgetd import __version__
from forgetd.errors import ForgetdError, SetupError
from forgetd.logs import configure_logging
from forgetd.settings import load_settings

cli = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"forgetd {__version__}")
        raise typer.Exit


@cli.callback()
def options(
    _version: Annotated[bool, typer.Option("--version", callback=_show_version, is_eager=True)] = False,
) -> None:
    """Remove sensitive spans from a language model's weights. Settings are FORGETD_* variables."""
    configure_logging()


@cli.command()
def serve(host: str = "127.0.0.1", port: Annotated[int, typer.Option(min=0, max=65535)] = 8000) -> None:
    """Run the API, and one worker unless FORGETD_BROKER_URL is set."""
    from forgetd.cli.serve import run_server

    run_server(load_settings(), host, port)


@cli.command()
def worker(
    check: Annotated[bool, typer.Option("--check", help="Exit 0 if a worker on this host is alive.")] = False,
    per_gpu: Annotated[bool, typer.Option("--per-gpu", help="Run one worker for each GPU.")] = False,
) -> None:
    """Run a worker: a Celery worker if FORGETD_BROKER_URL is set, else one that polls the database."""
    from forgetd.cli.worker import one_is_alive_here, run_worker

    if check:
        raise typer.Exit(0 if one_is_alive_here(load_settings()) else 1)
    run_worker(load_settings(), per_gpu=per_gpu)


@cli.command()
def migrate() -> None:
    """Create or upgrade the database's tables."""
    from forgetd.service import open_service

    with open_service(load_settings()):
        print("The database is up to date.")


@cli.command()
def demo(out: Annotated[Path, typer.Option(help="Where to save the report.")] = Path("forgetd-demo")) -> None:
    """Teach a small model some invented people, then have it forget one phone number."""
    from forgetd.cli.launch import become

    become("forgetd_worker.demo", str(out))


def main() -> None:
    try:
        cli()
    except ForgetdError as error:
        print(f"forgetd: {error.detail}", file=sys.stderr)
        sys.exit(2 if isinstance(error, SetupError) else 1)
