"""Writing a table, and reading a file as the service does."""

import csv
import io

import pytest

from forgetd.errors import InvalidInputError
from forgetd.files.samples import Reading, read_request


def table(rows, delimiter=",", end="\r\n", **options):
    csv.writer(file := io.StringIO(), delimiter=delimiter, lineterminator=end, **options).writerows(rows)
    return file.getvalue()


def samples(content, hint=None, **choices):
    content = content.encode() if isinstance(content, str) else content
    return read_request(content, Reading(**choices), hint=hint)["samples"]


def refusal(content, hint=None, **choices):
    """Its message, which must not repeat the name Mira."""
    with pytest.raises(InvalidInputError) as caught:
        samples(content, hint, **choices)
    assert caught.value.code == "invalid_file"
    assert "Mira" not in caught.value.detail
    return caught.value.detail
