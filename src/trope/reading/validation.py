"""The conditions that a model's output must meet to become a reading."""

import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass

from trope.data.text import normalize_text
from trope.models.chat.base import StructuredOutput
from trope.reading import domains
from trope.reading.request import ReadingRequest
from trope.reading.words import (
    contains_phrase,
    extract_distinct_words,
    mentions_phrase,
)

MAX_VEHICLE_WORDS = 9
MAX_VEHICLE_CHARACTERS = 60
MAX_VEHICLE_WIDE_CHARACTERS = 16
MIN_ASCII_FRACTION = 0.8
MIN_NEW_WORD_FRACTION = 0.5


@dataclass(frozen=True)
class ValidationIssue:
    """One violated condition.

    Attributes:
        field_name: the field to generate again.
        message: the cause. The model receives it as retry feedback.
        is_fatal: whether the output is unusable. Other issues come from comparisons of words that
            a right reading can fail, so they cause one retry and never an error.
    """

    field_name: str
    message: str
    is_fatal: bool = True


def list_issues(request: ReadingRequest, output: StructuredOutput) -> list[ValidationIssue]:
    """Return the issues of `output` in field order, except in the fields that the user gave."""
    issues = [
        *_iter_interpretation_issues(request, output),
        *_iter_scene_issues(request, output),
        *_iter_repetition_issues(request, output),
    ]
    return [issue for issue in issues if issue.field_name not in request.user_fields]


def is_short_phrase(phrase: str) -> bool:
    """Return whether `phrase` is short enough for a vehicle."""
    widths = [unicodedata.east_asian_width(character) for character in phrase]
    return (
        len(phrase.split()) <= MAX_VEHICLE_WORDS
        and len(phrase) <= MAX_VEHICLE_CHARACTERS
        and widths.count("W") <= MAX_VEHICLE_WIDE_CHARACTERS
    )


def _iter_interpretation_issues(
    request: ReadingRequest, output: StructuredOutput
) -> Iterator[ValidationIssue]:
    if not output["tenor"].strip():
        yield ValidationIssue("tenor", "the tenor is empty")
    for vehicle in output["vehicle"]:
        if not contains_phrase(request.text, vehicle):
            yield ValidationIssue("vehicle", f"the vehicle {vehicle!r} is not in the sentence")
        if not is_short_phrase(vehicle):
            yield ValidationIssue("vehicle", f"the vehicle {vehicle!r} is not a short phrase")
        if normalize_text(vehicle) == normalize_text(request.text):  # which is right for an idiom
            yield ValidationIssue("vehicle", "the vehicle is the whole sentence", is_fatal=False)
    if output["vehicle"] and "english" in output and not _has_translations(output):
        yield ValidationIssue("english", "the vehicles are not translated into English")
    if not _is_english(output["grounding"]):
        yield ValidationIssue("grounding", "the grounding is not an English sentence")
    for previous_output in request.previous_outputs:
        if normalize_text(output["grounding"]) == normalize_text(previous_output["grounding"]):
            yield ValidationIssue("grounding", "that grounding was given already")


def _iter_scene_issues(
    request: ReadingRequest, output: StructuredOutput
) -> Iterator[ValidationIssue]:
    scene, max_words = output["scene"], request.options.max_scene_words
    if not _is_english(scene):
        yield ValidationIssue("scene", "the scene is not an English sentence")
    if len(scene.split()) > max_words:
        yield ValidationIssue("scene", f"the scene has more than {max_words} words")
    for vehicle in domains.get_excluded_vehicles(output):
        words = domains.extract_vehicle_words(vehicle, output)
        shown_words = [word for word in words if mentions_phrase(scene, word)]
        if shown_words:  # one word of several may be innocent: "little", of "little cat feet"
            message = f"the scene shows the vehicle {vehicle!r}"
            yield ValidationIssue("scene", message, is_fatal=shown_words == words)
    for phrase in domains.list_missing_phrases(request, output, scene):
        yield ValidationIssue("scene", f"the scene does not show {phrase!r}", is_fatal=False)


def _iter_repetition_issues(
    request: ReadingRequest, output: StructuredOutput
) -> Iterator[ValidationIssue]:
    scene = output["scene"]
    if request.rejected_scene and normalize_text(scene) == normalize_text(request.rejected_scene):
        yield ValidationIssue("scene", "the scene is the rejected one")
    required_text = " ".join(domains.list_required_phrases(request, output))
    optional_words = extract_distinct_words(scene, required_text)
    has_same_grounding = "grounding" in request.user_fields
    for previous_output in request.previous_outputs:
        new_words = extract_distinct_words(" ".join(optional_words), previous_output["scene"])
        if len(new_words) < MIN_NEW_WORD_FRACTION * len(optional_words):
            message = "the scene repeats one that was used already"
            yield ValidationIssue("scene", message, is_fatal=has_same_grounding)


def _has_translations(output: StructuredOutput) -> bool:
    if output["english"]:
        return _is_english(" ".join(output["english"]))
    is_english_text = output.get("language", "") in ("", "en")
    return is_english_text and _is_english(" ".join(output["vehicle"]))


def _is_english(text: str) -> bool:
    """Return whether most letters of `text` are ASCII. A name may be in another script."""
    letters = [character for character in text if character.isalpha()]
    ascii_count = sum(letter.isascii() for letter in letters)
    return ascii_count > MIN_ASCII_FRACTION * len(letters)
