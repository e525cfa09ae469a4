"""The commands about forget requests."""

import sys
from itertools import islice
from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option

from forgetd.cli.file_options import Column, Encoding, FileFormat, Sheet, SplitAt
from forgetd.cli.outcomes import (
    Timeout,
    Wait,
    conclude,
    conclude_group,
    conclude_rows,
    show_request,
    show_requests,
)
from forgetd.cli.shared import (
    AsJson,
    Yes,
    confirm,
    connect,
    moment_of,
    show,
    show_table,
    warn,
)
from forgetd.client import Reading
from forgetd.client.calls import Options, body_of, is_a_group
from forgetd.errors import InvalidInputError
from forgetd.files.columns import Unused
from forgetd.reports import first_page
from forgetd.reports.blocks import Bullets, Facts, Format, Paragraph, file_name
from forgetd.reports.letter import Language
from forgetd.requests.schemas import Annotation, Method, Regulation, RequestView, Scope

cli = typer.Typer()
RequestId = Annotated[str, Argument(metavar="ID")]
Reviewer = Annotated[str | None, Option(help="Your name, for the report.")]
Reason = Annotated[str | None, Option(help="For the trail and the register; stored encrypted.")]
_FOR_GOOD = "Its erasure can then never be tested again, or applied after a rollback or to a successor."


@cli.command()
def forget(
    file: Annotated[
        Path | None, Argument(help="CSV, TSV, xlsx, JSON, JSON Lines or plain text. - is standard input.")
    ] = None,
    model: Annotated[list[str] | None, Option(help="Repeat it for several. A file may name one.")] = None,
    subject: Annotated[list[str] | None, Option(help="A name or number of the person; repeat it.")] = None,
    external_id: Annotated[str | None, Option(help="Your reference.")] = None,
    regulation: Regulation | None = None,
    received_at: Annotated[str | None, Option(help="A date or an RFC 3339 time.")] = None,
    annotation: Annotation | None = None,
    method: Method | None = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Measure, and change nothing.")] = False,
    review: Annotated[bool, Option("--review", help="Hold it until a person approves the spans.")] = False,
    allow_public: Annotated[bool, Option("--allow-public", help="Also forget common knowledge.")] = False,
    idempotency_key: Annotated[str | None, Option(help="Makes running this again safe.")] = None,
    form: FileFormat = None,
    column: Column = "text",
    sheet: Sheet = None,
    split: SplitAt = "lines",
    encoding: Encoding = None,
    wait: Wait = False,
    timeout: Timeout = None,
    as_json: AsJson = False,
    fact: Annotated[
        list[str] | None, Option(metavar="ATTRIBUTE=VALUE", help="Of the named --subject; repeat it.")
    ] = None,
    per: Annotated[Literal["file", "row"], Option(help="row: a request for each person's row.")] = "file",
    person: Annotated[list[str] | None, Option(metavar="NAME", help="Find and erase all about them.")] = None,
    scope: Annotated[Scope | None, Option(help="person: also search for each subject by name.")] = None,
    all_models: Annotated[bool, Option("--all-models", help="In place of --model.")] = False,
) -> None:
    """Send a person's name, facts about them or a file's texts as a forget request."""
    reading = Reading(format=form, column=column, sheet=sheet, split=split, encoding=encoding)
    names = [model] if isinstance(model, str) else list(dict.fromkeys(model or ()))
    if (all_models and names) or len(person or ()) > 1:
        detail = "Give --person once, with --subject for their other names, and --model or --all-models"
        raise InvalidInputError("invalid_input", detail)
    options = Options(
        facts=[_fact(given) for given in fact or ()],
        identifiers=[*(person or ()), *(subject or ())],
        scope=scope or ("person" if person else None),
        external_id=external_id,
        regulation=regulation,
        received_at=moment_of(received_at) if received_at else None,
        annotation=annotation,
        method=method,
        dry_run=dry_run,
        review=review,
        allow_public=allow_public,
    )
    content = sys.stdin.buffer.read() if str(file) == "-" else file
    if content is None and not (options["identifiers"] and (names or all_models)):
        raise InvalidInputError(
            "invalid_input", "Give a FILE, or --person or --fact with --subject, and --model"
        )
    name, is_for_several = next(iter(names), None), all_models or len(names) > 1
    with connect() as client:
        if per == "row":
            if content is None or name is None or is_for_several:
                raise InvalidInputError("invalid_input", "--per row needs a FILE and one --model")
            rows = client.import_rows(name, content, reading, idempotency_key=idempotency_key, **options)
            return conclude_rows(client, rows, wait, timeout, as_json)
        if is_for_several:
            body = body_of(content, reading, options, unused := Unused())
            group = client.submit_group(names or "all", body, idempotency_key)
            warn(*unused.warnings())
            if wait or timeout is not None:
                print(f"Accepted as {group.id}.", file=sys.stderr)
            return conclude_group(client, group, wait, timeout, as_json)
        request: RequestView
        if content is not None:
            request = client.import_file(name, content, reading, idempotency_key=idempotency_key, **options)
            warn(*request.warnings)
        else:
            request = client.forget(names[0], idempotency_key=idempotency_key, **options)
        if wait or timeout is not None:
            print(f"Accepted as {request.id}.", file=sys.stderr)
        return conclude(client, request, wait, timeout, as_json)


@cli.command()
def status(
    request_id: Annotated[str | None, Argument(metavar="[ID]", help="Without it, list requests.")] = None,
    model: str | None = None,
    overdue: Annotated[bool, Option("--overdue", help="List only those past their due date.")] = False,
    limit: Annotated[int, Option(min=1)] = 50,
    wait: Wait = False,
    timeout: Timeout = None,
    as_json: AsJson = False,
    search: Annotated[str | None, Option(help="A part of the reference or the id.")] = None,
) -> None:
    """Show a request or a group, or list the latest requests."""
    with connect() as client:
        if request_id is not None and is_a_group(request_id):
            return conclude_group(client, client.group(request_id), wait, timeout, as_json)
        if request_id is not None:
            return conclude(client, client.request(request_id), wait, timeout, as_json)
        listed = client.requests(
            model=model, overdue=overdue or None, search=search, order="due" if overdue else None, kind="all"
        )
        found = list(islice(listed, limit))
    return show_requests(found, as_json)


@cli.command()
def report(
    request_id: RequestId,
    form: Annotated[Format | None, Option("--format", help="By default, the ending of --out.")] = None,
    out: Annotated[
        Path | None, Option("--out", "-o", help="By default, a file named after the request.")
    ] = None,
    job_id: Annotated[str | None, Option(help="For a report from before a retry or a rollback.")] = None,
    as_json: AsJson = False,
) -> None:
    """Print a report's first page, or with --format or --out save the report."""
    with connect() as client:
        if form or out:
            form = form or _format_of(str(out))
            content = client.report_file(request_id, form, job_id=job_id)
            if str(out) == "-":
                sys.stdout.buffer.write(content)
                return
            (out := out or Path(Path(file_name(request_id, form)).name)).write_bytes(content)
            show({"file": out, "format": form}, as_json, f"Saved {out}")
            return
        found = client.report(request_id, job_id=job_id)
    lines = [first_page.verdict(found).headline, first_page.verdict(found).text]
    for section in first_page.sections(found):
        lines += ["", section.title]
        for block in section.blocks:
            lines += [f"  {block.text}"] if isinstance(block, Paragraph) else []
            lines += [f"  - {item}" for item in block.items] if isinstance(block, Bullets) else []
            lines += [f"  {name}: {value}" for name, value in block.rows] if isinstance(block, Facts) else []
    if found.warnings:
        lines += ["", "Warnings", *(f"  - {warning}" for warning in found.warnings)]
    show(found, as_json, *lines)


@cli.command()
def letter(
    request_id: RequestId,
    language: Language = "en",
    controller: Annotated[str | None, Option(help="Your organisation, if the service has none set.")] = None,
    out: Annotated[Path | None, Option("--out", "-o", help="A PDF to save it as.")] = None,
    as_json: AsJson = False,
) -> None:
    """Print the answer to the person, or save it."""
    with connect() as client:
        content = client.letter(request_id, language, "pdf" if out else "text", controller=controller)
    if out:
        out.write_bytes(content)
        show({"file": out}, as_json, f"Saved {out}")
    else:
        show({"text": content.decode()}, as_json, *content.decode().splitlines())


@cli.command()
def approve(
    request_id: RequestId, reviewer: Reviewer = None, wait: Wait = False, as_json: AsJson = False
) -> None:
    """Approve the spans of a request that awaits review."""
    with connect() as client:
        conclude(client, client.approve(request_id, reviewer=reviewer), wait, None, as_json)


@cli.command()
def reject(
    request_id: RequestId, reviewer: Reviewer = None, as_json: AsJson = False, reason: Reason = None
) -> None:
    """Reject a request that awaits review."""
    with connect() as client:
        show_request(client.reject(request_id, reviewer=reviewer, reason=reason), as_json)


@cli.command()
def cancel(request_id: RequestId, as_json: AsJson = False, reason: Reason = None) -> None:
    """End a request before it changes the model, or with --reason close a failed one."""
    with connect() as client:
        show_request(client.cancel(request_id, reason=reason), as_json)


@cli.command()
def retry(
    request_id: RequestId,
    wait: Wait = False,
    as_json: AsJson = False,
    review: Annotated[bool, Option("--review", help="Hold it, so that its spans can be mended.")] = False,
    subject: Annotated[list[str] | None, Option(help="A further name or number of the person.")] = None,
) -> None:
    """Queue a failed or cancelled request again."""
    with connect() as client:
        conclude(
            client, client.retry(request_id, review=review, identifiers=subject or ()), wait, None, as_json
        )


@cli.command()
def extend(request_id: RequestId, reason: Annotated[str, Option()], as_json: AsJson = False) -> None:
    """Move a request's due date by what its regulation allows."""
    with connect() as client:
        show_request(client.extend(request_id, reason), as_json)


@cli.command("delete-samples")
def delete_samples(request_id: RequestId, yes: Yes = False, as_json: AsJson = False) -> None:
    """Destroy a request's stored text, for good. Its record and reports stay."""
    with connect() as client:
        if not yes:
            request = client.request(request_id)
            what = f"This destroys the text of {request.id} ({request.status}, on {request.model})."
            show(request, as_json, what, _FOR_GOOD)
            confirm("Delete the samples?", as_json)
        show_request(client.delete_samples(request_id), as_json)


@cli.command()
def events(request_id: RequestId, as_json: AsJson = False) -> None:
    """Show what has happened to a request."""
    with connect() as client:
        trail = client.events(request_id)
    rows = [
        (event.at, event.type, event.actor, event.details.get("reason") or event.details.get("error_code"))
        for event in trail
    ]
    show_table(trail, as_json, ("Time (UTC)", "Event", "Key", "Reason"), rows)


@cli.command()
def export(
    out: Annotated[Path, Option("--out", "-o")] = Path("forget-requests.csv"),
    model: str | None = None,
    overdue: Annotated[bool, Option("--overdue")] = False,
    as_json: AsJson = False,
) -> None:
    """Save the register of requests as CSV."""
    with connect() as client:
        out.write_bytes(client.export(model=model, overdue=overdue or None, kind="all"))
    show({"file": out}, as_json, f"Saved {out}")


def _fact(given: str) -> dict[str, str]:
    attribute, equals, value = given.partition("=")
    if not equals:
        raise InvalidInputError("invalid_input", "--fact must look like ATTRIBUTE=VALUE")
    return {"attribute": attribute, "value": value}


def _format_of(name: str) -> Format:
    for form in ("pdf", "html", "dsse", "json"):  # .dsse.json also ends in .json
        if name.lower().endswith((f".{form}", file_name("", form))):
            return form
    detail = "Give --format, or end --out with .pdf, .html, .dsse.json or .json"
    raise InvalidInputError("invalid_input", detail)
