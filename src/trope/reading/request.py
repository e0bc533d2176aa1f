"""One sentence to read, and the user message that asks a chat model for its reading."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from trope.data.text import detect_language, normalize_sentence, validate_text
from trope.errors import TropeError
from trope.models.chat.base import StructuredOutput
from trope.reading.languages import CULTURE_NAMES, guess_language
from trope.reading.options import ReadingOptions
from trope.reading.record import MAX_SCENE_WORDS, Reading

MAX_CONTEXT_CHARACTERS = 8000

ContextInput = str | Iterable[str | None] | None
"""One context for all sentences, or a context or None for each."""


@dataclass(frozen=True)
class ReadingRequest:
    """One sentence to read, with the state of its retries.

    Attributes:
        text: the normalized sentence.
        options: the culture, the composition and the limit of the scene.
        context: neighbouring sentences or notes on characters.
        is_for_student: whether the model is distilled, and so knows only a `Reading`'s own fields.
        user_fields: values that the user gave. They are neither validated nor changed.
        retained_fields: values kept from an earlier output.
        previous_outputs: the concepts that this one must differ from.
        rejected_scene: the scene to rewrite.
        scene_feedback: what is wrong with `rejected_scene`.
        retry_feedback: why the previous output failed validation.
    """

    text: str
    options: ReadingOptions = field(default_factory=ReadingOptions)
    context: str = ""
    is_for_student: bool = False
    user_fields: StructuredOutput = field(default_factory=dict)
    retained_fields: StructuredOutput = field(default_factory=dict)
    previous_outputs: tuple[StructuredOutput, ...] = ()
    rejected_scene: str = ""
    scene_feedback: str = ""
    retry_feedback: str = ""

    @property
    def needs_translation(self) -> bool:
        """Whether the output has fields for a sentence that may not be in English."""
        if self.is_for_student:
            return detect_language(self.text) == "zh"
        return guess_language(self.text) != "en"

    def format_message(self) -> str:
        """Return the user message. Its first line is the sentence, which is all a student reads."""
        lines = [self.text]
        if self.context:
            lines.append(f"Context: {self.context}")
        if self.options.culture in CULTURE_NAMES:
            lines.append(f"Say what it means for {CULTURE_NAMES[self.options.culture]} readers.")
        if self.options.max_scene_words != MAX_SCENE_WORDS:
            lines.append(f"The scene may have up to {self.options.max_scene_words} words.")
        for output in self.previous_outputs:
            lines.append(f"Already used: {output['grounding']} {output['scene']}")
        if self.previous_outputs:
            lines.append("Find a different concept, with another action, objects and setting.")
        if self.rejected_scene:
            lines.append(f"Rejected scene: {self.rejected_scene}")
            lines.append(f"Write a new scene that fixes this: {self.scene_feedback}")
        if self.retry_feedback:
            lines.append(f"Your last answer failed, because {self.retry_feedback}. Answer again.")
        return "\n".join(lines)


def list_contexts(context: ContextInput, text_count: int) -> list[str | None]:
    """Return the context of each of `text_count` sentences.

    Raises:
        TropeError: if `context` is a list of another length.
    """
    if context is None or isinstance(context, str):
        return [context] * text_count
    contexts = list(context)
    if len(contexts) != text_count:
        raise TropeError(
            f"`context` has {len(contexts)} items for {text_count} sentences."
            " Give one string, or a string or None for each sentence."
        )
    return contexts


def create_request(text: object, context: object, options: ReadingOptions) -> ReadingRequest:
    """Validate and normalize a user's `text` and `context`.

    Raises:
        TropeError: if either is not a string or is too long, or `text` has no words.
    """
    if not isinstance(text, str):  # such as None or NaN, a DataFrame column's missing values
        raise TropeError(f"The text is {text!r:.50}, not a string. Give a sentence.")
    if not isinstance(context, str | None):
        raise TropeError(f"`context` is {context!r:.50}, not a string. Give a string or None.")
    context_line = " ".join((context or "").split())
    validate_text(context_line, MAX_CONTEXT_CHARACTERS, "context")
    sentence = normalize_sentence(text)
    return ReadingRequest(sentence, options, context_line, user_fields=options.get_user_fields())


def create_rewrite_request(reading: Reading, feedback: str, max_scene_words: int) -> ReadingRequest:
    """Create a request for a new scene, in which the other fields of `reading` are fixed.

    Raises:
        TropeError: if `feedback` has no words, or `max_scene_words` is out of range.
    """
    user_fields: StructuredOutput = {
        "kind": "literal" if reading.literal else "metaphor",
        "tenor": reading.tenor,
        "vehicle": list(reading.vehicle),
        "grounding": reading.grounding,
        "draw_vehicle": bool(reading.vehicle and not reading.excluded),
    }
    if reading.excluded and reading.excluded != reading.vehicle:
        user_fields["english"] = list(reading.excluded)
    return ReadingRequest(
        reading.text,
        ReadingOptions(composition=reading.composition, max_scene_words=max_scene_words),
        user_fields=user_fields,
        rejected_scene=reading.scene,
        scene_feedback=normalize_sentence(feedback, "feedback"),
    )
