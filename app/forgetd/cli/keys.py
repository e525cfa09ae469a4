"""`forgetd keys`."""

from typing import Annotated

import typer
from typer import Argument, Option

from forgetd.cli.shared import AsJson, connect, show, show_table
from forgetd.keys.schemas import KeyView

cli = typer.Typer(no_args_is_help=True, help="Create, list and revoke API keys.")


@cli.command()
def create(
    name: str,
    scopes: Annotated[
        list[str], Option("--scope", help="submit, read, review, infer or admin; repeat it, or use commas.")
    ],
    models: Annotated[
        list[str] | None, Option("--model", help="Limit it to this model; repeat it, or use commas.")
    ] = None,
    rate_limit: Annotated[
        int | None, Option(min=0, help="Calls a minute; 0 is no limit. By default, the service's.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Create a key and print it, this once."""
    with connect() as client:
        only = _each(models) if models else None
        made = client.create_key(name, _each(scopes), models=only, rate_limit=rate_limit)
    show(made, as_json, made.key)


@cli.command("list")
def list_keys(as_json: AsJson = False) -> None:
    """List the keys, without their secrets."""
    with connect() as client:
        keys = list(client.keys())
    header = ("Key", "Name", "Scopes", "Models", "Calls a minute", "Created (UTC)", "Revoked")
    show_table(keys, as_json, header, map(_row, keys))


@cli.command()
def revoke(key: Annotated[str, Argument(help="Its id or name.")], as_json: AsJson = False) -> None:
    """Stop a key from working."""
    with connect() as client:
        revoked = client.revoke_key(key)
    show(revoked, as_json, f"Revoked {revoked.name}")


def _each(options: list[str]) -> list[str]:
    return [part.strip() for given in options for part in given.split(",")]


def _row(key: KeyView) -> tuple[object, ...]:
    scopes, models = ", ".join(key.scopes), ", ".join(key.models or ["all"])
    rate = "default" if key.rate_limit is None else key.rate_limit or "no limit"
    return key.id, key.name, scopes, models, rate, key.created_at, key.revoked_at
