"""The paragraphs of a Word document."""

import logging
import re
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import IO
from xml.etree import ElementTree

from trope.data.input_file import InputFile
from trope.errors import TropeError

CHARACTER_ELEMENTS = {"tab": " ", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
# Formatting, tracked deletions, phonetic guides, and the duplicate that Word stores of a text box.
SKIPPED_ELEMENTS = ("pPr", "del", "moveFrom", "rt", "Fallback")
CONTAINER_ELEMENTS = ("tc", "txbxContent")
STANDALONE_PROPERTIES = ("numPr", "outlineLvl")
# Word in Chinese identifies its heading styles by their number alone.
STANDALONE_STYLE = re.compile(r"heading|title|caption|list|toc|^\d$", re.IGNORECASE)

logger = logging.getLogger("trope")


@dataclass
class WordParagraph:
    """A paragraph, which may be empty.

    Attributes:
        is_standalone: Whether it is a heading or a list item, or is in a table or a text box.
        fragments: Its runs of text.
    """

    is_standalone: bool
    fragments: list[str] = field(default_factory=list)

    @property
    def text(self) -> str:
        """The text, in which a line break is a newline."""
        return "".join(self.fragments)


def iter_word_paragraphs(file: InputFile) -> Iterator[WordParagraph]:
    """Yield each paragraph, including those in tables, text boxes and tracked insertions.

    Raises:
        TropeError: The file is not a Word document, or is too large.
    """
    try:
        with zipfile.ZipFile(file.path) as archive:
            file.require_safe_archive_size(archive)
            names = archive.namelist()
            image_count = sum("media/" in name for name in names)
            if image_count:
                logger.warning("%s has %d images, which are not read.", file.name, image_count)
            body_names = [name for name in names if re.fullmatch(r"word/document\d*\.xml", name)]
            with archive.open(body_names[0]) as body:
                yield from _parse_body(body)
    except (IndexError, ElementTree.ParseError, zipfile.BadZipFile, zlib.error):
        raise TropeError(
            f"{file.name} is not a Word document, or has a password. Save it again as .docx."
        ) from None


def _parse_body(body: IO[bytes]) -> Iterator[WordParagraph]:
    open_paragraphs = [WordParagraph(True)]  # A text box nests paragraphs inside a paragraph.
    skip_depth = container_depth = 0
    for event, element in ElementTree.iterparse(body, ("start", "end")):
        tag = _get_local_name(element)
        depth_change = 1 if event == "start" else -1
        if tag in SKIPPED_ELEMENTS:
            skip_depth += depth_change
            if tag == "pPr" and not skip_depth:
                open_paragraphs[-1].is_standalone |= any(map(_is_standalone_property, element))
        elif skip_depth:
            continue
        elif tag in CONTAINER_ELEMENTS:
            container_depth += depth_change
        elif event == "start":
            if tag == "p":
                open_paragraphs.append(WordParagraph(container_depth > 0))
        elif tag == "p":
            yield open_paragraphs.pop()
            element.clear()
        elif tag == "t":
            open_paragraphs[-1].fragments.append(element.text or "")
        elif tag in CHARACTER_ELEMENTS:
            open_paragraphs[-1].fragments.append(CHARACTER_ELEMENTS[tag])


def _is_standalone_property(element: ElementTree.Element) -> bool:
    if _get_local_name(element) == "pStyle":
        return any(map(STANDALONE_STYLE.search, element.attrib.values()))
    return _get_local_name(element) in STANDALONE_PROPERTIES


def _get_local_name(element: ElementTree.Element) -> str:
    return element.tag.rpartition("}")[2]
