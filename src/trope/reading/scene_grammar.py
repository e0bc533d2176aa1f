"""The grammar of a scene, which makes a local model name what the scene has to show."""

import re

from trope.models.chat.base import StructuredOutput
from trope.reading import domains
from trope.reading.record import MAX_SCENE_WORDS
from trope.reading.request import ReadingRequest
from trope.reading.words import mentions_phrase

MIN_SCENE_WORDS = 6

WORD_ENDING_PATTERN = "[A-Za-zß-öø-ÿ0-9'-]{0,19}"  # with the accents of "café" and "José"
WORD_PATTERN = f"[A-Za-z0-9]{WORD_ENDING_PATTERN}"
CAPITALIZED_WORD_PATTERN = f"[A-Z]{WORD_ENDING_PATTERN}"
CONNECTIVE_PATTERNS = {
    "meaning": "as|with|beside",
    "fusion": "as|shaped like|made of|turning into",
    "juxtaposition": "beside|next to",
}
PLURAL_PATTERN = re.compile("[^isu]s$")
BOUNDARY_PATTERNS = (" (while|as) ", ", ", " (and|with|in|on|at|to|of) ")


def create_sentence_grammar(min_words: int, max_words: int, punctuation: str = ",") -> str:
    """Create the grammar of a JSON string that holds one English sentence.

    Args:
        min_words: the minimum number of words.
        max_words: the maximum number of words.
        punctuation: the characters of which one may follow a word.
    """
    other_words = f"([{punctuation}]? {WORD_PATTERN}){{{min_words - 1},{max_words - 1}}}"
    return f'value: /"{CAPITALIZED_WORD_PATTERN}{other_words}\\.?"/'


def build_scene_grammar(request: ReadingRequest, output: StructuredOutput) -> str:
    """Allow one sentence, with the opening that `request` requires."""
    max_words = request.options.max_scene_words
    # Otherwise the model keeps to the length of its examples.
    min_words = max(MIN_SCENE_WORDS, min(MAX_SCENE_WORDS, max_words - MAX_SCENE_WORDS))
    punctuation = ",:" if request.is_for_student else ","  # it learned `prefix_missing_tenor`
    grammar = create_sentence_grammar(min_words, max_words + 1, punctuation)  # see `trim_scene`
    phrases = domains.list_required_phrases(request, output)
    is_composite = request.options.composition != "meaning" and len(phrases) == 2
    if not is_composite and not request.retry_feedback:
        return grammar
    patterns = [_build_subject_pattern(phrase, output["grounding"]) for phrase in phrases]
    opening = f"({CONNECTIVE_PATTERNS[request.options.composition]}) ".join(patterns)
    return f'value: SCENE\n{grammar.replace("value", "SCENE")} & /"{opening}.*/'


def trim_scene(scene: str, max_words: int) -> str:
    """Remove the last clause or phrase of a scene that has one word more than `max_words`.

    The grammar stops a scene there, in the middle of a phrase. Any other scene is unchanged.
    """
    if len(scene.split()) != max_words + 1:
        return scene
    clauses = _cut_at_boundary(scene, max_words)
    return f"{clauses}." if clauses else scene


def prefix_missing_tenor(request: ReadingRequest, output: StructuredOutput) -> str:
    """Return the scene, after its tenor if it lacks only that: "Inflation: A pensioner ...".

    Such a scene usually shows an abstract tenor by its effects, and a small model that is forced to
    use the word spoils it with "an inflation clock".
    """
    scene, tenor = output["scene"], domains.get_english_tenor(output)
    missing_phrases = domains.list_missing_phrases(request, output, scene)
    if len(missing_phrases) != 1 or not mentions_phrase(tenor, missing_phrases[0]):
        return scene
    subject = missing_phrases[0]
    max_words = request.options.max_scene_words - len(subject.split())
    if len(scene.split()) > max_words:
        clauses = _cut_at_boundary(scene, max_words)
        if not clauses:
            return scene
        scene = f"{clauses}."
    return f"{subject[0].upper()}{subject[1:]}: {scene}"


def _cut_at_boundary(scene: str, max_words: int) -> str:
    """Return from half of `max_words` to all, up to the strongest boundary, or "" if none."""
    start = " ".join(scene.split()[: max_words + 2])
    for boundary_pattern in BOUNDARY_PATTERNS:
        match = re.match(f"(.*){boundary_pattern}", start)
        if match and max_words // 2 <= len(match[1].split()) <= max_words:
            return match[1].rstrip(",")
    return ""


def _build_subject_pattern(phrase: str, grounding: str) -> str:
    """Match `phrase` with an article that fits it, and the space after it."""
    words = _normalize_phrase(phrase)
    forms = [f"{words}s?", f"{words[0].upper()}{words[1:]}s?"]
    # An abstract noun takes no article: "Time fades a photograph", and not "A time clock".
    if not grounding.lower().startswith(phrase.lower()):
        indefinite_article = "[Aa]n" if words[0].lower() in "aeio" else "[Aa]"
        forms.append(f"[Tt]he {words}")
        if not PLURAL_PATTERN.search(words):
            forms.append(f"{indefinite_article} {words}")
    return f"({'|'.join(forms)}),? "


def _normalize_phrase(phrase: str) -> str:
    """Return the words of `phrase` in the characters that a scene can have."""
    return " ".join(re.findall(WORD_PATTERN, phrase.replace("’", "'")))
