"""The fonts of a PDF. They come from packages, so a report looks the same on every machine."""

import unicodedata
from pathlib import Path

import noto_cjk_sans_jp_regular
import pymupdf_fonts
from fpdf import FPDF

FAMILY, _CJK = "fira", "cjk"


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
