"""`forgetd search`: finding people in training files."""

import uuid
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from forgetd.chats import SPEAKERS
from forgetd.cli.file_options import Column, Encoding, FileFormat, SplitAt
from forgetd.cli.shared import AsJson, Exit, connect, moment_of, only_model, show, warn
from forgetd.client import ApiError, Client, ClientError, Reading
from forgetd.corpus.hits import Sample
from forgetd.corpus.search import MOST_SAMPLES, Found, Result, search
from forgetd.errors import InvalidInputError
from forgetd.files.people import PersonRow, read_people
from forgetd.requests.rows import key_of
from forgetd.requests.schemas import Regulation

cli = typer.Typer()
_CONSEQUENCE = ("They were not looked for", "Only their name was looked for, and nothing was sent")
_PANEL = "Sending the hits"


@cli.command("search")
def search_corpus(
    corpus: Annotated[
        list[Path], Argument(help="Files or folders: text, CSV, JSON Lines, Parquet; or gzipped.")
    ],
    person: Annotated[list[str] | None, Option(help="A name. Repeat it for more people.")] = None,
    people: Annotated[Path | None, Option(help="A table with a row for each person.")] = None,
    out: Annotated[Path | None, Option("--out", "-o", help="A folder for a copy without them.")] = None,
    model: Annotated[
        list[str] | None, Option(help="Send each person's hits as a request.", rich_help_panel=_PANEL)
    ] = None,
    most_samples: Annotated[int, Option(min=1, max=10_000, rich_help_panel=_PANEL)] = MOST_SAMPLES,
    external_id: Annotated[str | None, Option(rich_help_panel=_PANEL)] = None,
    regulation: Annotated[Regulation | None, Option(rich_help_panel=_PANEL)] = None,
    received_at: Annotated[str | None, Option(rich_help_panel=_PANEL)] = None,
    review: Annotated[bool, Option("--review", rich_help_panel=_PANEL)] = False,
    dry_run: Annotated[bool, Option("--dry-run", rich_help_panel=_PANEL)] = False,
    idempotency_key: Annotated[str | None, Option(rich_help_panel=_PANEL)] = None,
    form: FileFormat = None,
    column: Column = "text",
    split: SplitAt = "lines",
    encoding: Encoding = None,
    as_json: AsJson = False,
) -> None:
    """Find people in training files. Only with --model is anything sent."""
    rows, name = _wanted(person or [], people), only_model(model)
    options: dict[str, Any] = {
        "model": name,
        "external_id": external_id,
        "regulation": regulation,
        "review": review,
    }
    options |= {"dry_run": dry_run, "received_at": moment_of(received_at) if received_at else None}
    if name:
        _check_model(name)
    good = [row for row in rows if row.fields]
    reading = Reading(format=form, column=column, split=split, encoding=encoding)
    identifiers = [row.fields["subject"]["identifiers"] for row in good]
    result = search(corpus, identifiers, reading, copy_to=out, most_samples=most_samples)
    items = [_item(row, found) for row, found in zip(good, result.people, strict=True)]
    faults = [f"{row.place} {row.fault}. {_CONSEQUENCE[bool(row.fields)]}" for row in rows if row.fault]
    faults += [f"{path} was not searched to its end: {why}" for path, why in result.unread.items()]
    if name:
        with connect() as client:
            given, key = (
                {field: own for field, own in options.items() if own},
                idempotency_key or str(uuid.uuid4()),
            )
            for row, found, item in zip(good, result.people, items, strict=True):
                try:
                    item["request"] = (
                        None if row.fault else _send(client, given | row.fields, found, key_of(row, key))
                    )
                except ClientError as error:
                    faults.append(f"{row.place} was not sent: {error.detail}")
    _report(result, items, faults, out, as_json)
    raise typer.Exit(Exit.REFUSED if faults else 0)


def _wanted(names: list[str], file: Path | None) -> list[PersonRow]:
    rows = [
        PersonRow(f"Person {number}", f"person {number}", {"subject": {"identifiers": [name]}})
        for number, name in enumerate(names, start=1)
    ]
    if file:
        rows += (people := read_people(file.read_bytes())).rows
        warn(*people.warnings)
    if not rows:
        raise InvalidInputError("invalid_input", "Say whom to look for, with --person or --people")
    return rows


def _check_model(name: str) -> None:
    """A search can take hours, so a wrong name or key is found first. A key may send without reading."""
    with connect() as client:
        try:
            client.model(name)
        except ApiError as error:
            if error.status != 403:
                raise


def _item(row: PersonRow, found: Found) -> dict[str, Any]:
    counts = {
        "records": found.records,
        "samples": len(found.samples),
        "has_more_samples": found.has_more_samples,
    }
    known = {"person": row.place, "external_id": row.fields.get("external_id")}
    return known | counts | {"places": found.places, "request": None}


def _send(client: Client, body: dict[str, Any], found: Found, key: str) -> str | None:
    samples: list[Sample] = [*body.get("samples", ()), *found.samples]
    if not (samples or body.get("facts")):
        return None
    try:
        return client.submit(body | {"samples": samples}, idempotency_key=key).id
    except ApiError as error:
        if error.code != "no_chat_template":
            raise
    return client.submit(body | {"samples": [*map(_as_text, samples)]}, idempotency_key=key).id


def _as_text(sample: Sample) -> str:
    if isinstance(sample, str):
        return sample
    return "\n".join(f"{SPEAKERS[said['role']]}: {said['content']}" for said in sample["messages"])


def _report(
    result: Result, items: list[dict[str, Any]], faults: list[str], out: Path | None, as_json: bool
) -> None:
    lines = [f"{result.matched:,} of {result.records:,} records in {result.files:,} files mention them."]
    for item in items:
        lines.append(f"{item['person']}: {item['records']:,} records")
        lines += [f"  {place}" for place in item["places"]] + ["  and more"] * (
            item["records"] > len(item["places"])
        )
        if item["request"]:
            lines.append(f"  sent as {item['request']}")
            lines += [f"  with only the first {item['samples']} samples: see --most-samples"] * item[
                "has_more_samples"
            ]
    lines += [f"The copy without them is in {out}."] * bool(out and result.files)
    totals = {"files": result.files, "records": result.records, "matched": result.matched}
    show(totals | {"items": items, "faults": faults}, as_json, *lines)
    warn(*faults)
