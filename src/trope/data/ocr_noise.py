"""Removing the fragments that OCR reads in logos, icons and textures."""

import re

from trope.data.text import HAN

_WORD = re.compile(rf"[^\W\d_]{{3}}|[{HAN}].*[{HAN}]")
_SHORT_PHRASE = re.compile(r"[^\W\d_]{2} \w|\w&\w|\d ?[%元折]|[$€£¥￥] ?\d")
"""Such as "Go on", "P&G", "50%" or "$9"."""


def remove_ocr_noise(text: str) -> str:
    """Return the distinct lines of `text` that have a word, a price or a percentage."""
    lines = dict.fromkeys(line.strip() for line in text.splitlines())
    return "\n".join(line for line in lines if _WORD.search(line) or _SHORT_PHRASE.search(line))
