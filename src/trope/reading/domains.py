"""What the scene of a model's output must show and must not show, in English."""

from trope.models.chat.base import StructuredOutput
from trope.reading.request import ReadingRequest
from trope.reading.words import (
    extract_content_words,
    extract_distinct_words,
    mentions_compound,
    mentions_phrase,
)


def get_english_tenor(output: StructuredOutput) -> str:
    """Return the tenor's translation, or the tenor itself if there is none."""
    return output.get("english_tenor") or output["tenor"]


def get_english_vehicles(output: StructuredOutput) -> list[str]:
    """Return the vehicles' translations, or the vehicles themselves if there are none."""
    return output["vehicle"] and (output.get("english") or output["vehicle"])


def get_excluded_vehicles(output: StructuredOutput) -> list[str]:
    """Return the vehicles, in English, that the scene must not show."""
    return [] if output.get("draw_vehicle") else get_english_vehicles(output)


def extract_vehicle_words(vehicle: str, output: StructuredOutput) -> list[str]:
    """Return the content words that only `vehicle` has: "blanket" in "blanket of snow".

    If the tenor has all of them, all are returned.
    """
    distinct_words = extract_distinct_words(vehicle, get_english_tenor(output))
    return distinct_words or extract_content_words(vehicle)


def list_excluded_words(output: StructuredOutput) -> list[str]:
    """Return the words that the scene must not contain."""
    words = []
    for vehicle in get_excluded_vehicles(output):
        words += extract_vehicle_words(vehicle, output)
    return words


def list_required_phrases(request: ReadingRequest, output: StructuredOutput) -> list[str]:
    """Return the tenor, and the vehicle if it is drawn, without any word that is excluded.

    A pronoun gives no phrase, and neither does a word that has not been translated.
    """
    # A student writes only scenes like those that it learned, which need not name the tenor.
    phrases = [] if request.is_for_student else [get_english_tenor(output)]
    if output.get("draw_vehicle") and output["vehicle"]:
        phrases.append(output.get("source") or get_english_vehicles(output)[0])
    excluded_text = " ".join(list_excluded_words(output))
    required_phrases = []
    for phrase in phrases:
        words = extract_distinct_words(phrase, excluded_text)
        if words and all(word.isascii() for word in words):
            has_excluded_word = words != extract_content_words(phrase)
            required_phrases.append(" ".join(words) if has_excluded_word else phrase)
    return required_phrases


def list_missing_phrases(
    request: ReadingRequest, output: StructuredOutput, scene: str
) -> list[str]:
    """Return the required phrases of which `scene` has no word, alone or in a compound."""
    missing_phrases = []
    for phrase in list_required_phrases(request, output):
        if not mentions_phrase(scene, phrase) and not mentions_compound(scene, phrase):
            missing_phrases.append(phrase)
    return missing_phrases
