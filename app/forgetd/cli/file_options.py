"""The options of the commands that read a file of texts."""

from typing import Annotated

from typer import Option

from forgetd.files.samples import Format, Split

_PANEL = "Reading the file"
FileFormat = Annotated[
    Format | None, Option("--format", help="By default, what the content shows.", rich_help_panel=_PANEL)
]
Column = Annotated[str, Option(help="The column or JSON key that holds the text.", rich_help_panel=_PANEL)]
Sheet = Annotated[str | None, Option(help="A workbook's sheet, by name or number.", rich_help_panel=_PANEL)]
SplitAt = Annotated[Split, Option(help="What makes a sample of plain text.", rich_help_panel=_PANEL)]
Encoding = Annotated[str | None, Option(help="By default, detected. Such as cp1250.", rich_help_panel=_PANEL)]
