"""The words that a local model must not generate in each field, as regular expressions."""

import re
from collections.abc import Iterable

from trope.models.chat.base import StructuredOutput
from trope.reading import domains
from trope.reading.request import ReadingRequest
from trope.reading.words import build_word_pattern, extract_distinct_words

# In a scene without the vehicle, a comparison would reintroduce it under another name.
COMPARISONS = (
    "like an?",
    "as if",
    "as though",
    "resembling",
    r"\w+-like",
    r"(turn|transform)(s|ing) (it|them|everything|the \w+) into",
)
# Stock phrases with which a small model makes its scenes alike.
FILLERS = (
    "symboli[sz](ing|ed)",
    "represent(ing|ed)",
    "(is )?(depicted|shown)",
    "dimly",
    "says",
    "in the background",
    "in front of",
    "a (group|pile|stack|mountain|sea|look) of",
)
PERSON_NOUNS = "person man woman"
COMPARISON_PATTERN = re.compile(
    r"\b[Aa]s (?!soon |well |far |much )(?P<adjective>[a-z]+(-[a-z]+)?) as "
)
IRONIC_VERDICT_PATTERN = re.compile(r"Is that (?P<adjective>[a-z-]+)\? No,")


def build_traits_pattern(request: ReadingRequest, output: StructuredOutput) -> str:
    """Ban the traits of earlier concepts, except the words of the sentence.

    After "as quiet as a drum", also ban the words with which a small model explains the irony away.
    """
    allowed_text = " ".join([request.text, *domains.get_english_vehicles(output)])
    conjunctions = ("but", "yet", "because") if COMPARISON_PATTERN.search(request.text) else ()
    return _build_pattern(_list_used_words(request, "traits", allowed_text), conjunctions)


def build_grounding_pattern(request: ReadingRequest, output: StructuredOutput) -> str:
    """Ban each vehicle's last word, and the words of earlier groundings except their subject."""
    words = []
    for vehicle in domains.get_english_vehicles(output):
        words += domains.extract_vehicle_words(vehicle, output)[-1:]
    subjects = f"{domains.get_english_tenor(output)} {PERSON_NOUNS}"
    words += _list_used_words(request, "grounding", subjects)
    phrases = list(COMPARISONS)
    # A small model can find that a drum is not quiet, and go on with "He is very quiet".
    if verdict := IRONIC_VERDICT_PATTERN.search(output.get("traits", "")):
        phrases.append(f"(?<!not )(?<!at all )(very )?(?<!not very ){verdict['adjective']}")
    return _build_pattern(words, phrases)


def build_scene_pattern(request: ReadingRequest, output: StructuredOutput) -> str:
    """Ban the excluded vehicles, and the words of earlier scenes except what must be shown."""
    subjects = " ".join(
        [*domains.list_required_phrases(request, output), PERSON_NOUNS, request.context]
    )
    words = domains.list_excluded_words(output) + _list_used_words(request, "scene", subjects)
    # A first rewrite may keep what was right in the rejected scene.
    if request.retry_feedback:
        words += extract_distinct_words(request.rejected_scene, subjects)
    phrases = FILLERS if output["draw_vehicle"] else FILLERS + COMPARISONS
    return _build_pattern(words, phrases)


def _list_used_words(request: ReadingRequest, field_name: str, allowed_text: str) -> list[str]:
    used_text = " ".join(output.get(field_name, "") for output in request.previous_outputs)
    return extract_distinct_words(used_text, allowed_text)


def _build_pattern(words: Iterable[str], phrases: Iterable[str] = ()) -> str:
    alternatives = "|".join(filter(None, [build_word_pattern(words), *phrases]))
    # The next character shows that the word is complete, and not the start of a longer one.
    return rf"(?:{alternatives})(?=\W)" if alternatives else ""
