"""xlsx files, made in memory."""

import io
from zipfile import ZIP_DEFLATED, ZipFile

from openpyxl import Workbook

SHEET = "xl/worksheets/sheet1.xml"


def workbook(rows=None, **sheets):
    book = Workbook()
    book.remove(book.active)
    for name, own in (sheets or {"Requests": rows}).items():
        sheet = book.create_sheet(name)
        for row in own:
            sheet.append(row)
    book.save(file := io.BytesIO())
    return file.getvalue()


def edited(content, old, *new, part=SHEET):
    """With `old` replaced by the pieces of `new`, which are never held together."""
    with ZipFile(io.BytesIO(content)) as source, ZipFile(file := io.BytesIO(), "w", ZIP_DEFLATED) as target:
        for name in source.namelist():
            before, found, after = source.read(name).partition(old)
            assert found or name != part
            with target.open(name, "w") as out:
                for piece in (before, *(new if name == part else [found]), after):
                    out.write(piece)
    return file.getvalue()


def inflating(megabytes):
    """A small file whose sheet unpacks to that size."""
    return edited(
        workbook([["text"], ["Mira"]]), b"</sheetData>", *[b" " * 10**6] * megabytes, b"</sheetData>"
    )
