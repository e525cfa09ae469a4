"""`forgetd models audit`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from forgetd.audits import pages
from forgetd.cli.shared import AsJson, Exit, connect, progress_bar, show

cli = typer.Typer()


@cli.command()
def audit(
    name: str,
    version: Annotated[int | None, Option(help="By default the current one.")] = None,
    secrets: Annotated[int, Option(min=1, help="The most that are attacked.")] = 32,
    out: Annotated[Path | None, Option("--out", "-o", help="The signed PDF. By default ID.pdf.")] = None,
    as_json: AsJson = False,
) -> None:
    """Attack a version for the erased secrets. Exits 0 only if every attack ran, and found nothing."""
    with connect() as client:
        with progress_bar() as bar:
            done = client.audit(
                name, version=version, secrets=secrets, on_progress=lambda now: bar("attacking", now.progress)
            )
        if not (result := done.result):
            show(done, as_json, done.error.detail if done.error else done.status)
            raise typer.Exit(Exit.FAILED)
        (out := out or Path(Path(f"{done.id}.pdf").name)).write_bytes(client.audit_report(name, done.id))
    verdict = pages.verdict(result)
    rows = ("  {}: {} erased, {} strangers: {}".format(*pages.row(attack)) for attack in result.attacks)
    show(done, as_json, verdict.headline, verdict.text, *rows, f"Saved {out}")
    raise typer.Exit(0 if result.outcome == "nothing_found" else Exit.FAILED)
