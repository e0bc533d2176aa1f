"""Asking the reader for a document's recurring characters, and for one description of each."""

import json
import logging
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from trope.data.text import normalize_sentence
from trope.errors import TropeError
from trope.models.chat.base import (
    ChatModel,
    FewShotPrompt,
    Field,
    GenerationRequest,
    StructuredOutput,
)

MAX_CHARACTERS = 4
MAX_DESCRIPTION_WORDS = 14
NARRATOR = "I"
FIRST_PERSON = re.compile(r"\b(I|[Mm]y|me)\b|我")
DETAILS = re.compile(r",| (with|in|wearing|who|of|holding|carrying|dressed|and)\b")
NAMES_GRAMMAR = (
    f'value: "[]" | "[" NAME (", " NAME)~0..{MAX_CHARACTERS - 1} "]"\n'
    r'NAME: /"[^"\\\x00-\x20][^"\\\x00-\x1f]{0,29}"/'
)
DESCRIPTION_TERMINAL = f'/"an?( [A-Za-z][A-Za-z-]{{0,19}},?){{2,{MAX_DESCRIPTION_WORDS - 1}}}"/'
INSTRUCTIONS = (
    "An illustrator draws several pictures for this text, and each character must look the same in"
    " all of them. Reply in JSON.\n"
    "names: the people or animals who appear more than once, as the text writes them. A narrator"
    f' who takes part is "{NARRATOR}". Not groups, things, ideas or comparisons.\n'
    "descriptions: for each, in English, what it is and two visible features, in at most 12 words."
    " Keep what the text says literally of its looks, not in a metaphor, and invent the rest."
)
EXAMPLES: tuple[tuple[str, dict[str, list[str]]], ...] = (
    (
        "Old Ferris rowed us out. His white beard shook like a flag. I bailed, a schoolgirl in"
        " borrowed boots, and Ferris sang to me.",
        {
            "names": ["Ferris", NARRATOR],
            "descriptions": [
                "an old man with a white beard and a blue cap",
                "a small girl with black braids and big rubber boots",
            ],
        },
    ),
    (
        "Rents are a rising tide. Tenants are drowning, and the council is asleep at the wheel.",
        {"names": [], "descriptions": []},
    ),
)

logger = logging.getLogger("trope")


@dataclass(frozen=True)
class Character:
    """Someone who recurs in a document.

    Attributes:
        name: as the document writes it, or "I" for the narrator.
        description: an English noun phrase, such as "an old man with a white beard".
    """

    name: str
    description: str

    @property
    def label(self) -> str:
        """The description without its details: "an old man"."""
        detail_starts = [match.start() for match in DETAILS.finditer(self.description)]
        for start in detail_starts:
            # After one adjective, as in "a tall, thin man", the noun is still to come.
            is_adjective_list = self.description[start:].startswith((",", " and"))
            if not is_adjective_list or len(self.description[:start].split()) > 2:
                return self.description[:start]
        return self.description

    def is_named_in(self, text: str) -> bool:
        """Return whether `text` contains this character's name."""
        pattern = FIRST_PERSON if self.name == NARRATOR else self.compile_name_pattern()
        return bool(pattern.search(text))

    def compile_name_pattern(self) -> re.Pattern[str]:
        """Match the name with any article. A proper name matches only with its capital."""
        name = re.sub(r"(?i)^(the|an?) ", "", self.name)
        flags = re.IGNORECASE if name.islower() else re.NOFLAG
        article = "(?:(?i:the|an?) )?"
        return re.compile(f"(?<![A-Za-z]){article}{re.escape(name)}(?![A-Za-z])", flags)


def create_characters(descriptions: Mapping[str, str]) -> list[Character]:
    """Validate the user's description of each character, by name.

    Raises:
        TropeError: a name or a description has no words.
    """
    characters = []
    for name, description in descriptions.items():
        phrase = normalize_sentence(description, f"description of {name!r}").rstrip(".")
        characters.append(Character(normalize_sentence(name, "character's name"), phrase))
    return characters


def describe_characters(model: ChatModel, excerpt: str) -> list[Character]:
    """Return the characters that recur in `excerpt`, or with a warning none if `model` fails."""
    examples = tuple((text, json.dumps(output)) for text, output in EXAMPLES)
    fields = [
        Field("names", list[str], lambda _: NAMES_GRAMMAR),
        Field("descriptions", list[str], _build_descriptions_grammar),
    ]
    request = GenerationRequest(excerpt, fields)
    (output,) = model.generate(FewShotPrompt(INSTRUCTIONS, examples), [request])
    if isinstance(output, TropeError):
        logger.warning("The characters are not described, and may vary between images. %s", output)
        return []
    characters = _parse_characters(output["names"], output["descriptions"])
    return [character for character in characters if character.is_named_in(excerpt)]


def _parse_characters(names: Sequence[str], descriptions: Sequence[str]) -> list[Character]:
    """Drop blanks and repeats, which a server's output may have."""
    characters: dict[str, Character] = {}
    for name, description in zip(map(str.strip, names), descriptions, strict=False):
        phrase = " ".join(description.split()[:MAX_DESCRIPTION_WORDS]).strip(",.")
        if name and phrase:
            characters.setdefault(name, Character(name, phrase))
    return list(characters.values())[:MAX_CHARACTERS]


def _build_descriptions_grammar(output: StructuredOutput) -> str:
    items = ' ", " '.join(["ITEM"] * len(output["names"]))
    return f'value: "[" {items} "]"\nITEM: {DESCRIPTION_TERMINAL}'
