"""Validating and normalizing the text that users give."""

import re
import unicodedata

from trope.errors import TropeError

MAX_SENTENCE_CHARACTERS = 1000
MAX_AD_CHARACTERS = 20_000
HAN = "\u3400-\u9fff"
"""The Chinese characters, as the content of a regular expression's character class."""


def normalize_sentence(text: str, name: str = "text") -> str:
    """Return `text` on one line, with single spaces.

    Args:
        text: A sentence.
        name: What errors call it.

    Raises:
        TropeError: It has no letter or digit, or is too long to be a sentence.
    """
    line = " ".join(text.split())
    if not any(character.isalnum() for character in line):
        raise TropeError(f"The {name} has no words. Give a sentence, such as 'Time is a thief'.")
    validate_text(line, MAX_SENTENCE_CHARACTERS, name)
    return line


def validate_text(text: str, limit: int = MAX_AD_CHARACTERS, name: str = "text") -> None:
    """Raise `TropeError` if `text` has over `limit` characters or contains lone surrogates.

    Args:
        text: The text to check.
        limit: The maximum number of characters.
        name: What errors call the text.
    """
    if len(text) > limit:
        raise TropeError(
            f"The {name} has {len(text):,} characters, and the limit is {limit:,}."
            " Give one at a time."
        )
    if re.search("[\ud800-\udfff]", text):
        raise TropeError(f"The {name} is not valid Unicode. Pass it as UTF-8.")


def detect_language(text: str) -> str:
    """Return "zh" if Chinese characters outnumber words in Latin letters, and otherwise "en"."""
    han_count = len(re.findall(f"[{HAN}]", text))
    latin_word_count = len(re.findall("[A-Za-z]+", text))
    return "zh" if han_count > latin_word_count else "en"


def normalize_text(text: str) -> str:
    """Remove case, punctuation and layout, which identify the transcriber and not the content."""
    # Through upper case, so that a text and its upper-case form always fold to the same string.
    upper_case = unicodedata.normalize("NFKC", text).upper()
    folded = unicodedata.normalize("NFKC", upper_case.casefold())
    without_apostrophes = re.sub("['’`]", "", folded)
    words = re.sub(r"[\W_]+", " ", without_apostrophes).strip()
    return re.sub(f"(?<=[{HAN}]) | (?=[{HAN}])", "", words)
