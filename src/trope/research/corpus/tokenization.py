"""Word segmentation. Chinese has no spaces, so it needs a dictionary."""

import re

from trope.data.text import HAN

_HAN_CHARACTER = re.compile(f"[{HAN}]")
_WORD_CHARACTER = re.compile(r"[^\W_]")


def split_words(text: str) -> list[str]:
    """Return the words of `text`, without tokens that are only punctuation."""
    tokens = text.split()
    if _HAN_CHARACTER.search(text):
        import rjieba

        tokens = rjieba.cut(text)
    return list(filter(_WORD_CHARACTER.search, tokens))
