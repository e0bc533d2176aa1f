"""A whole document as running text, and its sentences with their offsets in the source."""

import os
import re
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from trope.data import paths
from trope.data.input_file import InputFile, open_input_file
from trope.data.markdown_text import MARKDOWN_SUFFIXES, SOFT_BREAK, Fragment, iter_markdown_blocks
from trope.data.pdf_text import extract_pdf_text
from trope.data.sentences import split_sentences
from trope.data.text import validate_text
from trope.data.word_text import iter_word_paragraphs
from trope.errors import TropeError

SUFFIXES = (*paths.DOCUMENT_SUFFIXES, ".pdf")
OTHER_DOCUMENT_SUFFIXES = (".doc", ".epub", ".htm", ".html", ".odt", ".pages", ".pptx", ".rtf")
MAX_DOCUMENT_CHARACTERS = 50_000_000


class Sentence(NamedTuple):
    """A sentence without markup, its offsets in `Document.source`, and its page in a PDF."""

    text: str
    start: int
    end: int
    page: int | None


@dataclass(frozen=True)
class Document:
    """An article, a chapter or a poem. `Document(text)` is plain text, and never opens a file.

    Attributes:
        source: The string that the offsets of the sentences index.
        fragments: If `source` has markup, the runs of text that remain without it.
        boundaries: Offsets in the text without markup that no sentence crosses.
        page_starts: For a PDF, pairs of an offset and the page that the text from there is on.
    """

    source: str
    fragments: Sequence[Fragment] | None = None
    boundaries: Sequence[int] = ()
    page_starts: Sequence[tuple[int, int]] = ()

    @cached_property
    def sentences(self) -> list[Sentence]:
        """The sentences, in reading order.

        Raises:
            TropeError: The text is too long, or is not valid Unicode.
        """
        validate_text(self.source, MAX_DOCUMENT_CHARACTERS, "document")
        whole_source = Fragment(self.source, 0, len(self.source))
        offsets = _OffsetMap([whole_source] if self.fragments is None else self.fragments)
        sentences = []
        for start, end in split_sentences(offsets.text, self.boundaries):
            source_span = offsets.get_source_span(start, end)
            sentences.append(Sentence(offsets.text[start:end], *source_span, self._get_page(start)))
        return sentences

    def _get_page(self, offset: int) -> int | None:
        index = bisect_right(self.page_starts, offset, key=lambda page_start: page_start[0])
        return self.page_starts[index - 1][1] if index else None


DocumentSource = paths.PathInput | Document
"""A file, "-" for standard input, a `Document`, or the text itself."""


def read_document(source: DocumentSource) -> Document:
    """Read a file, or wrap a text. A `str` is a path if it has one line and looks like a path.

    Raises:
        TropeError: The file cannot be read, or is not a document.
    """
    if isinstance(source, Document):
        return source
    if not isinstance(source, str | os.PathLike):
        raise TropeError(f"A {type(source).__name__} is not a document. Give a path or a text.")
    if isinstance(source, str) and ("\n" in source or not paths.is_path_argument(source)):
        return Document(source)
    _require_document_path(source)
    with open_input_file(source) as file:
        suffix = paths.get_suffix(file.name)
        if suffix == ".pdf":
            pdf_text = extract_pdf_text(file.path, str(file.name))
            return Document(pdf_text.text, page_starts=pdf_text.line_pages)
        if suffix == ".docx":
            return _read_word_document(file)
        text = _read_text(file)
        return _parse_markdown(text) if suffix in MARKDOWN_SUFFIXES else Document(text)


def extract_text(source: paths.PathInput) -> str:
    """Return the string that the `start` and `end` of `find_metaphors` index.

    Args:
        source: A text, Markdown, Word or PDF file. A `TableFile` can give its encoding.

    Returns:
        For a text or Markdown file, its content, in which each line ends with one newline. For a
        Word file, its paragraphs joined by newlines. For a PDF, its running text.

    Raises:
        TropeError: The file cannot be read, or is not a document.
    """
    return read_document(source).source


class _OffsetMap:
    """Joins fragments into one text, and maps its offsets back to the source."""

    def __init__(self, fragments: Iterable[Fragment]) -> None:
        self._fragments = list(fragments)
        self._starts = [0]
        for fragment in self._fragments:
            self._starts.append(self._starts[-1] + len(fragment.text))
        self.text = "".join(fragment.text for fragment in self._fragments)

    def get_source_span(self, start: int, end: int) -> tuple[int, int]:
        return self._get_character_span(start)[0], self._get_character_span(end - 1)[1]

    def _get_character_span(self, offset: int) -> tuple[int, int]:
        index = bisect_right(self._starts, offset) - 1
        fragment = self._fragments[index]
        if len(fragment.text) != fragment.end - fragment.start:  # an escape or an entity
            return fragment.start, fragment.end
        start = fragment.start + offset - self._starts[index]
        return start, start + 1


def _require_document_path(path: paths.PathInput) -> None:
    if paths.is_directory(path):
        raise TropeError(f"{path} is a directory. Give one document.")
    suffix = paths.get_suffix(path)
    if suffix in paths.TABLE_SUFFIXES:
        raise TropeError(f"{path} is a table. Give a document, or score its rows with detect.")
    if suffix in OTHER_DOCUMENT_SUFFIXES:
        raise TropeError(f"{path} has another format. Save it as one of {', '.join(SUFFIXES)}.")


def _read_text(file: InputFile) -> str:
    text = "".join(file.iter_lines()).removeprefix("\ufeff")
    return re.sub(r"\r\n?", "\n", text)


def _read_word_document(file: InputFile) -> Document:
    texts = []
    boundaries: list[int] = []
    offset = 0
    for paragraph in iter_word_paragraphs(file):
        texts.append(paragraph.text)
        end = offset + len(texts[-1])
        if paragraph.is_standalone:
            boundaries += [offset, end]
        offset = end + 1
    return Document("\n".join(texts), boundaries=boundaries)


def _parse_markdown(markdown: str) -> Document:
    fragments = []
    boundaries: list[int] = []
    offset = 0
    for block in iter_markdown_blocks(markdown):
        block_start = offset
        for fragment in [*block.fragments, Fragment("\n\n", 0, 0)]:
            fragments.append(fragment._replace(text=fragment.text.replace(SOFT_BREAK, "\n")))
            offset += len(fragment.text)
        if block.is_standalone:
            boundaries += [block_start, offset]
    return Document(markdown, fragments, boundaries)
