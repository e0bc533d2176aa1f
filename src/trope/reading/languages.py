"""The language of a sentence, which is the default culture of its reading."""

import re

from trope.data.text import detect_language

CULTURE_NAMES = {
    "en": "English-speaking",
    "zh": "Chinese",
    "ar": "Arabic-speaking",
    "bn": "Bengali",
    "cs": "Czech",
    "da": "Danish",
    "de": "German",
    "el": "Greek",
    "es": "Spanish-speaking",
    "fa": "Persian",
    "fi": "Finnish",
    "fr": "French",
    "he": "Hebrew-speaking",
    "hi": "Hindi-speaking",
    "id": "Indonesian",
    "it": "Italian",
    "ja": "Japanese",
    "ko": "Korean",
    "nl": "Dutch",
    "no": "Norwegian",
    "pl": "Polish",
    "pt": "Portuguese-speaking",
    "ro": "Romanian",
    "ru": "Russian",
    "sv": "Swedish",
    "sw": "Swahili-speaking",
    "th": "Thai",
    "tr": "Turkish",
    "uk": "Ukrainian",
    "vi": "Vietnamese",
}
"""The cultures that a user can request, by the ISO 639-1 code of their language."""

# Words such as "a", "is" and "was" also occur in other languages, so they count only in pairs.
ENGLISH_PATTERN = re.compile(
    r"\b(the|and|with|this|that|his|she|you|your|our|they|their|were|from|its?|like|when"
    r"|(is|was|as|of|are) (an?|as))\b",
    re.IGNORECASE,
)
KANA_PATTERN = re.compile("[\u3041-\u30fa]")
HANGUL_PATTERN = re.compile("[\uac00-\ud7a3]")
LANGUAGE_TAG_PATTERN = re.compile(r"([a-z]{2,3})([-_]\w+)?")


def guess_language(text: str) -> str | None:
    """Return the ISO 639-1 code of `text`'s language, or None if only a model could tell it."""
    if KANA_PATTERN.search(text):
        return "ja"
    if HANGUL_PATTERN.search(text):
        return "ko"
    if detect_language(text) == "zh":
        return "zh"
    letters = "".join(filter(str.isalpha, text))
    return "en" if letters.isascii() and ENGLISH_PATTERN.search(text) else None


def parse_language_code(tag: str) -> str | None:
    """Return the code in a language tag, such as "pt" for "pt-BR", or None if it has none."""
    match = LANGUAGE_TAG_PATTERN.fullmatch(tag.strip().lower())
    return match[1] if match else None
