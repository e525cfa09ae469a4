"""`forgetd models pull` and `export`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from forgetd.cli.shared import AsJson, Exit, connect, progress_bar, show
from forgetd.client.pulling import has_something
from forgetd.errors import InvalidInputError
from forgetd.exports import pages

Which = Annotated[int | None, Option(help="By default the served one. Another needs `admin`.")]
Delta = Annotated[
    bool,
    Option(
        "--delta",
        help="Fetch only what changed since the version in FOLDER, or in the latest NAME-vN beside it.",
    ),
]
Earlier = Annotated[
    Path | None,
    Option("--from", exists=True, file_okay=False, help="As --delta, since the version in this folder."),
]


def pull(
    name: str,
    folder: Annotated[Path | None, Argument(help="By default NAME-vN.")] = None,
    version: Which = None,
    as_json: AsJson = False,
    delta: Delta = False,
    earlier: Earlier = None,
) -> None:
    """Download a version as a folder that vLLM or transformers loads, and check its digest."""
    fetched = 0

    def note(done: int, total: int) -> None:
        nonlocal fetched
        bar("downloading", (fetched := done) / total)

    with connect() as client, progress_bar() as bar:
        number = client.served_version(name) if version is None else version
        folder = folder or Path(f"{name}-v{number}")
        earlier = earlier or (_earlier(name, folder) if delta else None)
        pulled = client.pull(name, folder, version=number, on_bytes=note, earlier=earlier)
    facts = {
        "model": name,
        "version": number,
        "digest": pulled.digest,
        "folder": folder,
        "fetched_bytes": fetched,
    }
    whole = sum(file.size for file in pulled.files)
    size = f"  fetched {fetched / 1e6:,.1f} of {whole / 1e6:,.1f} MB"
    if earlier:
        size += (
            f"; the rest came from {earlier}" if fetched < whole else f", since {earlier} holds none of it"
        )
    elif delta:
        size += ", since no earlier version is here"
    show(facts, as_json, f"Version {number} of {name} is in {folder}", f"  digest {pulled.digest}", size)


def export(
    name: str,
    folder: Annotated[Path | None, Argument(help="By default NAME-vN-adapter.")] = None,
    max_rank: Annotated[int, Option(help="The lowest rank that passes is taken, up to this.")] = 512,
    out: Annotated[Path | None, Option("--out", "-o", help="The signed PDF. By default ID.pdf.")] = None,
    as_json: AsJson = False,
) -> None:
    """Make the current version a LoRA adapter that vLLM or PEFT loads, test that, and download it."""
    if folder and has_something(folder):
        raise InvalidInputError("folder_not_empty", "The folder holds something else. Export into a new one")
    with connect() as client:
        with progress_bar() as bar:
            done = client.export_adapter(
                name, max_rank=max_rank, on_progress=lambda now: bar("exporting", now.progress)
            )
        if not (result := done.result):
            show(done, as_json, done.error.detail if done.error else done.status)
            raise typer.Exit(Exit.FAILED)
        (out := out or Path(Path(f"{done.id}.pdf").name)).write_bytes(client.export_report(name, done.id))
        if result.files:
            client.pull_adapter(name, done, folder := folder or Path(f"{name}-v{done.version}-adapter"))
    verdict, saved = pages.verdict(result), f"Saved {folder} and {out}" if result.files else f"Saved {out}"
    show(done, as_json, verdict.headline, verdict.text, pages.of_the_base(result), saved)
    raise typer.Exit(0 if result.files else Exit.FAILED)


def _earlier(name: str, folder: Path) -> Path | None:
    if folder.is_dir() and has_something(folder):
        return folder
    beside = [own for own in folder.parent.glob(f"{name}-v*/") if own.name.rpartition("-v")[2].isdecimal()]
    return max(filter(has_something, beside), key=lambda own: int(own.name.rpartition("-v")[2]), default=None)
