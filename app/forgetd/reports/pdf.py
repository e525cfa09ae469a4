"""A report, with its signed JSON attached, or a letter as a PDF. Fonts come from packages."""

import tempfile
import unicodedata
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import noto_cjk_sans_jp_regular
import pymupdf_fonts
from fpdf import FPDF, FontFace

from forgetd.reports import later_pages
from forgetd.reports.blocks import (
    Block,
    Bullets,
    Chart,
    Document,
    Facts,
    Headline,
    Paragraph,
    Section,
    Table,
    figure,
)
from forgetd.reports.letter import Letter
from forgetd.signing.statements import SignedReport

_INK, _MUTED, _RULE, _RED = "#1b2430", "#566273", "#d9dee5", "#a3231b"
_TONES = {"good": ("#14633c", "#e8f5ee"), "bad": (_RED, "#fdecea"), "neutral": ("#7a4d00", "#fdf4e1")}
_SERIES = ("#98a3b3", "#1f5fbf")
_BAR, _LABELS, _NAMES = 3.6, 76, 34  # millimetres: a bar's height, and the widths of two first columns
FAMILY, _CJK = "fira", "cjk"


def render(signed: SignedReport, document: Document | None = None) -> bytes:
    document = document or later_pages.document(signed)
    with tempfile.TemporaryDirectory() as folder:
        pdf = _Pdf(document, Path(folder))
        pdf.opening(document.verdict)
        pdf.draw(document.first_page, size=10.5, room=20)
        pdf.add_page()
        pdf.draw(document.later_pages[:-1], size=9, room=40)
        pdf.draw(document.later_pages[-1:], size=9, room=65)  # The signature is not split.
        _attach(pdf, signed)
        return bytes(pdf.output())


def render_letter(letter: Letter, signed: SignedReport | None = None) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        fonts = Fonts(pdf := FPDF(format="A4"), Path(folder))
        pdf.set_title(letter.title)
        pdf.set_lang(letter.language)
        pdf.set_margins(25, 22)
        pdf.add_page()
        parts = [(letter.head, "", 10), (letter.title, "B", 4), *((own, "", 3) for own in letter.paragraphs)]
        for text, style, gap in parts:
            pdf.set_font(FAMILY, style, 10.5)
            pdf.set_text_shaping(_needs_shaping(text))
            pdf.multi_cell(0, 5.4, fonts.printable(text), align="L", new_x="LMARGIN")
            pdf.ln(gap)
        if signed:
            _attach(pdf, signed)
        return bytes(pdf.output())


def _attach(pdf: FPDF, signed: SignedReport) -> None:
    """Not compressed, so that checking it needs no PDF reader."""
    pdf.embed_file(bytes=signed.envelope.model_dump_json().encode(), basename="report.dsse.json")


def _needs_shaping(text: str) -> bool:
    """Shaping joins Arabic and Indic letters and orders right-to-left text. It is slow, so only there."""
    return any(ord(char) >= 0x300 and char.isalpha() for char in text)


class _Pdf(FPDF):
    def __init__(self, document: Document, folder: Path) -> None:
        super().__init__(format="A4")
        self._document, self._fonts = document, Fonts(self, folder)
        self.set_title(f"{document.title} {document.id}")
        self.set_lang("en")
        self.set_margins(20, 18)
        self.set_auto_page_break(True, 20)
        self.set_draw_color(_RULE)
        self.alias_nb_pages("")  # A caller's reference could hold the placeholder.
        self.c_margin = 0

    def footer(self) -> None:
        self.set_y(-14)
        self._style(8, _MUTED)
        self.cell(text=f"forgetd · {self._document.id}")
        self.cell(0, text=f"Page {self.page_no()}", align="R")

    def opening(self, verdict: Headline) -> None:
        self.add_page()
        self._style(20, bold=True)
        self._write(self._document.title)
        self.ln(3)
        ink, ground = _TONES[verdict.tone]
        write = partial(self.multi_cell, 0, fill=True, align="L", new_x="LMARGIN")
        with self.local_context(fill_color=ground):
            self._style(14, ink, bold=True)
            write(7, verdict.headline, padding=(4, 5, 0, 5))
            self._style(10.5)
            write(5.4, verdict.text, padding=(1, 5, 4, 5))

    def draw(self, sections: Sequence[Section], size: float, room: float) -> None:
        """A section starts a new page unless so many millimetres are left."""
        for section in sections:
            self._keep_together(room)
            self.ln(4)
            self._style(size + 2.5, bold=True)
            self.start_section(section.title)
            self._write(section.title)
            for block in section.blocks:
                self.ln(1.2)
                self._style(size)
                self._block(block, size)

    def _block(self, block: Block, size: float) -> None:
        match block:
            case Paragraph(text):
                self._write(text)
            case Bullets(items):
                for item in items:
                    self._beside("•", 5, item, size)
            case Facts(rows):
                for name, value in rows:
                    self._beside(name, _NAMES, value, size)
            case Table():
                self._table(block)
            case Chart():
                self._chart(block)

    def _beside(self, label: str, width: float, text: str, size: float) -> None:
        self._keep_together(10)
        self._style(size, _MUTED)
        self.cell(width, self.font_size * 1.45, label)
        self._style(size)
        self._write(text)

    def _table(self, block: Table) -> None:
        self._keep_together(20)
        self._style(8)
        with self.table(
            col_widths=tuple(block.widths),
            borders_layout="HORIZONTAL_LINES",
            headings_style=FontFace(emphasis="B", color=_MUTED),
            line_height=4,
            padding=(1, 2, 1, 0),
            text_align="LEFT",
            v_align="TOP",
        ) as table:
            for cells in (block.header, *block.rows):
                row = table.row()
                for cell in cells:
                    style = FontFace(emphasis="B", color=_RED) if cell in ("MISSED", "RECOVERS") else None
                    row.cell(self._fonts.printable(cell), style=style)
        self.ln(2)

    def _chart(self, chart: Chart) -> None:
        height = max(_BAR * len(chart.series), 5) + 2
        self._keep_together(8 + height * len(chart.bars))
        self._style(9, bold=True)
        self.cell(self.epw - 58, 6, chart.title)
        self._style(8)
        for name, colour in zip(chart.series, _SERIES, strict=False):
            self._box(self.x, self.y + 1.8, 2.4, 2.4, colour)
            self.set_x(self.x + 3.6)
            self.cell(self.get_string_width(name) + 5, 6, name)
        self.ln(7)
        for bar in chart.bars:
            top, left = self.y, self.l_margin + _LABELS
            self.multi_cell(_LABELS - 3, height - 2, bar.label, align="L", max_line_height=_BAR)
            for index, value in enumerate((bar.before, bar.after)[: len(chart.series)]):
                width = max((self.epw - _LABELS - 18) * (value or 0) / chart.most, 0.3)
                self._box(left, top + index * _BAR, width, _BAR - 0.5, _SERIES[index])
                self.set_xy(left + width + 1.5, top + index * _BAR)
                self.cell(h=_BAR - 0.5, text=figure(value, chart.form))
            self.set_y(top + height)

    def _box(self, x: float, y: float, width: float, height: float, colour: str) -> None:
        with self.local_context(fill_color=colour):
            self.rect(x, y, width, height, style="F")

    def _write(self, text: str) -> None:
        self.set_text_shaping(_needs_shaping(text))
        self.multi_cell(0, self.font_size * 1.45, self._fonts.printable(text), align="L", new_x="LMARGIN")
        self.set_text_shaping(False)

    def _style(self, size: float, colour: str = _INK, *, bold: bool = False) -> None:
        self.set_font(FAMILY, "B" * bold, size)
        self.set_text_color(colour)

    def _keep_together(self, height: float) -> None:
        if self.will_page_break(height):
            self.add_page()


class Fonts:
    """FiraGO has Latin, Greek, Cyrillic, Arabic, Hebrew, Devanagari, Georgian and Thai."""

    def __init__(self, pdf: FPDF, folder: Path) -> None:
        self._pdf = pdf
        for style, name in (("", "figo"), ("B", "figbo")):
            (folder / f"{name}.ttf").write_bytes(pymupdf_fonts.myfont(name))
            pdf.add_font(FAMILY, style, folder / f"{name}.ttf")

    def printable(self, text: str) -> str:
        """A character that no font has is spelt as its code point, never dropped."""
        if _CJK not in self._pdf.fonts and any(char.isalpha() and not self._has(char) for char in text):
            self._pdf.add_font(_CJK, "", str(noto_cjk_sans_jp_regular.FONT_PATH))  # It is slow to load.
            self._pdf.set_fallback_fonts([_CJK], exact_match=False)
        return "".join(char if char == "\n" or self._has(char) else f"[U+{ord(char):04X}]" for char in text)

    def _has(self, char: str) -> bool:
        is_visible = unicodedata.category(char) != "Cc"
        return is_visible and any(ord(char) in getattr(font, "cmap", ()) for font in self._pdf.fonts.values())
