"""The questions that the vision judge asks about an image, made from a reading."""

from collections.abc import Mapping
from dataclasses import dataclass

from trope.illustration.judging_meanings import list_meanings
from trope.reading.record import Reading
from trope.reading.words import extract_content_words, extract_distinct_words, mentions_phrase

MEANING_LABELS = "ABCD"
PERSONAL_PRONOUNS = frozenset(
    ["i", "me", "you", "he", "him", "she", "her", "we", "us", *"我你他她", "我们", "他们"]
)


@dataclass(frozen=True)
class Question:
    """A multiple-choice question about an image.

    Attributes:
        text: the user message. It does not reveal `expected_answer`.
        reasons: for each valid answer, the sentence that reports it to the user.
        expected_answer: the answer that passes.
        correction: the instruction for rewriting the scene after any other answer.
    """

    text: str
    reasons: Mapping[str, str]
    expected_answer: str
    correction: str


def create_questions(reading: Reading, closest_quality: str) -> list[Question]:
    """Return the questions about the tenor, each vehicle and the meaning, in that order.

    Args:
        reading: what the image should convey.
        closest_quality: as in `list_meanings`.
    """
    questions = []
    if reading.tenor.lower() in PERSONAL_PRONOUNS:
        questions.append(_create_tenor_question("person"))
    elif extract_content_words(reading.tenor):  # not empty, and not a pronoun such as "it"
        questions.append(_create_tenor_question(reading.tenor))

    for vehicle in reading.excluded:
        questions.append(_create_absence_question(_remove_tenor(vehicle, reading.tenor)))
    if reading.composition != "meaning":
        for vehicle in reading.vehicle:
            questions.append(_create_presence_question(_remove_tenor(vehicle, reading.tenor)))

    questions.append(_create_meaning_question(reading.grounding, closest_quality))
    return questions


def _create_tenor_question(tenor: str) -> Question:
    # The question has no quotation marks, with which a small model looks for the written word.
    return Question(
        text=f"Does the image depict or symbolize this: {tenor}? Answer yes or no.",
        reasons={"yes": f'It shows "{tenor}".', "no": f'It does not show "{tenor}".'},
        expected_answer="yes",
        correction=f'Make "{tenor}" the main subject, large and easy to recognize.',
    )


def _create_absence_question(vehicle: str) -> Question:
    return Question(
        text=f'Does the image literally show "{vehicle}"? Answer yes or no.',
        reasons={
            "yes": f'It shows "{vehicle}", which should be left out.',
            "no": f'It leaves out "{vehicle}", as intended.',
        },
        expected_answer="no",
        correction="Choose objects and a setting that do not suggest it.",
    )


def _create_presence_question(vehicle: str) -> Question:
    return Question(
        text=f"Does the image depict this: {vehicle}? Answer yes or no.",
        reasons={"yes": f'It shows "{vehicle}".', "no": f'It does not show "{vehicle}".'},
        expected_answer="yes",
        correction=f'Make "{vehicle}" large and easy to recognize.',
    )


def _create_meaning_question(grounding: str, closest_quality: str) -> Question:
    meanings = dict(zip(MEANING_LABELS, list_meanings(grounding, closest_quality), strict=True))
    expected_label = next(label for label in meanings if meanings[label] == grounding)

    lines = ["Which meaning does the image convey best?"]
    reasons = {}
    for label, meaning in meanings.items():
        lines.append(f"{label}. {meaning}")
        reasons[label] = f"It conveys {_quote(meaning)} rather than {_quote(grounding)}."
    reasons[expected_label] = f"It conveys {_quote(grounding)}, as intended."
    lines.append("Answer with the letter.")
    return Question(
        text="\n".join(lines),
        reasons=reasons,
        expected_answer=expected_label,
        correction="Show the intended meaning with a stronger action and expression.",
    )


def _remove_tenor(vehicle: str, tenor: str) -> str:
    """Return "blanket" for "blanket of snow", since any image of the tenor shows the snow."""
    if not mentions_phrase(vehicle, tenor):
        return vehicle
    return " ".join(extract_distinct_words(vehicle, tenor)) or vehicle


def _quote(sentence: str) -> str:
    return '"' + sentence.removesuffix(".") + '"'
