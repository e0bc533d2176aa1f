"""Reading a PDF with PDFium: its pages as images, or its lines of text."""

import math
import os
import re
import threading
import unicodedata
from collections.abc import Iterator
from contextlib import closing, contextmanager
from ctypes import c_double
from pathlib import Path
from typing import Any, NamedTuple

from PIL import Image

from trope.errors import TropeError

MAX_PAGES = 10_000
RENDERED_LONG_SIDE = 2000
LINE_END_HYPHEN = "\ufffe"
"""PDFium puts this in place of a hyphen and the line break after it."""
TEXT_LINE = re.compile(f"\\S[^\\r\\n{LINE_END_HYPHEN}]*{LINE_END_HYPHEN}?")
COMPATIBILITY_CHARACTER = re.compile("[\ufb00-\ufb06\u2f00-\u2fd5]")
"""Latin ligatures, and the Kangxi radicals that some fonts give for Chinese characters."""
_PDFIUM_LOCK = threading.Lock()  # PDFium is not thread safe, even across documents


class TextLine(NamedTuple):
    """A line of a page's text layer. Lengths are in points, and `baseline` grows upwards."""

    text: str
    page: int
    baseline: float
    width: float
    font_size: float


def is_pdf(source: object) -> bool:
    """Return whether `source` is a path with the suffix `.pdf`. The file is not opened."""
    return isinstance(source, str | os.PathLike) and Path(source).suffix.lower() == ".pdf"


def count_pages(file: Path | bytes, name: str) -> int:
    """Return the number of pages of a PDF.

    Args:
        file: the path or the content of the PDF.
        name: the name of the file in error messages.

    Raises:
        TropeError: the PDF is unreadable or has more than `MAX_PAGES` pages.
    """
    with _open_document(file, name) as document:
        return len(document)


def render_page(file: Path | bytes, name: str, page: int) -> Image.Image:
    """Render one page, with its form fields, `RENDERED_LONG_SIDE` pixels on the long side.

    Args:
        file: the path or the content of the PDF.
        name: the name of the file in error messages.
        page: the page number, starting at 1.

    Raises:
        TropeError: the PDF is unreadable or has no such page.
    """
    with _open_document(file, name) as document:
        require_page(name, page, len(document))
        document.init_forms()  # must precede loading the page, or the fields are left blank
        pdf_page = document[page - 1]
        scale = RENDERED_LONG_SIDE / max(pdf_page.get_size())
        return pdf_page.render(scale=scale).to_pil().convert("RGB")


def read_text_lines(file: Path, name: str) -> list[list[TextLine]]:
    """Return the lines of each page, in the order in which the file stores them.

    Args:
        file: the path of the PDF.
        name: the name of the file in error messages.

    Raises:
        TropeError: the PDF is unreadable or has more than `MAX_PAGES` pages.
    """
    pages = []
    with _open_document(file, name) as document:
        for number, page in enumerate(document, 1):
            with closing(page), closing(page.get_textpage()) as text_page:
                pages.append(list(_iter_text_lines(text_page, number)))
    return pages


def require_page(name: str, page: int, page_count: int) -> None:
    """Raise `TropeError` unless `page` is between 1 and `page_count`."""
    if not 1 <= page <= page_count:
        raise TropeError(f"{name} has no page {page}. Give a page from 1 to {page_count}.")


def _iter_text_lines(text_page: Any, page: int) -> Iterator[TextLine]:
    from pypdfium2 import raw

    for match in TEXT_LINE.finditer(text_page.get_text_range()):
        text = match[0].rstrip()
        # The middle character avoids a drop capital and a footnote mark. A space has no font.
        middle_offset = len(text) - len(text[len(text) // 2 :].lstrip())
        first, middle, last = (
            max(0, raw.FPDFText_GetCharIndexFromTextIndex(text_page, match.start() + offset))
            for offset in (0, middle_offset, len(text) - 1)
        )
        x, y, matrix = c_double(), c_double(), raw.FS_MATRIX()
        raw.FPDFText_GetCharOrigin(text_page, middle, x, y)
        raw.FPDFText_GetMatrix(text_page, middle, matrix)
        font_size = raw.FPDFText_GetFontSize(text_page, middle) * math.hypot(matrix.c, matrix.d)
        width = text_page.get_charbox(last)[2] - text_page.get_charbox(first)[0]
        text = COMPATIBILITY_CHARACTER.sub(_normalize_character, text.replace(LINE_END_HYPHEN, "-"))
        yield TextLine(text, page, y.value, width, max(1, round(font_size, 1)))


def _normalize_character(match: re.Match[str]) -> str:
    return unicodedata.normalize("NFKC", match[0])


@contextmanager
def _open_document(file: Path | bytes, name: str) -> Iterator[Any]:
    import pypdfium2

    try:
        with _PDFIUM_LOCK, closing(pypdfium2.PdfDocument(file)) as document:
            if len(document) > MAX_PAGES:
                raise TropeError(f"{name} has more than {MAX_PAGES:,} pages. Split it.")
            yield document
    except (OSError, pypdfium2.PdfiumError) as error:
        raise TropeError(f"{name} cannot be read as a PDF ({error}). Save it again.") from None
