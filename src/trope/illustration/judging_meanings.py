"""The four meanings among which the vision judge chooses: the grounding and three distractors."""

import random
import re

from trope.reading.words import mentions_phrase

MEANING_COUNT = 4
OPPOSITE_QUALITY_PAIRS = (
    ("happy and cheerful", "sad and gloomy"),
    ("calm and peaceful", "angry and violent"),
    ("kind and gentle", "cruel and ruthless"),
    ("strong and powerful", "weak and fragile"),
    ("fast and lively", "slow and tired"),
    ("safe and comforting", "dangerous and frightening"),
    ("beautiful and graceful", "ugly and clumsy"),
    ("clear and orderly", "messy and confused"),
    ("free and open", "trapped and confined"),
    ("huge and abundant", "small and empty"),
    ("bright and warm", "dark and cold"),
    ("precious and important", "worthless and dull"),
)
OPPOSITE_QUALITIES = dict(OPPOSITE_QUALITY_PAIRS) | {
    second: first for first, second in OPPOSITE_QUALITY_PAIRS
}
SUBJECT_PATTERN = re.compile(r".{1,60}? (is|are|was|were|am)\b")
DEFAULT_SUBJECT = "The subject is"


def list_meanings(grounding: str, closest_quality: str) -> list[str]:
    """Return the grounding and three distractors, in an order that depends only on the arguments.

    A distractor has the grounding's subject, so that recognizing the subject answers nothing. One
    states the opposite of `closest_quality`, and the others state unrelated qualities.

    Args:
        grounding: the intended meaning.
        closest_quality: the key of `OPPOSITE_QUALITIES` that is most like `grounding`.
    """
    generator = random.Random(grounding)
    unrelated_qualities = []
    for pair in OPPOSITE_QUALITY_PAIRS:
        if closest_quality not in pair:
            unrelated_qualities.append(generator.choice(pair))
    generator.shuffle(unrelated_qualities)

    qualities = [OPPOSITE_QUALITIES[closest_quality], *unrelated_qualities]
    # A quality that the grounding names could be a second correct answer, so it goes last.
    qualities.sort(key=lambda quality: mentions_phrase(grounding, quality))

    match = SUBJECT_PATTERN.match(grounding)
    subject = match[0] if match else DEFAULT_SUBJECT
    distractors = [f"{subject} {quality}." for quality in qualities[: MEANING_COUNT - 1]]
    meanings = [grounding, *distractors]
    generator.shuffle(meanings)
    return meanings
