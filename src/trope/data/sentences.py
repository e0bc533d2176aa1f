"""Splitting text into sentences, with their exact offsets."""

import re
from collections.abc import Iterable, Iterator
from itertools import pairwise

from trope.data.line_breaks import Span, iter_passages
from trope.data.text import MAX_SENTENCE_CHARACTERS

FOOTNOTE_MARK = r"(?<=[a-z]{3}[.!?])\d{1,3}(?=\s+[A-Z])"
# sentencex never splits inside a quotation or brackets, and takes a blank line for a boundary.
MASKED_TEXT = re.compile(
    r"""[\s"“”«»‘「」『』()（）]|(?<![A-Za-z])['’]|['’](?![A-Za-z])|""" + FOOTNOTE_MARK
)
CLOSING_MARKS = re.compile(r"""(?:[”’»」』）)]|["'](?!\w))*""" + f"(?:{FOOTNOTE_MARK})?")
UNFINISHED_END = re.compile(r"""[!?]$|["'”’»)]$""")
"""Does not end a sentence before a lower-case word, as in `"Really?" he asked`."""
LETTER = re.compile(r"[^\W\d_]")
SPLIT_POINTS = tuple(map(re.compile, (r"\n\s*\n", "[;；:：]", r"\n", "[,，、]", r"\s")))
"""Where a text that is too long to be a sentence is split, in order of preference."""


def split_sentences(text: str, boundaries: Iterable[int] = ()) -> list[Span]:
    """Return the span of each sentence, in order, without the whitespace around it.

    A span has at least one letter and at most `MAX_SENTENCE_CHARACTERS` characters.

    Args:
        text: Prose or verse, in any language.
        boundaries: Offsets that no sentence crosses, such as the ends of a heading.
    """
    sentences: list[Span] = []
    for start, end in pairwise(sorted({0, *boundaries, len(text)})):
        for passage in iter_passages(text, Span(start, end)):
            for sentence in _split_passage(text, passage):
                sentences += _limit_length(text, sentence)
    return [span for span in sentences if LETTER.search(text, *span)]


def _split_passage(text: str, passage: Span) -> list[Span]:
    spans: list[Span] = []
    for start, end in pairwise([passage.start, *_iter_sentence_ends(text, passage), passage.end]):
        span = _strip_span(text, start, end)
        if span.start == span.end:
            continue
        if spans and text[span.start].islower() and UNFINISHED_END.search(text, *spans[-1]):
            spans[-1] = Span(spans[-1].start, span.end)
        else:
            spans.append(span)
    return spans


def _iter_sentence_ends(text: str, passage: Span) -> Iterator[int]:
    from sentencex import get_sentence_boundaries

    masked = MASKED_TEXT.sub(lambda match: " " * len(match[0]), text[passage.start : passage.end])
    # The English rules include every script's sentence terminators.
    for boundary in get_sentence_boundaries("en", masked):
        if sentence := boundary["text"].rstrip():
            end = passage.start + boundary["start_index"] + len(sentence)
            closing_marks = CLOSING_MARKS.match(text, end, passage.end)
            yield closing_marks.end() if closing_marks else end


def _limit_length(text: str, span: Span) -> Iterator[Span]:
    while span.end - span.start > MAX_SENTENCE_CHARACTERS:
        end = _find_split_point(text, span.start)
        yield _strip_span(text, span.start, end)
        span = _strip_span(text, end, span.end)
    yield span


def _find_split_point(text: str, start: int) -> int:
    limit = start + MAX_SENTENCE_CHARACTERS
    for pattern in SPLIT_POINTS:
        if matches := list(pattern.finditer(text, start, limit)):
            return matches[-1].end()
    return limit


def _strip_span(text: str, start: int, end: int) -> Span:
    while start < end and text[start].isspace():
        start += 1
    while start < end and text[end - 1].isspace():
        end -= 1
    return Span(start, end)
