"""The commands about signatures."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from forgetd.cli.shared import AsJson, connect, show
from forgetd.errors import VerificationError
from forgetd.signing import dsse, verifying
from forgetd.signing.statements import SignedReport

cli = typer.Typer()
Rotate = Annotated[bool, Option("--rotate", help="First retire the key, and sign with a new one.")]


@cli.command("signing-key")
def signing_key(
    every: Annotated[bool, Option("--all", help="Retired keys too, for older reports.")] = False,
    rotate: Rotate = False,
    as_json: AsJson = False,
) -> None:
    """Print the public key that reports are signed with."""
    with connect() as client:
        if rotate:
            client.rotate_signing_key()
        pem = client.signing_key(retired_too=every)
    show({"pem": pem}, as_json, *pem.splitlines())


@cli.command()
def verify(
    files: Annotated[
        list[Path], Argument(help="Reports as PDF, HTML or DSSE. Given several, their chain is checked.")
    ],
    public_key: Annotated[Path, Option(help="A PEM file of one or more keys.")],
    model_dir: Annotated[
        Path | None,
        Option(exists=True, file_okay=False, help="Check that this is the version after the report."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Check reports offline. Exits 1 if one was changed, or is signed by another key."""
    keys, contents = dsse.public_keys(public_key.read_bytes()), {file: file.read_bytes() for file in files}
    signed: dict[Path, SignedReport] = {}
    for file in sorted(contents, key=lambda path: verifying.is_bare_report(contents[path])):
        try:
            signed[file] = verifying.verify_file(keys, contents[file], list(signed.values()))
        except VerificationError as error:
            raise VerificationError(error.code, f"{file}: {error.detail}") from None
    gaps = verifying.check_chain(reports := list(signed.values()))
    matched = verifying.summary(verifying.check_folder(model_dir, reports)) if model_dir else None
    found = {str(file): verifying.summary(report) for file, report in signed.items()}
    lines = [
        f"{file}: valid. {report.request_id} ended {report.outcome}, "
        f"with {report.model} at version {report.version}. Key {report.keyid[:16]}"
        for file, report in found.items()
    ]
    whose = "the adapter of " if matched and matched.request_id.startswith("exp_") else ""
    holds = matched and f"{model_dir} holds exactly {whose}version {matched.version} of {matched.model}"
    facts = {"valid": True, "reports": found, "gaps": gaps, "model_dir": matched and matched.digest}
    show(facts, as_json, *lines, *gaps, holds)
