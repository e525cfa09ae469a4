"""The client that commands use."""

import sys

from forgetd.cli.output import plain
from forgetd.client import ApiError, Client

_NOTICEABLE_SECONDS = 3


def connect() -> Client:
    return Client(on_busy=_explain)


def _explain(refusal: ApiError, seconds: float) -> None:
    if seconds >= _NOTICEABLE_SECONDS:
        print(f"The service is busy ({plain(refusal.code)}). Waiting {seconds:.0f} s.", file=sys.stderr)
