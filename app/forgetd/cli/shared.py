"""What the commands share: their client, what they print and the codes that they exit with."""

import json
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from enum import IntEnum
from typing import Annotated

import typer
from pydantic_core import to_jsonable_python
from rich import box
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn
from rich.table import Table
from rich.text import Text

from forgetd.client import ApiError, Client
from forgetd.errors import InvalidInputError

Yes = Annotated[bool, typer.Option("--yes", help="Do not ask.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, for programs.")]
_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_NOTICEABLE_SECONDS = 3


class Exit(IntEnum):
    FAILED = 1  # The answer is no: a request that did not complete, a bad signature, a leak.
    REFUSED = 2  # bad arguments, settings, input or key
    NEEDS_REVIEW = 3
    UNREACHABLE = 4
    TIMED_OUT = 5


def plain(value: object) -> str:
    """Whatever a caller or a model wrote, it cannot steer the terminal."""
    if isinstance(value, datetime):
        return f"{value:%Y-%m-%d %H:%M}"
    return "" if value is None else _CONTROLS.sub(lambda found: ascii(found[0])[1:-1], str(value))


def show(data: object, as_json: bool, *lines: object) -> None:
    if as_json:
        print(json.dumps(to_jsonable_python(data), indent=2))
    else:
        print(*(plain(line) for line in lines if line is not None), sep="\n")


def show_table(data: object, as_json: bool, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    table = Table(*header, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for row in rows:
        table.add_row(*(Text(plain(cell)) for cell in row))
    if as_json or not table.rows:
        show({"items": data}, as_json, "None.")
        return
    wide = Console(width=10_000)  # An id that is cut or wrapped cannot be copied.
    wide.print(table)


def warn(*lines: str) -> None:
    for line in lines:
        print(f"forgetd: {plain(line)}", file=sys.stderr)


def only_model(given: Sequence[str] | str | None) -> str | None:
    """A repeated option would otherwise count only once, in silence."""
    names = [given] if isinstance(given, str) else list(dict.fromkeys(given or ()))
    if len(names) > 1:
        raise InvalidInputError("invalid_input", "Give --model once, and run the command for each model")
    return next(iter(names), None)


def moment_of(text: str) -> datetime:
    try:
        moment = datetime.fromisoformat(text.strip().upper())
    except ValueError:
        detail = "--received-at must look like 2026-01-31 or 2026-01-31T09:00:00Z"
        raise InvalidInputError("invalid_input", detail) from None
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def confirm(question: str, as_json: bool) -> None:
    if as_json or not sys.stdin.isatty():
        raise InvalidInputError("confirmation_required", "Nothing was changed. Add --yes to go on")
    typer.confirm(question, abort=True)


@contextmanager
def progress_bar() -> Iterator[Callable[[str, float], None]]:
    """On standard error, and only for a terminal."""
    columns = (TextColumn("{task.description:<12}"), BarColumn(), TaskProgressColumn(), TimeElapsedColumn())
    with Progress(
        *columns, console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty()
    ) as bar:
        task = bar.add_task("", total=1)
        yield lambda phase, done: bar.update(task, description=phase, completed=done)


def connect() -> Client:
    return Client(on_busy=_explain)


def _explain(refusal: ApiError, seconds: float) -> None:
    if seconds >= _NOTICEABLE_SECONDS:
        print(f"The service is busy ({plain(refusal.code)}). Waiting {seconds:.0f} s.", file=sys.stderr)
