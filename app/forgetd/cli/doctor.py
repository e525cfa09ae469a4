"""`forgetd doctor`: what works, what does not, and what to do about it. It changes nothing."""

import os
import shutil
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from typing import Literal

import typer

from forgetd.cli.launch import worker_command
from forgetd.cli.shared import AsJson, Exit, show
from forgetd.client import ApiError, Client
from forgetd.errors import ForgetdError
from forgetd.settings import Settings, load_settings

cli = typer.Typer()
_LITTLE_ROOM = 5 * 10**9


@dataclass(frozen=True)
class Finding:
    name: str
    status: Literal["ok", "warning", "failed"]
    detail: str


@cli.command()
def doctor(as_json: AsJson = False) -> None:
    """Check this machine's setup and the service. Exits 1 if something is broken."""
    try:
        settings = load_settings()
    except ForgetdError as error:
        findings = [Finding("settings", "failed", error.detail)]
    else:
        findings = [Finding("settings", "ok", "valid"), *_this_machine(settings), *_the_service()]
    is_well = all(finding.status != "failed" for finding in findings)
    lines = [f"{finding.status:<8} {finding.name:<12} {finding.detail}" for finding in findings]
    show({"ok": is_well, "checks": findings}, as_json, *lines)
    raise typer.Exit(0 if is_well else Exit.FAILED)


def _this_machine(settings: Settings) -> Iterator[Finding]:
    if os.environ.get("FORGETD_URL") and not (settings.data_dir.exists() or settings.database_url):
        return  # It is only a client.
    folder = next(path for path in (settings.data_dir, *settings.data_dir.parents) if path.exists())
    free = shutil.disk_usage(folder).free
    if folder.is_dir() and os.access(folder, os.W_OK):
        detail = f"{settings.data_dir}, {free / 1e9:,.0f} GB free"
        yield Finding("data folder", "ok" if free > _LITTLE_ROOM else "warning", detail)
    else:
        detail = f"{folder} is no folder that can be written to; set FORGETD_DATA_DIR"
        yield Finding("data folder", "failed", detail)
    for path in (settings.admin_key_path, settings.master_key_path):
        if path.is_file() and path.stat().st_mode & 0o077:
            yield Finding("key file", "warning", f"others can read {path}; run chmod 600 on it")
    try:
        worker_command("forgetd_worker")
        yield Finding("libraries", "ok", "this machine can run a worker")
    except ForgetdError as error:
        yield Finding("libraries", "warning", error.detail)
    yield from _connections(settings)


def _connections(settings: Settings) -> Iterator[Finding]:
    from forgetd.broker import Broker
    from forgetd.database.connection import Database, check_connection
    from forgetd.store.objects import Objects

    if settings.database_url:
        try:
            with closing(Database(settings)) as database:
                check_connection(database)
            yield Finding("database", "ok", "reachable from this machine")
        except ForgetdError as error:
            yield Finding("database", "failed", error.detail)
    if settings.broker_url:
        with closing(Broker(settings.broker_url.get_secret_value())) as broker:
            if broker.is_reachable():
                yield Finding("broker", "ok", "reachable")
            else:
                yield Finding("broker", "failed", "FORGETD_BROKER_URL does not answer")
    if settings.store_url and settings.store_url.startswith("s3://"):
        try:
            Objects(settings).folders()
            yield Finding("model store", "ok", "the bucket can be listed")
        except ForgetdError as error:
            yield Finding("model store", "failed", error.detail)


def _the_service() -> Iterator[Finding]:
    try:
        with Client(timeout=10, retries=0) as client:
            yield from _processes(client)
            key = client.whoami()
            yield Finding("API key", "ok", f"{key.key_name}: {', '.join(key.scopes)}")
            if {"read", "admin"} & set(key.scopes):
                yield from _work(client)
    except ApiError as error:
        if error.status == 401:
            yield Finding("API key", "failed", "missing or not valid; set FORGETD_API_KEY")
        else:
            detail = "it cannot reach its database" if error.status == 503 else error.detail
            yield Finding("API", "failed", detail)
    except ForgetdError as error:
        yield Finding("API", "failed", error.detail)


def _processes(client: Client) -> Iterator[Finding]:
    from forgetd.workflows.health import Readiness

    ready = client.connection.call(Readiness, "GET", "/readyz")
    yield Finding("API", "ok", client.connection.http.base_url.netloc.decode())
    if ready.broker == "unreachable":
        yield Finding("API's broker", "failed", "Redis does not answer, so requests wait")
    if ready.workers:
        yield Finding("workers", "ok", f"{ready.workers} alive")
    else:
        yield Finding("workers", "failed", "none is alive, so requests wait; start `forgetd worker`")
    if ready.inference:
        yield Finding("inference", "ok", f"{ready.inference} alive")
    else:
        yield Finding("inference", "warning", "none is alive; completions need `forgetd inference`")


def _work(client: Client) -> Iterator[Finding]:
    for model in client.models():
        if model.error:
            yield Finding("model", "warning", f"{model.name}: {model.error.detail}")
    if next(client.requests(overdue=True), None):
        yield Finding("deadlines", "warning", "requests are overdue; see `forgetd status --overdue`")
    else:
        yield Finding("deadlines", "ok", "nothing is overdue")
