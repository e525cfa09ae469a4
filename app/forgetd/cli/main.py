"""The commands that run the service. Each imports what it needs when it runs, to keep the others quick."""

import sys
from io import TextIOWrapper
from pathlib import Path
from typing import Annotated, NoReturn

import typer
from typer import Option

from forgetd import __version__
from forgetd.cli import corpus, doctor, keys, models, people, proof, requests
from forgetd.cli.shared import Exit, plain, show
from forgetd.client import ApiError, UnreachableError, WaitTimeoutError
from forgetd.errors import ForgetdError, VerificationError
from forgetd.logs import configure_logging
from forgetd.settings import load_settings

cli = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
for commands in (requests, people, corpus, proof, doctor):
    cli.add_typer(commands.cli)
cli.add_typer(models.cli, name="models")
cli.add_typer(keys.cli, name="keys")


def _show_version(asked: bool) -> None:
    if asked:
        print(f"forgetd {__version__}")
        raise typer.Exit


@cli.callback()
def options(
    _version: Annotated[bool, Option("--version", callback=_show_version, is_eager=True)] = False,
) -> None:
    """Remove sensitive spans from a language model's weights. Settings are FORGETD_* variables."""
    configure_logging()


@cli.command()
def serve(
    host: str = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535)] = 8000,
    inference: Annotated[bool, Option(help="Turn it off if you serve the model elsewhere.")] = True,
) -> None:
    """Run the API and the console. Unless FORGETD_BROKER_URL is set, also a worker and inference."""
    from forgetd.cli.serve import run_server

    run_server(load_settings(), host, port, with_inference=inference)


@cli.command()
def worker(
    check: Annotated[bool, Option("--check", help="Exit 0 if a worker on this host is alive.")] = False,
    per_gpu: Annotated[bool, Option("--per-gpu", help="Run one worker for each GPU.")] = False,
) -> None:
    """Run a worker: a Celery worker if FORGETD_BROKER_URL is set, else one that polls the database."""
    from forgetd.cli.worker import one_is_alive_here, run_worker

    if check:
        raise typer.Exit(0 if one_is_alive_here(load_settings()) else 1)
    run_worker(load_settings(), per_gpu=per_gpu)


@cli.command()
def inference(
    host: str = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535, help="By default, any that is free.")] = 0,
    advertise: Annotated[str, Option(help="The URL at which the API reaches it, if not its own.")] = "",
) -> None:
    """Run a process that answers the API's completion calls."""
    from forgetd.cli.launch import become

    become("forgetd_worker.inference", f"--host={host}", f"--port={port}", f"--advertise={advertise}")


@cli.command()
def migrate() -> None:
    """Create or upgrade the database's tables."""
    from forgetd.workflows.startup import open_service

    with open_service(load_settings()):
        print("The database is up to date.")


@cli.command("rotate-master-key")
def rotate() -> None:
    """Put all stored text under FORGETD_NEW_MASTER_KEY, or a new master.key. The service may run.

    The old master.key is replaced. Keep a copy for as long as you keep earlier backups.
    """
    from forgetd.vault.master import rotate_master_key
    from forgetd.workflows.startup import open_service

    with open_service(settings := load_settings()) as service:
        rotated = rotate_master_key(service.database, settings)
    print(f"{rotated.keys:,} data keys were put under the new master key.")
    if rotated.damaged:
        print(f"{rotated.damaged:,} were already damaged, and are as they were.")
    if settings.master_key:
        print("Now make it FORGETD_MASTER_KEY everywhere, and unset FORGETD_NEW_MASTER_KEY.")
    else:
        print(f"It is in {settings.master_key_path}.")
    print("Back it up beside the old key: earlier backups open only with that one.")


@cli.command()
def demo(
    out: Annotated[Path, Option(help="Where to save the report.")] = Path("forgetd-demo"),
    model_only: Annotated[bool, Option("--model-only", help="Only save the taught model there.")] = False,
) -> None:
    """Teach a small model some invented people, then have it forget one phone number."""
    from forgetd.cli.launch import become

    become("forgetd_worker.demo", str(out), "model" if model_only else "all")


def main() -> None:
    if isinstance(sys.stdout, TextIOWrapper):  # A locale that lacks a letter must not hide the outcome.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        cli()
    except OSError as error:
        cause = f"{error.filename}: {error.strerror}" if error.filename else str(error.strerror)
        _exit(ForgetdError("file_error", cause))
    except ForgetdError as error:
        _exit(error)


def _exit(error: ForgetdError) -> NoReturn:
    print(f"forgetd: {plain(error.detail)}", file=sys.stderr)
    if "--json" in sys.argv and error.code != "confirmation_required":  # That one has printed its plan.
        show({"error": {"code": error.code, "detail": error.detail}}, as_json=True)
    is_away = isinstance(error, ApiError) and (error.status >= 500 or error.status == 429)
    if is_away or isinstance(error, UnreachableError):
        sys.exit(Exit.UNREACHABLE)
    if isinstance(error, WaitTimeoutError):
        sys.exit(Exit.TIMED_OUT)
    sys.exit(Exit.FAILED if isinstance(error, VerificationError) else Exit.REFUSED)
