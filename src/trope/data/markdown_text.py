"""The prose of a Markdown document, and where each part of it stands in the source."""

import re
from collections.abc import Iterable, Iterator
from html import unescape
from typing import Any, NamedTuple

MARKDOWN_SUFFIXES = (".md", ".markdown")
SOFT_BREAK = "\r"
"""The text of a line break that Markdown renders as a space. A hard break is a newline."""
FRONT_MATTER = re.compile(r"\A---\s*\n\w[\w-]*:.*?\n(---|\.\.\.)\s*\n", re.DOTALL)
LINK_END = re.compile(r"\](\((?:[^()]|\([^()]*\))*\)|\[[^\]]*\])?")
HTML_PART = re.compile(
    r"(?P<markup><!--.*?-->|<(script|style).*?</\2>|<[^>]*>)|&#?\w+;|[^<&]+|.", re.DOTALL
)


class Fragment(NamedTuple):
    """A run of rendered text, and the offsets of the source from which it comes."""

    text: str
    start: int
    end: int


class Block(NamedTuple):
    """A paragraph, or if `is_standalone` a heading, a list item or a table cell."""

    fragments: list[Fragment]
    line_number: int
    is_standalone: bool


def iter_markdown_blocks(markdown: str) -> Iterator[Block]:
    """Yield the prose, without front matter, fenced code, images and link targets."""
    from markdown_it import MarkdownIt

    line_starts = [0, *(match.end() for match in re.finditer(r"\r\n?|\n", markdown)), len(markdown)]
    # Without text_join, an escape or an entity is a token that has its own spelling.
    parser = MarkdownIt("commonmark").enable(["table", "strikethrough"]).disable("text_join")
    body = FRONT_MATTER.sub(lambda match: "\n" * match[0].count("\n"), markdown)
    locator = _SourceLocator(markdown)
    line_number = 1
    standalone_depth = 0
    for token in parser.parse(body):
        if token.map:
            line_number = token.map[0] + 1
            locator.select_range(line_starts[token.map[0]], line_starts[token.map[1]])
        if token.type.startswith(("heading_", "list_item_", "table_")):
            standalone_depth += token.nesting
        if fragments := list(_iter_block_fragments(token, locator)):
            yield Block(fragments, line_number, standalone_depth > 0)


class _SourceLocator:
    """Finds consecutive tokens in the source, since the parser gives only their line numbers."""

    def __init__(self, source: str) -> None:
        self._source = source
        self._offset = 0
        self._limit = 0

    def select_range(self, start: int, end: int) -> None:
        self._offset = max(self._offset, start)  # the cells of a table share their line
        self._limit = end

    def locate_fragment(self, text: str, spelling: str | None = None) -> Fragment:
        spelling = text if spelling is None else spelling
        start = self._source.find(spelling, self._offset, self._limit)
        if start < 0:  # the parser changed it, as it does a tab or an escaped bar in a table
            return Fragment(text, self._offset, self._offset)
        self._offset = start + len(spelling)
        return Fragment(text, start, self._offset)

    def skip_link_target(self) -> None:
        if match := LINK_END.search(self._source, self._offset, self._limit):
            self._offset = match.end()


def _iter_block_fragments(token: Any, locator: _SourceLocator) -> Iterator[Fragment]:
    if token.type == "inline":
        yield from _iter_inline_fragments(token.children or [], locator)
    elif token.type == "html_block":
        for match in HTML_PART.finditer(token.content):
            text = "" if match["markup"] else unescape(match[0])
            yield locator.locate_fragment(text, match[0])
    elif token.type == "code_block":  # Verse is often indented. Code is usually fenced.
        yield from map(locator.locate_fragment, token.content.splitlines(keepends=True))


def _iter_inline_fragments(tokens: Iterable[Any], locator: _SourceLocator) -> Iterator[Fragment]:
    for token in tokens:
        if token.type in ("text", "code_inline"):
            yield locator.locate_fragment(token.content)
        elif token.type == "text_special":
            yield locator.locate_fragment(token.content, token.markup)
        elif token.type in ("softbreak", "hardbreak"):
            yield locator.locate_fragment(SOFT_BREAK if token.type == "softbreak" else "\n", "\n")
        elif token.type == "html_inline":
            line_break = "\n" if token.content.startswith("<br") else ""
            yield locator.locate_fragment(line_break, token.content)
        elif token.type == "image" or (token.type == "link_close" and token.markup != "autolink"):
            locator.skip_link_target()
