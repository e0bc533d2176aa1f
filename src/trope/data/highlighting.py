"""Locating phrases in a text, so that a template can mark them."""

import re
from collections.abc import Iterable
from itertools import groupby
from typing import NamedTuple

from trope.data.text import HAN

# Chinese has no spaces, so a phrase may begin or end next to any Chinese character.
_SPACED_SCRIPT_LETTER = rf"[^\W\d_{HAN}]"
_WORD_BOUNDARY = rf"(?!(?<={_SPACED_SCRIPT_LETTER}){_SPACED_SCRIPT_LETTER})"


class TextSegment(NamedTuple):
    """A run of text, with the label of the phrase that it matches, or None."""

    text: str
    label: str | None


def find_phrase_spans(text: str, phrase: str) -> list[tuple[int, int]]:
    """Return the start and end of each whole-word match of `phrase`, ignoring case and spacing."""
    words = phrase.split()
    if not words:
        return []
    pattern = _WORD_BOUNDARY + r"\s+".join(map(re.escape, words)) + _WORD_BOUNDARY
    return [match.span() for match in re.finditer(pattern, text, re.IGNORECASE)]


def segment_text(text: str, labeled_phrases: Iterable[tuple[str, str]]) -> list[TextSegment]:
    """Split a text at the boundaries of the phrases that occur in it.

    Args:
        text: the text to split.
        labeled_phrases: (phrase, label) pairs. Where two phrases overlap, the later one wins.

    Returns:
        Segments that concatenate to `text`.
    """
    character_labels: list[str | None] = [None] * len(text)
    for phrase, label in labeled_phrases:
        for start, end in find_phrase_spans(text, phrase):
            character_labels[start:end] = [label] * (end - start)
    segments = []
    start = 0
    for run_label, run in groupby(character_labels):
        end = start + len(list(run))
        segments.append(TextSegment(text[start:end], run_label))
        start = end
    return segments
