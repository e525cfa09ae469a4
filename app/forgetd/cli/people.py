"""The commands about access requests."""

import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from forgetd.cli.outcomes import Timeout, Wait, conclude, waited
from forgetd.cli.requests import RequestId
from forgetd.cli.shared import AsJson, connect, moment_of, only_model, show, show_table, warn
from forgetd.client import Client
from forgetd.errors import InvalidInputError
from forgetd.reports.letter import Language
from forgetd.requests.schemas import Regulation

cli = typer.Typer()


@cli.command()
def access(
    name: Annotated[str, Argument(help="The person's.")],
    model: Annotated[list[str] | None, Option(help="Needed if there are several.")] = None,
    subject: Annotated[
        list[str] | None, Option(help="Another name or a number of theirs; repeat it.")
    ] = None,
    external_id: Annotated[str | None, Option(help="Your reference.")] = None,
    regulation: Regulation | None = None,
    received_at: Annotated[str | None, Option(help="A date or an RFC 3339 time.")] = None,
    idempotency_key: Annotated[str | None, Option(help="Makes running this again safe.")] = None,
    wait: Annotated[bool, Option(help="Wait, and show the findings.")] = True,
    timeout: Timeout = None,
    as_json: AsJson = False,
) -> None:
    """Find what a model holds on a person. It changes nothing."""
    with connect() as client:
        request = client.access(
            only_model(model) or _the_model(client),
            [name, *(subject or ())],
            external_id=external_id,
            regulation=regulation,
            received_at=moment_of(received_at) if received_at else None,
            idempotency_key=idempotency_key,
        )
        if wait:
            print(f"Accepted as {request.id}.", file=sys.stderr)
            request = waited(client, request, timeout)
        if not (wait and request.outcome):
            return conclude(client, request, False, None, as_json)
        return _show_findings(client, request.id, as_json)


@cli.command()
def findings(
    request_id: RequestId,
    out: Annotated[Path | None, Option("--out", "-o", help="Save a signed PDF for the person.")] = None,
    language: Language = "en",
    controller: Annotated[str | None, Option(help="Your organisation, if the service has none set.")] = None,
    as_json: AsJson = False,
) -> None:
    """Show what an access request found."""
    with connect() as client:
        if out is None:
            return _show_findings(client, request_id, as_json)
        out.write_bytes(client.findings_letter(request_id, language, controller=controller))
    return show({"file": out}, as_json, f"Saved {out}")


@cli.command()
def erase(
    request_id: RequestId,
    review: Annotated[bool, Option("--review", help="Hold it until a person confirms the findings.")] = False,
    wait: Wait = False,
    timeout: Timeout = None,
    as_json: AsJson = False,
) -> None:
    """Turn an access request into a forget request."""
    with connect() as client:
        conclude(client, client.erase_findings(request_id, review=review), wait, timeout, as_json)


def _the_model(client: Client) -> str:
    if len(names := [model.name for model in client.models()]) != 1:
        raise InvalidInputError("invalid_input", "Say which model, with --model")
    return names[0]


def _show_findings(client: Client, request_id: str, as_json: bool) -> None:
    found = client.findings(request_id)
    if as_json:
        return show({"id": request_id} | found.model_dump(), as_json)
    rows = [(own.attribute, own.value, "yes" if own.memorized else "no, a guess") for own in found.items]
    show_table(found.items, as_json, ("Attribute", "Value", "Memorised"), rows)
    return warn(*[f"Left out, as they may be other people's: {found.withheld}."] * bool(found.withheld))
