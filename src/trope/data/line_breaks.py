"""Deciding which line breaks end a sentence, and which only wrap prose or end a line of verse."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from statistics import median_high
from typing import NamedTuple

from trope.data.text import HAN

CLOSING_MARKS = "\"'”’»」』）)\\]*_"
"""What can follow a sentence's last punctuation mark, as the content of a character class."""
SENTENCE_END = re.compile(f"[.!?…。！？][{CLOSING_MARKS}]*$")
CLAUSE_END = re.compile(
    f"([,;，；、—–-][{CLOSING_MARKS}]*|\\b(an?|the|and|or|but|of|my|your|our|their|its|than))$"
)
CLAUSE_START = re.compile(
    r"(And|Or|Nor|That|Which|Whose|Of|Like|Than|Into|Upon|With|Without|To|From|Through|Till)\b"
)
HAN_CHARACTER = re.compile(f"[{HAN}]")
BULLETS = "•●▪◦"
MARKER = rf"[-*+{BULLETS}]|#{{1,6}}|\d{{1,2}}[.)]"
LINE = re.compile(rf"(?P<marker>(?:{MARKER})[^\S\n]+)?(?P<content>\S(?:.*\S)?)")
MAX_TITLE_WORDS = 10
MAX_MINOR_WORD_LENGTH = 4
"""Title case leaves words such as "of" and "with" in lower case."""
MAX_VERSE_WIDTH = 60
MAX_UNPUNCTUATED_STANZA_LINES = 8
MIN_WRAP_WIDTH = 50
MAX_WRAP_WIDTH = 150
FULL_LINE_RATIO = 0.7
MIN_LIST_LINES = 6
MIN_LIST_TERMINATED_RATIO = 2 / 3
MIN_VERSE_CONTINUATION_RATIO = 0.2


class Span(NamedTuple):
    """The offsets of a substring."""

    start: int
    end: int


class Line(NamedTuple):
    """A non-empty line, without its indentation and its list or heading marker."""

    text: str
    span: Span
    marker: str | None


def iter_passages(text: str, span: Span) -> Iterator[Span]:
    """Yield the parts of `text` within `span` that no sentence crosses.

    A passage is a paragraph, a title, a list item, or the stanzas that share a sentence.
    """
    blocks = _split_blocks(text, span)
    if not blocks:
        return
    start = blocks[0][0].span.start
    for block, next_block in pairwise([*blocks, []]):
        continuations = _classify_line_breaks(block)
        continuations.append(bool(next_block) and _crosses_blank_line(block, next_block))
        next_lines = [*block[1:], next_block[0] if next_block else block[-1]]
        for line, next_line, continues in zip(block, next_lines, continuations, strict=True):
            if not continues:
                yield Span(start, line.span.end)
                start = next_line.span.start


def ends_sentence(line: str) -> bool:
    """Return whether `line` ends with a sentence's final punctuation."""
    return bool(SENTENCE_END.search(line))


def _split_blocks(text: str, span: Span) -> list[list[Line]]:
    """Group the lines into blocks, which a blank line or a list marker separates."""
    blocks: list[list[Line]] = []
    for match in LINE.finditer(text[span.start : span.end]):
        start, end = (span.start + offset for offset in match.span("content"))
        line = Line(match["content"], Span(start, end), match["marker"])
        is_adjacent = blocks and text.count("\n", blocks[-1][-1].span.end, start) == 1
        if not is_adjacent or (line.marker and not _starts_with_dash(line, blocks[-1])):
            blocks.append([])
        blocks[-1].append(line)
    return blocks


def _starts_with_dash(line: Line, block: Sequence[Line]) -> bool:
    """Return whether the marker of `line` is a dash inside the wrapped sentence of `block`."""
    is_inside_sentence = block[-1].text[-1].isalpha() and line.text[0].islower()
    is_prose = not block[0].marker and len(block[-1].text) >= FULL_LINE_RATIO * MIN_WRAP_WIDTH
    return line.marker == "- " and is_inside_sentence and is_prose


def _classify_line_breaks(block: Sequence[Line]) -> list[bool]:
    """Return whether a sentence may continue over each line break of `block`."""
    lines = [line.text for line in block]
    if len(lines) == 1:
        return []
    wrap_width = _estimate_wrap_width(lines)
    is_list = not wrap_width and _is_list(lines)
    continuations = []
    for index, (line, next_line) in enumerate(pairwise(lines)):
        is_full = _measure_width(line) >= FULL_LINE_RATIO * (wrap_width or 0)
        if index == 0 and not (wrap_width and is_full) and _is_title(block[0], next_line):
            continuations.append(False)
        else:
            continuations.append(_has_continuation(line, next_line) or (is_full and not is_list))
    return continuations


def _crosses_blank_line(block: Sequence[Line], next_block: Sequence[Line]) -> bool:
    """Return whether the last sentence of a stanza continues in the next stanza."""
    line, next_line = block[-1].text, next_block[0].text
    if ends_sentence(line) or next_block[0].marker or _is_title(block[-1], next_line):
        return False
    if CLAUSE_END.search(line):
        return True
    is_next_terminated = any(re.search("[.!?。！？]", other.text) for other in next_block)
    if next_line[0].islower():
        return is_next_terminated or len(block) == len(next_block) == 1
    if max(map(_measure_width, (line, next_line))) > MAX_VERSE_WIDTH:
        return False
    are_stanzas = len(block) > 1 and len(next_block) > 1
    is_punctuated = any(re.search("[,;.，；。]", other.text) for other in block)
    if are_stanzas:
        return is_punctuated and is_next_terminated
    return bool(CLAUSE_START.match(next_line))


def _has_continuation(line: str, next_line: str) -> bool:
    """Return whether the words around a line break show that the sentence goes on."""
    if next_line[0].islower():
        return True
    if ends_sentence(line):
        return bool(re.search(r"\b[A-Z][a-z]{0,3}\.$", line))  # perhaps an abbreviation
    return bool(CLAUSE_END.search(line) or CLAUSE_START.match(next_line))


def _is_title(line: Line, next_line: str) -> bool:
    if (line.marker or "").startswith("#") or re.fullmatch("《.*》", line.text):
        return True
    words = line.text.split()
    if len(words) > MAX_TITLE_WORDS or not line.text[-1].isalnum() or next_line[0].islower():
        return False
    lower_case_words = [word for word in words if word[0].islower()]
    is_title_case = all(len(word) <= MAX_MINOR_WORD_LENGTH for word in lower_case_words)
    return is_title_case and words[-1][0].isupper() and 2 * len(lower_case_words) <= len(words)


def _estimate_wrap_width(lines: Sequence[str]) -> int | None:
    """Return the column at which `lines` are wrapped, or None if they are not wrapped prose."""
    width = max(map(_measure_width, lines))
    open_widths = [_measure_width(line) for line in lines[:-1] if not ends_sentence(line)]
    if not MIN_WRAP_WIDTH <= width <= MAX_WRAP_WIDTH or not open_widths:
        return None
    if all(line[0].isupper() for line in lines):  # verse, or one sentence on each line
        return None
    return width if median_high(open_widths) >= FULL_LINE_RATIO * width else None


def _is_list(lines: Sequence[str]) -> bool:
    """Return whether each line is a sentence or a paragraph of its own, as opposed to verse."""
    if max(map(_measure_width, lines)) > MAX_WRAP_WIDTH:
        return True
    terminated_ratio = sum(map(ends_sentence, lines)) / len(lines)
    if terminated_ratio:
        return len(lines) >= MIN_LIST_LINES and terminated_ratio >= MIN_LIST_TERMINATED_RATIO
    if HAN_CHARACTER.search(lines[0]):  # no letter case shows where a sentence starts
        return len(lines) > MAX_UNPUNCTUATED_STANZA_LINES
    continuation_count = sum(_has_continuation(*pair) for pair in pairwise(lines))
    return continuation_count < MIN_VERSE_CONTINUATION_RATIO * (len(lines) - 1)


def _measure_width(line: str) -> int:
    """Return the number of columns, of which a Chinese character takes two."""
    return len(line) + len(HAN_CHARACTER.findall(line))
