"""The image model's prompt, truncated to fit its text encoder."""

from dataclasses import dataclass
from typing import Any

from trope.reading.record import Reading

MIN_SCENE_WORD_COUNT = 8
SCENE, GROUNDING, STYLE = range(3)


@dataclass(frozen=True)
class Prompt:
    """A prompt's three sentences, any of which may be empty.

    Attributes:
        truncated_text: the words that were removed to fit the text encoder.
    """

    scene: str
    grounding: str
    style: str
    truncated_text: str = ""

    @property
    def content(self) -> str:
        """The part that is parsed. The style follows it, so it changes no earlier token."""
        return f"{self.scene} {self.grounding}".strip()

    @property
    def text(self) -> str:
        """The whole prompt."""
        return f"{self.content} {self.style}".strip()

    @property
    def notes(self) -> tuple[str, ...]:
        """Messages for `Illustration.notes`."""
        if not self.truncated_text:
            return ()
        return (f"Cut from the prompt to fit the text encoder: {self.truncated_text}",)


def compose_prompt(
    scene: str,
    grounding: str,
    style: str | None = None,
    tokenizer: Any = None,
    max_tokens: int | None = None,
) -> Prompt:
    """Join the scene, the grounding and the style.

    Args:
        scene: its last words are the first to be removed from a prompt that is too long.
        grounding: the literal meaning.
        style: an optional suffix, such as "ink wash".
        tokenizer: counts the tokens. None disables truncation.
        max_tokens: the limit. By default, the tokenizer's `model_max_length`.
    """
    parts = [scene.split(), grounding.split(), (style or "").split()]
    word_counts = [len(words) for words in parts]
    prompt = _truncate_parts(parts, word_counts)
    if tokenizer is None:
        return prompt
    max_tokens = max_tokens or tokenizer.model_max_length
    while _count_tokens(prompt.text, tokenizer) > max_tokens:
        is_scene_long = _count_tokens(prompt.scene, tokenizer) > max_tokens // 2
        word_counts[SCENE if is_scene_long else _select_part_to_shorten(word_counts)] -= 1
        prompt = _truncate_parts(parts, word_counts)
    return prompt


def compose_negative_prompt(reading: Reading, keep_vehicle: bool) -> str:
    """Join what the image must not show."""
    return "" if keep_vehicle else ", ".join(reading.excluded)


def _truncate_parts(parts: list[list[str]], word_counts: list[int]) -> Prompt:
    sentences = []
    removed_words = []
    for words, count in zip(parts, word_counts, strict=True):
        sentences.append(_terminate_sentence(" ".join(words[:count])))
        removed_words += words[count:]
    return Prompt(sentences[SCENE], sentences[GROUNDING], sentences[STYLE], " ".join(removed_words))


def _select_part_to_shorten(word_counts: list[int]) -> int:
    """Select the scene while it is long, and then the longer of the other two parts."""
    if word_counts[SCENE] > MIN_SCENE_WORD_COUNT:
        return SCENE
    longer_part = GROUNDING if word_counts[GROUNDING] >= word_counts[STYLE] else STYLE
    return longer_part if word_counts[longer_part] else SCENE


def _terminate_sentence(sentence: str) -> str:
    if not sentence or sentence.endswith((".", "!", "?", "。")):
        return sentence
    return sentence.rstrip(",;:") + "."


def _count_tokens(text: str, tokenizer: Any) -> int:
    return len(tokenizer(text=text, verbose=False).input_ids)
