"""Hard negatives: statements that differ from a metaphor only in its tenor, or only its vehicle."""

import random
import re
from collections.abc import Sequence

from trope.data.text import detect_language
from trope.reading.record import Reading
from trope.reading.words import mentions_phrase

NEGATIVES_PER_ROLE = 2
REPLACEMENT_SAMPLE_SIZE = 50


def create_negatives(readings: Sequence[Reading], seed: int) -> list[list[tuple[str, str]]]:
    """Replace each reading's tenor or vehicle with those of other readings.

    Returns:
        For each reading, up to four pairs of a kind and a statement. A tenor or a vehicle that
        does not occur in its sentence gives none.
    """
    rng = random.Random(seed)
    negatives: list[list[tuple[str, str]]] = [[] for _ in readings]
    for role in ("tenor", "vehicle"):
        matches = [_find_role(reading, role) for reading in readings]
        phrases = sorted({match[0].lower() for match in matches if match})
        for index, match in enumerate(matches):
            text = readings[index].text
            sample = rng.sample(phrases, min(len(phrases), REPLACEMENT_SAMPLE_SIZE))
            if match is None:
                continue
            replacements = [phrase for phrase in sample if _is_replacement(phrase, text)]
            for phrase in replacements[:NEGATIVES_PER_ROLE]:
                statement = text[: match.start()] + phrase + text[match.end() :]
                negatives[index].append((f"negative {role}", statement))
    return negatives


def _is_replacement(phrase: str, text: str) -> bool:
    """Return whether `phrase` is in the language of `text` and does not occur in it."""
    if detect_language(phrase) != detect_language(text):
        return False
    return phrase not in text and not mentions_phrase(text, phrase)


def _find_role(reading: Reading, role: str) -> re.Match[str] | None:
    """Find the first of the role's phrases that occurs in the sentence as whole words."""
    phrases = reading.vehicle if role == "vehicle" else re.split("[,;]", reading.tenor)
    for phrase in filter(None, map(str.strip, phrases)):
        match = re.search(f"(?i)(?<![a-z]){re.escape(phrase)}(?![a-z])", reading.text)
        if match:
            return match
    return None
