"""The running text of a PDF, without running heads, page numbers and end-of-line hyphens."""

import logging
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from statistics import median_low
from typing import NamedTuple

from trope.data.line_breaks import BULLETS, HAN_CHARACTER, ends_sentence
from trope.data.paths import format_names
from trope.data.pdf import TextLine, read_text_lines
from trope.errors import TropeError

PAGE_NUMBER = re.compile(r"\W*((page\s*)?\d+(\s*(of|/)\s*\d+)?|[ivx]+|第\s*\d+\s*页)\W*", re.I)
BROKEN_WORD = re.compile(r"([^\W\d_]+)[-\u00ad\u2010]$")
WORD = re.compile(r"[^\W\d_]+(?:-[^\W\d_]+)*")
MARGIN_LINE_COUNT = 2
"""How many lines at the top and at the bottom of a page may be running heads."""
PARAGRAPH_GAP_RATIO = 1.35
FONT_SIZE_TOLERANCE = 0.08
FULL_LINE_RATIO = 0.85
MIN_COMPOUND_PART_LENGTH = 3

logger = logging.getLogger("trope")


class PdfText(NamedTuple):
    """The text, and the offset and the page number of each of its lines, in order."""

    text: str
    line_pages: list[tuple[int, int]]


def extract_pdf_text(path: Path, name: str) -> PdfText:
    """Return the text of a PDF, with wrapped lines joined and footnotes moved to the end.

    Args:
        path: The file.
        name: What messages call the file.

    Raises:
        TropeError: The file is unreadable, or has no text layer.
    """
    pages = read_text_lines(path, name)
    body_pages = []
    if any(pages):
        layout = _Layout(pages)
        body_pages = [layout.remove_margin_lines(page) for page in pages]
    if not any(body_pages):
        raise TropeError(
            f"{name} has no text layer, so it is probably a scan."
            " Add one with an OCR program, such as ocrmypdf."
        )
    if empty_pages := [str(number) for number, page in enumerate(body_pages, 1) if not page]:
        page_names = format_names(empty_pages)
        logger.warning("%s has blank or scanned pages, which are not read: %s.", name, page_names)
    body_lines, footnote_lines = [], []
    for page in body_pages:
        body_line_count = layout.count_body_lines(page)
        body_lines += page[:body_line_count]
        footnote_lines += page[body_line_count:]
    return _join_lines(body_lines + footnote_lines, layout)


class _Layout:
    """The measurements and the words that are typical of a document."""

    def __init__(self, pages: Sequence[Sequence[TextLine]]) -> None:
        lines = [line for page in pages for line in page]
        character_counts: Counter[float] = Counter()
        for line in lines:
            character_counts[line.font_size] += len(line.text)
        self._font_size = character_counts.most_common(1)[0][0]
        gaps = [line.baseline - next_line.baseline for line, next_line in pairwise(lines)]
        line_spacing = median_low([gap for gap in gaps if gap > 0] or [0])
        # On pages of a few lines, the median gap is the one between paragraphs.
        self._paragraph_gap = PARAGRAPH_GAP_RATIO * min(line_spacing, 2.5 * self._font_size)
        widths = sorted(line.width for line in lines)
        self._full_width = FULL_LINE_RATIO * widths[len(widths) * 3 // 4]
        self._margin_counts = Counter(
            _get_margin_key(line) for page in pages for line, _ in self._iter_margin_lines(page)
        )
        self._words = set(WORD.findall(" ".join(map(_remove_word_fragments, pairwise(lines)))))

    def remove_margin_lines(self, page: Sequence[TextLine]) -> list[TextLine]:
        """Return the lines of `page` other than its running heads and its page number."""
        margin_lines = set()
        for line, inner_line in self._iter_margin_lines(page):
            gap = abs(line.baseline - inner_line.baseline)
            is_set_apart = gap > self._paragraph_gap
            is_repeated = self._margin_counts[_get_margin_key(line)] > 1
            is_repeated_head = is_repeated and (is_set_apart or not ends_sentence(line.text))
            is_single_head = is_set_apart and self._is_single_running_head(line, inner_line)
            if is_repeated_head or is_single_head:
                margin_lines.add(line)
        return [line for line in page if line not in margin_lines]

    def count_body_lines(self, page: Sequence[TextLine]) -> int:
        """Return the number of lines before the footnotes, which are in a smaller font."""
        min_font_size = (1 - FONT_SIZE_TOLERANCE) * self._font_size
        body_counts = [n for n, line in enumerate(page, 1) if line.font_size >= min_font_size]
        return max(body_counts, default=len(page))

    def get_separator(self, line: TextLine, next_line: TextLine) -> str:
        """Return what stands between two consecutive lines in the running text."""
        font_ratio = line.font_size / next_line.font_size
        if abs(font_ratio - 1) > FONT_SIZE_TOLERANCE:
            return "\n\n"
        gap = line.baseline - next_line.baseline
        if line.page == next_line.page and gap > self._paragraph_gap:
            return "\n\n"
        is_short = line.width < self._full_width and not next_line.text[0].islower()
        if is_short or next_line.text[0] in BULLETS:
            return "\n"
        is_chinese = HAN_CHARACTER.search(line.text[-2:]) and not next_line.text[0].isascii()
        return "" if is_chinese or line.text.endswith("—") else " "

    def is_compound(self, first_part: str, next_text: str) -> bool:
        """Return whether the hyphen after `first_part` belongs to the word, as in "well-known"."""
        match = WORD.match(next_text)
        if not match or not next_text[0].islower():
            return not first_part.isupper()
        first, second = first_part.lower(), match[0]
        if f"{first}-{second}" in self._words or "-" in second:
            return True
        if first + second in self._words:
            return False
        has_long_parts = min(len(first), len(second)) >= MIN_COMPOUND_PART_LENGTH
        return has_long_parts and {first, second} <= self._words

    def _iter_margin_lines(self, page: Sequence[TextLine]) -> Iterator[tuple[TextLine, TextLine]]:
        """Yield each outermost line of `page`, with its neighbour towards the middle."""
        from_bottom = sorted(page, key=lambda line: line.baseline)
        if len(page) == 1:
            yield page[0], page[0]
        for lines in (from_bottom, from_bottom[::-1]):
            count = min(MARGIN_LINE_COUNT, len(lines) // 2)
            yield from pairwise(lines[: count + 1])

    def _is_single_running_head(self, line: TextLine, inner_line: TextLine) -> bool:
        """Recognize a page number, or a head that interrupts a sentence, though neither repeats."""
        is_top_line = line.page > 1 and line.baseline > inner_line.baseline
        is_title = line.text[0].isupper() and line.text[-1].isalnum()
        interrupts_sentence = is_top_line and is_title and inner_line.text[0].islower()
        is_small = line.font_size <= self._font_size
        return bool(PAGE_NUMBER.fullmatch(line.text)) or (interrupts_sentence and is_small)


def _get_margin_key(line: TextLine) -> tuple[str, int]:
    """Return a value that is equal for a running head on each of its pages."""
    return re.sub(r"[\d\s]+", "", line.text), round(line.baseline)


def _remove_word_fragments(lines: tuple[TextLine, TextLine]) -> str:
    """Return the second line in lower case, without the parts of words that hyphenation broke."""
    previous_line, line = lines
    text = BROKEN_WORD.sub("", line.text.lower())
    return text.partition(" ")[2] if BROKEN_WORD.search(previous_line.text) else text


def _join_lines(lines: Sequence[TextLine], layout: _Layout) -> PdfText:
    parts = []
    for line, next_line in pairwise(lines):
        if broken_word := BROKEN_WORD.search(line.text):
            hyphen = "-" if layout.is_compound(broken_word[1], next_line.text) else ""
            parts.append(line.text[:-1] + hyphen)
        else:
            parts.append(line.text + layout.get_separator(line, next_line))
    parts.append(lines[-1].text)
    line_pages = []
    offset = 0
    for line, part in zip(lines, parts, strict=True):
        line_pages.append((offset, line.page))
        offset += len(part)
    return PdfText("".join(parts), line_pages)
