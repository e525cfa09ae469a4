"""Waiting for requests, showing how they stand, and exiting accordingly."""

import sys
import time
from typing import Annotated

import typer
from typer import Option

from forgetd.cli.shared import Exit, progress_bar, show, show_table, warn
from forgetd.client import Client
from forgetd.requests.group_schemas import GroupView
from forgetd.requests.schemas import ImportedRows, RequestView

Wait = Annotated[bool, Option("--wait", help="Until it ends or needs a person.")]
Timeout = Annotated[float | None, Option(min=0, help="Stop waiting after this many seconds.")]
_EXITS = dict.fromkeys(("failed", "cancelled", "rejected"), Exit.FAILED)
_EXITS["awaiting_review"] = Exit.NEEDS_REVIEW


def waited(client: Client, request: RequestView, timeout: float | None) -> RequestView:
    if not sys.stderr.isatty():  # Long polls spend far less of the key's rate limit.
        return client.wait(request, timeout)
    with progress_bar() as update:
        return client.wait(
            request, timeout, on_progress=lambda now: update(now.phase or now.status, now.progress)
        )


def conclude(client: Client, request: RequestView, wait: bool, timeout: float | None, as_json: bool) -> None:
    if wait or timeout is not None:
        request = waited(client, request, timeout)
    show_request(request, as_json)
    raise typer.Exit(_EXITS.get(request.status, 0))


def conclude_group(
    client: Client, group: GroupView, wait: bool, timeout: float | None, as_json: bool
) -> None:
    if wait or timeout is not None:
        group = client.wait_for_group(group, timeout)
    show(group, as_json, f"{group.id}: {group.status}" + f" ({group.outcome})" * bool(group.outcome))
    if not as_json:
        show_requests(group.requests, as_json)
    raise typer.Exit(_EXITS.get(group.status, 0))


def conclude_rows(
    client: Client, rows: ImportedRows, wait: bool, timeout: float | None, as_json: bool
) -> None:
    warn(*rows.warnings, *(row.detail for row in rows.refused))
    if wait or timeout is not None:
        print(*(f"Accepted as {own.id}." for own in rows.items), sep="\n", file=sys.stderr)
        end = None if timeout is None else time.monotonic() + timeout
        rows.items = [client.wait(own, end and max(end - time.monotonic(), 0)) for own in rows.items]
    if as_json:
        show(rows, as_json)
    else:
        show_requests(rows.items, as_json)
    codes = [_EXITS[own.status] for own in rows.items if own.status in _EXITS]
    raise typer.Exit(Exit.REFUSED if rows.refused else min(codes, default=0))


def show_requests(requests: list[RequestView], as_json: bool) -> None:
    rows = [
        (
            row.id,
            row.external_id,
            row.model,
            "access: " * (row.kind == "access") + (row.outcome or row.status),
            _due(row),
        )
        for row in requests
    ]
    show_table(requests, as_json, ("Request", "Reference", "Model", "State", "Due"), rows)


def show_request(request: RequestView, as_json: bool) -> None:
    state = f"{request.phase}, {request.progress:.0%}" if request.phase else request.outcome
    version = "" if request.model_version is None else f", version {request.model_version}"
    count = f"{request.sample_count:,} sample" + "s" * (request.sample_count != 1)
    what = "access" if request.kind == "access" else "by name, " * (request.scope == "person") + count
    lines = [f"{request.id}: {request.status}" + (f" ({state})" if state else "")]
    lines.append(f"  model {request.model}{version}; {what}; due {_due(request)}")
    if request.skipped_samples:
        lines.append(f"  {request.skipped_samples} of {request.sample_count} samples were skipped")
    if request.awaited:
        lines.append("  the model's current version is not served until this has completed")
    if request.samples_deleted_at:
        lines.append(f"  its samples were deleted on {request.samples_deleted_at:%Y-%m-%d}")
    show(request, as_json, *lines, request.error and f"  {request.error.code}: {request.error.detail}")


def _due(request: RequestView) -> str:
    return f"{request.due_on}" + " OVERDUE" * request.overdue + " (extended late)" * request.extended_late
