"""`forgetd keys`."""

from typing import Annotated

import typer
from typer import Argument, Option

from forgetd.cli.output import AsJson, show, show_table
from forgetd.client import Client

cli = typer.Typer(no_args_is_help=True, help="Create, list and revoke API keys.")


@cli.command()
def create(
    name: str,
    scopes: Annotated[
        list[str], Option("--scope", help="submit, read, review, infer or admin; repeat it, or use commas.")
    ],
    as_json: AsJson = False,
) -> None:
    """Create a key and print it, this once."""
    with Client() as client:
        made = client.create_key(name, [scope.strip() for given in scopes for scope in given.split(",")])
    show(made, as_json, made.key)


@cli.command("list")
def list_keys(as_json: AsJson = False) -> None:
    """List the keys, without their secrets."""
    with Client() as client:
        keys = list(client.keys())
    rows = [(one.id, one.name, ", ".join(one.scopes), one.created_at, one.revoked_at) for one in keys]
    show_table(keys, as_json, ("Key", "Name", "Scopes", "Created (UTC)", "Revoked"), rows)


@cli.command()
def revoke(key: Annotated[str, Argument(help="Its id or name.")], as_json: AsJson = False) -> None:
    """Stop a key from working."""
    with Client() as client:
        revoked = client.revoke_key(key)
    show(revoked, as_json, f"Revoked {revoked.name}")
