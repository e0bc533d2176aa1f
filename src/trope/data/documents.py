"""The paragraphs of a document: plain text, Markdown or Word."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby

from trope.data.input_file import InputFile, open_input_file
from trope.data.markdown_text import MARKDOWN_SUFFIXES, SOFT_BREAK, iter_markdown_blocks
from trope.data.paths import PathInput, get_suffix
from trope.data.rows import LINE_COLUMN, NumberedRows
from trope.data.word_text import iter_word_paragraphs


@dataclass(frozen=True)
class Paragraph:
    """A paragraph, heading, list item or table cell.

    Attributes:
        text: The text without markup. A line break inside it, as in verse, is a newline.
        line_number: The line on which it starts, from 1. In a Word file, the paragraph's number.
    """

    text: str
    line_number: int


def iter_paragraphs(source: PathInput) -> Iterator[Paragraph]:
    """Yield the non-empty paragraphs of a document, in reading order.

    Args:
        source: A `.docx` or `.md` file, or plain text, in which blank lines separate paragraphs.
            It may be a `TableFile`, or "-" for standard input.

    Raises:
        TropeError: The file cannot be read or decoded.
    """
    with open_input_file(source) as file:
        yield from _iter_file_paragraphs(file)


def iter_document_rows(file: InputFile) -> NumberedRows:
    """Yield a row with `LINE_COLUMN` for each line of each paragraph."""
    for paragraph in _iter_file_paragraphs(file):
        for line in paragraph.text.split("\n"):
            yield paragraph.line_number, {LINE_COLUMN: line}


def _iter_file_paragraphs(file: InputFile) -> Iterator[Paragraph]:
    suffix = get_suffix(file.name)
    if suffix == ".docx":
        numbered = enumerate(iter_word_paragraphs(file), 1)
        paragraphs: Iterable[Paragraph] = (Paragraph(p.text, number) for number, p in numbered)
    elif suffix in MARKDOWN_SUFFIXES:
        paragraphs = _iter_markdown_paragraphs("".join(file.iter_lines()))
    else:
        paragraphs = _iter_plain_paragraphs(file.iter_lines())
    for paragraph in paragraphs:
        lines = map(str.strip, paragraph.text.splitlines())
        text = "\n".join(filter(None, lines))
        if text:
            yield Paragraph(text, paragraph.line_number)


def _iter_plain_paragraphs(lines: Iterable[str]) -> Iterator[Paragraph]:
    line_number = 1
    for _, group in groupby(lines, str.isspace):
        block = list(group)
        yield Paragraph("".join(block), line_number)
        line_number += len(block)


def _iter_markdown_paragraphs(markdown: str) -> Iterator[Paragraph]:
    for block in iter_markdown_blocks(markdown):
        text = "".join(fragment.text for fragment in block.fragments)
        # A line that starts in lower case continues a wrapped sentence. Others are verse or a list.
        yield Paragraph(re.sub(f"{SOFT_BREAK}(?=[a-zß-ÿ])", " ", text), block.line_number)
