"""A file of samples as the body of a request."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from pydantic import ValidationError

from forgetd.errors import InvalidInputError
from forgetd.fields import MOST_CHARACTERS
from forgetd.files.columns import Unused
from forgetd.files.decoding import as_utf8, declared_charset, lines
from forgetd.files.delimited import DELIMITERS, delimited_samples, find_delimited_header
from forgetd.files.formats import Format, format_of, recognise, unfenced
from forgetd.files.headers import NO_COLUMN, Row
from forgetd.files.json_files import Placed, json_request
from forgetd.files.refusals import ZIP, invalid, refuse_foreign
from forgetd.samples import MOST_SAMPLES, NewMessage, NewSample, NewSpan, check_span_count, locate

__all__ = ["Format", "Reading", "Split", "read_file", "read_request", "read_upload"]
Split = Literal["lines", "paragraphs", "none"]


@dataclass(frozen=True, kw_only=True)
class Reading:
    """The user's choices, for what a file does not show by itself."""

    format: Format | None = None
    column: str = "text"
    sheet: str | None = None
    split: Split = "lines"
    encoding: str | None = None


def read_file(
    file: Path, reading: Reading | None = None, *, most: int = MOST_SAMPLES, unused: Unused | None = None
) -> dict[str, Any]:
    return read_request(file.read_bytes(), reading, hint=format_of(file.suffix), most=most, unused=unused)


def read_upload(
    content: bytes, reading: Reading, media_type: str, unused: Unused | None = None
) -> dict[str, Any]:
    hint, charset = format_of(media_type), declared_charset(media_type)
    return read_request(content, reading, hint=hint, charset=charset, unused=unused)


def read_request(
    content: bytes,
    reading: Reading | None = None,
    *,
    hint: Format | None = None,
    charset: str | None = None,
    most: int = MOST_SAMPLES,
    unused: Unused | None = None,
) -> dict[str, Any]:
    """`reading` is obeyed. `hint` and `charset` come with the file, and only settle doubts."""
    reading = reading or Reading()
    form, column, split = reading.format, reading.column, reading.split
    if content.startswith(ZIP) and form in (None, "xlsx"):
        from forgetd.files.spreadsheets import workbook_samples  # openpyxl is slow to import.

        return {"samples": _checked(workbook_samples(content, column, reading.sheet, unused), most)}
    if form == "xlsx" or reading.sheet is not None:
        refuse_foreign(content)
        raise invalid("The file is not an xlsx workbook. Leave out `format` and `sheet`")
    utf8 = unfenced(as_utf8(content, reading.encoding, charset))
    if not utf8 or utf8.isspace():
        raise invalid("The file holds no text")
    if split != "lines" and hint in (None, "text"):  # Only plain text can be split.
        form = form or "text"
    found: Row | Format | None = form or recognise(utf8, hint, column)
    if found in ("csv", "tsv"):
        found = find_delimited_header(utf8, column, "\t" if form == "tsv" else DELIMITERS)
    if found is None:
        raise invalid(NO_COLUMN)
    if isinstance(found, Row):
        return {"samples": _checked(delimited_samples(utf8, found, column, unused), most)}
    if found == "text":
        return {"samples": _checked(text_samples(utf8, split), most)}
    others, samples = json_request(utf8, column, unused)
    return others | {"samples": _checked(samples, most, may_be_empty=bool(others.get("facts")))}


def _checked(placed: Placed, most: int, *, may_be_empty: bool = False) -> list[object]:
    samples, span_count = list[object](), 0
    for place, given in placed:
        if len(samples) == most:
            raise invalid(f"{place} is past the limit of {most:,} samples. Send the file in parts")
        try:
            sample = NewSample.model_validate({"text": given} if isinstance(given, str) else given)
            span_count += sum(1 for _ in locate(sample.whole_text, sample.spans or (), (), sample.messages))
            check_span_count(span_count, ())
        except ValidationError as error:
            raise invalid(_described(place, error)) from None
        except InvalidInputError as error:
            raise invalid(f"{_within(place, error.field)}: {error.detail}") from None
        samples.append(given)
    if not (samples or may_be_empty):
        raise invalid("The file holds no text")
    return samples


def _described(place: str, error: ValidationError) -> str:
    first = error.errors(include_input=False, include_url=False)[0]
    if first["loc"] == ("text",) and first["type"].endswith("too_long"):
        return f"{place} has a text of more than {MOST_CHARACTERS:,} characters. Divide it"
    return f"{_within(place, first['loc'])}: {first['msg'].removeprefix('Value error, ')}"


def _within(place: str, path: tuple[str | int, ...]) -> str:
    """An unknown key is part of the file, so it is not repeated."""
    if len(path) < 2 or not isinstance(path[1], int):
        return f"{place}, `{path[0]}`" if path in (("spans",), ("messages",)) else place
    noun, shape = ("message", NewMessage) if path[0] == "messages" else ("span", NewSpan)
    keys = [f"`{key}`" for key in path[2:] if key in shape.model_fields]
    return ", ".join([place, f"{noun} {path[1] + 1}", *keys])


def text_samples(utf8: bytes, split: Split) -> Placed:
    """Plain text, as a sample for each line, for each paragraph, or for the whole file."""
    held, start, size = list[str](), 0, 0
    for number, ended in enumerate(lines(utf8), start=1):
        line = ended.rstrip("\r\n").removeprefix("\ufeff")
        is_blank = not line.strip()
        if held and (split == "lines" or (split == "paragraphs" and is_blank)):
            yield _text_sample(start, held)
            held = []
        if not held:
            start, size = number, -1
        if held or not is_blank:
            held.append(line)
            if (size := size + len(line) + 1) > MOST_CHARACTERS and not is_blank:
                raise invalid(
                    f"Line {start} starts a text of more than {MOST_CHARACTERS:,} characters. "
                    "Divide it, or choose another `split`"
                )
    if held:
        yield _text_sample(start, held)


def _text_sample(start: int, held: list[str]) -> tuple[str, str]:
    return f"Line {start}", "\n".join(held).rstrip()
