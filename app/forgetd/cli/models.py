"""`forgetd models`."""

from collections.abc import Iterator
from operator import attrgetter
from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option

from forgetd.cli import audits
from forgetd.cli.downloads import export, pull
from forgetd.cli.file_options import Column, Encoding, FileFormat, Sheet, SplitAt
from forgetd.cli.shared import AsJson, Exit, Yes, confirm, connect, progress_bar, show, show_table
from forgetd.errors import InvalidInputError
from forgetd.files.samples import Reading, read_file
from forgetd.models.schemas import NewRebuild, RollbackPlan, Serving, VersionView

cli = typer.Typer(no_args_is_help=True, help="Register, list, download, check, audit and roll back models.")
cli.add_typer(audits.cli)
cli.command()(pull)
cli.command()(export)
Keep = Annotated[int, Option(min=1, help="How many of the latest stay.")]
_MOST_TEXTS = 400_000  # A model takes far more texts than a request, up to the values of one JSON body.


@cli.command()
def add(
    name: str,
    source: Annotated[str, Argument(help="A Hugging Face id, or a folder under FORGETD_MODEL_ROOTS.")],
    revision: str | None = None,
    dtype: Literal["float32", "bfloat16", "float16"] | None = None,
    general_texts: Annotated[Path | None, Option(help="A file of ordinary text.")] = None,
    retain_texts: Annotated[Path | None, Option(help="A file of other people's records to keep.")] = None,
    succeeds: Annotated[str | None, Option(help="The model whose erasures are applied to this one.")] = None,
    form: FileFormat = None,
    column: Column = "text",
    sheet: Sheet = None,
    split: SplitAt = "lines",
    encoding: Encoding = None,
    wait: Annotated[bool, Option("--wait", help="Until it is ready.")] = False,
    as_json: AsJson = False,
    system_prompt: Annotated[str | None, Option(help="The one that you serve it with.")] = None,
    base: Annotated[str | None, Option(help="An adapter's base, if its config names none in reach.")] = None,
) -> None:
    """Register a model, or a PEFT adapter."""
    reading = Reading(format=form, column=column, sheet=sheet, split=split, encoding=encoding)
    with connect() as client:
        model = client.add_model(
            name,
            _absolute(source),
            base=base and _absolute(base),
            revision=revision,
            dtype=dtype,
            general_texts=_texts("--general-texts", general_texts, reading),
            retain_texts=_texts("--retain-texts", retain_texts, reading),
            system_prompt=system_prompt,
            succeeds=succeeds,
        )
        if wait:
            with progress_bar() as bar:
                model = client.wait_for_model(
                    name, on_progress=lambda job: bar(job.phase or "", job.progress)
                )
    show(model, as_json, f"{model.name}: {model.status}", f"  {model.error.detail}" if model.error else None)
    raise typer.Exit(Exit.FAILED if model.error else 0)


@cli.command()
def rebuild(
    name: str,
    new_name: str,
    source: Annotated[str, Argument(help="Public weights that never saw anyone, such as the base model.")],
    max_epochs: Annotated[int, Option(min=1, max=1000)] = NewRebuild().max_epochs,
    learning_rate: Annotated[float, Option(min=1e-9, max=0.1)] = NewRebuild().learning_rate,
    as_json: AsJson = False,
) -> None:
    """Teach other weights what a model's current version knows, so that no erased fact was ever in them."""
    plan = NewRebuild(max_epochs=max_epochs, learning_rate=learning_rate)
    with connect() as client, progress_bar() as bar:
        client.add_model(new_name, _absolute(source), succeeds=name, rebuild=plan)
        model = client.wait_for_model(new_name, on_progress=lambda job: bar(job.phase or "", job.progress))
    lines = [f"  {model.error.detail}"] if model.error else []
    if done := model.rebuild and model.rebuild.result:
        lines += [
            f"  trained for {done.epochs} epochs on {done.records} records of version {done.teacher_version}",
            f"  recites {done.facts_recalled} of {done.facts_tested} facts of other people",
            f"  perplexity {done.perplexity_ratio - 1:+.1%}",
        ]
    show(model, as_json, f"{model.name}: {model.status}", *lines)
    raise typer.Exit(Exit.FAILED if model.error else 0)


@cli.command("list")
def list_models(as_json: AsJson = False) -> None:
    """List the models."""
    with connect() as client:
        models = list(client.models())
    rows = map(attrgetter("name", "status", "head_version", "dtype", "succeeds", "source"), models)
    show_table(models, as_json, ("Model", "Status", "Version", "Dtype", "Succeeds", "Source"), rows)


@cli.command()
def versions(name: str, as_json: AsJson = False) -> None:
    """List a model's versions."""
    with connect() as client:
        found = list(client.versions(name))
    show_table(found, as_json, ("Version", "Made (UTC)", "By", "Digest", "Files"), map(_row, found))


@cli.command()
def complete(name: str, prompt: str, max_tokens: int = 24, as_json: AsJson = False) -> None:
    """Print the hosted model's greedy completion of a prompt."""
    with connect() as client:
        text = client.complete(name, prompt, max_tokens=max_tokens)
    show({"text": text}, as_json, prompt + text)


@cli.command()
def check(name: str, deployment: str, as_json: AsJson = False) -> None:
    """Ask a deployment for the model's erased secrets. Exits 0 only if it was asked, and gave none."""
    with connect() as client, progress_bar() as bar:
        done = client.check_deployment(name, deployment, on_progress=lambda now: bar("probing", now.progress))
    if not (result := done.result):
        show(done, as_json, done.error.detail if done.error else done.status)
        raise typer.Exit(Exit.FAILED)
    lines = [f"{done.deployment} gives out {len(result.leaks)} of {result.secrets_tested} secrets tested"]
    for leak in result.leaks:
        sample = f"{leak.sample}" if leak.message is None else f"{leak.sample}, message {leak.message}"
        lines.append(f"  {leak.request_id}: sample {sample}, characters {leak.start} to {leak.end}")
    lines += [f"  {request_id}: could not be tested" for request_id in result.untested]
    if result.secrets_untested:
        lines.append(f"  {result.secrets_untested} secrets could not be asked for")
    show(done, as_json, *lines)
    raise typer.Exit(0 if result.verdict == "nothing_found" else Exit.FAILED)


@cli.command()
def rollback(name: str, version: int, yes: Yes = False, as_json: AsJson = False) -> None:
    """Go back to an old version's weights, and queue the requests that this undoes."""
    with connect() as client:
        plan = client.plan_rollback(name, version)
        if not yes:
            heading = f"This undoes {len(plan.undone)} completed requests until they have run again:"
            show(plan, as_json, heading, *_undone(plan, "", " (its samples were deleted: it will fail)"))
            confirm("Roll back?", as_json)
        done = client.roll_back(name, version, plan.confirmation)
        now = client.serving(name)
    undone = _undone(done, ": queued again", ": failed")
    back = (f"  {_named(own, done.references)}: completed again" for own in done.reinstated)
    heading = f"Version {done.version} has the weights of version {version}"
    show(done, as_json, heading, *undone, *back, _answering(now))


@cli.command()
def serving(name: str, as_json: AsJson = False) -> None:
    """Say which version answers, and what the head is waiting for."""
    with connect() as client:
        now = client.serving(name)
    show(now, as_json, _answering(now), *_behind(now))


@cli.command("serve-head")
def serve_head(name: str, yes: Yes = False, as_json: AsJson = False) -> None:
    """Serve the current version at once, though it has not caught up after a rollback or a succession."""
    with connect() as client:
        if not yes and (now := client.serving(name)).catching_up:
            show(now, as_json, "The model may then give out the details of these requests:", *_behind(now))
            confirm("Serve it?", as_json)
        now = client.serve_head(name)
    show(now, as_json, _answering(now), *_behind(now))


@cli.command()
def prune(name: str, keep: Keep, as_json: AsJson = False) -> None:
    """Delete the weights of old versions, for good. Version 0 stays."""
    with connect() as client:
        done = client.prune(name, keep)
    show(done, as_json, f"Pruned {len(done.versions)} versions, which freed {done.freed_bytes / 1e6:,.0f} MB")


@cli.command("destroy-base")
def destroy_base(name: str, yes: Yes = False, as_json: AsJson = False) -> None:
    """Delete version 0, which holds all that was erased, and every other version before the current one."""
    with connect() as client:
        plan = client.plan_destruction(name)
        if not yes:
            heading = f"This deletes {len(plan.versions)} versions for good. Only version {plan.stays} stays."
            show(plan, as_json, heading, *(f"  {cost}" for cost in plan.costs))
            confirm("Destroy them?", as_json)
        done = client.destroy_base(name, plan.confirmation)
    show(done, as_json, f"Destroyed {len(done.versions)} versions. The oldest is now version {done.stays}")


def _absolute(source: str) -> str:
    """The service may run in another folder."""
    return str(folder.resolve()) if (folder := Path(source)).is_dir() else source


def _texts(option: str, file: Path | None, reading: Reading) -> list[str]:
    try:
        samples = read_file(file, reading, most=_MOST_TEXTS)["samples"] if file else []
    except InvalidInputError as error:
        raise InvalidInputError(error.code, f"{option}: {error.detail}") from None
    if any(isinstance(sample, dict) and "messages" in sample for sample in samples) or (file and not samples):
        raise InvalidInputError("invalid_file", f"{option}: It takes texts, not `messages` or `facts`")
    return [sample["text"] if isinstance(sample, dict) else sample for sample in samples]


def _undone(plan: RollbackPlan, if_kept: str, if_deleted: str) -> Iterator[str]:
    for request_id in plan.undone:
        ending = if_deleted if request_id in plan.cannot_requeue else if_kept
        yield f"  {_named(request_id, plan.references)}{ending}"


def _answering(now: Serving) -> str:
    until = f" until {len(now.awaited)} requests have completed" if now.catching_up else ""
    is_there = now.version is not None
    return f"Version {now.version} of {now.model} answers{until}" if is_there else f"Nothing answers{until}"


def _behind(now: Serving) -> Iterator[str]:
    states = dict.fromkeys(now.awaited, "awaited") | dict.fromkeys(now.stuck, "awaited, but it has stopped")
    for request_id, state in (states | dict.fromkeys(now.exposed, "its details may come out")).items():
        yield f"  {_named(request_id, now.references)}: {state}"


def _named(request_id: str, references: dict[str, str]) -> str:
    return f"{references[request_id]} ({request_id})" if request_id in references else request_id


def _row(version: VersionView) -> tuple[object, ...]:
    applied = ", ".join(_named(own, version.references) for own in version.requests) or "registration"
    origin = applied if version.restores is None else f"rollback to {version.restores}"
    files = "pruned" if version.pruned_at else "kept"
    return version.version, version.created_at, origin, version.digest[:12], files
