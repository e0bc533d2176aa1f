"""Reading the metaphors of one document, with their neighbours and their characters."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

from trope import progress
from trope.data.text import normalize_text
from trope.detection.finding import FoundMetaphor
from trope.reading.options import SCENE_WORD_LIMIT_RANGE, ReadingOptions
from trope.reading.reader import Reader
from trope.reading.record import Reading
from trope.records import Failure
from trope.series.characters import NARRATOR, Character, create_characters, describe_characters
from trope.series.scenes import insert_descriptions

MAX_OPENING_CHARACTERS = 1200
MAX_PASSAGE_CHARACTERS = 2400
"""The total of the passages from which the reader describes the characters."""
DESCRIPTION_WORD_ALLOWANCE = 8
PERSONAL_PRONOUN = re.compile(r"\b(s?he|him|his|hers?)\b|[他她]", re.IGNORECASE)


def select_series(metaphors: Sequence[FoundMetaphor], count: int) -> list[FoundMetaphor]:
    """Return the first `count` of `metaphors` that differ in their words, in document order."""
    distinct: dict[str, FoundMetaphor] = {}
    for metaphor in metaphors:
        distinct.setdefault(normalize_text(metaphor.text), metaphor)
    return sorted(list(distinct.values())[:count], key=lambda metaphor: metaphor.start)


def read_series(
    metaphors: Sequence[FoundMetaphor],
    reader: Reader,
    options: ReadingOptions,
    characters: Mapping[str, str] | None = None,
    opening: str = "",
) -> list[Reading | Failure]:
    """Read each metaphor in its context, with one description of each recurring character.

    Args:
        metaphors: sentences of one document.
        reader: the reader.
        options: its options. Their `context` is replaced by each metaphor's.
        characters: a description for each name. By default, the reader writes them.
        opening: the document from its start, where characters are often introduced.

    Returns:
        A result for each metaphor, in order.

    Raises:
        TropeError: a description is invalid, or the reader cannot be loaded.
    """
    cast = create_characters(characters or {})
    if characters is None and len(metaphors) > 1 and not options.scene:
        progress.report_progress("Describing characters", 0, 1)
        cast = describe_characters(reader.get_chat_model(), _create_excerpt(metaphors, opening))
        progress.report_progress("Describing characters", 1, 1)
    if cast:
        word_limit = options.max_scene_words - DESCRIPTION_WORD_ALLOWANCE
        options = replace(options, max_scene_words=max(word_limit, SCENE_WORD_LIMIT_RANGE[0]))

    casts = [_select_characters(metaphor, cast) for metaphor in metaphors]
    keywords = dict(vars(options))
    keywords["context"] = list(map(_format_context, metaphors, casts))
    results = reader.read([metaphor.text for metaphor in metaphors], **keywords)
    return list(map(_apply_descriptions, results, casts))


def _create_excerpt(metaphors: Sequence[FoundMetaphor], opening: str) -> str:
    """Join the opening and an equal share of each passage that it does not contain."""
    opening = " ".join(opening[:MAX_OPENING_CHARACTERS].split())
    passages = [metaphor.context for metaphor in metaphors if metaphor.context not in opening]
    limit = MAX_PASSAGE_CHARACTERS // max(1, len(passages))
    return "\n".join([opening, *(passage[:limit] for passage in passages)]).strip()


def _select_characters(metaphor: FoundMetaphor, cast: Sequence[Character]) -> list[Character]:
    """Return those whom the passage names, or the others if it only says "he" or "she"."""
    passage = metaphor.context or metaphor.text
    named = [character for character in cast if character.is_named_in(passage)]
    if any(character.name != NARRATOR for character in named):
        return named
    if PERSONAL_PRONOUN.search(metaphor.text):
        return named + [character for character in cast if character.name != NARRATOR]
    return named


def _format_context(metaphor: FoundMetaphor, characters: Sequence[Character]) -> str:
    """Give only each label, since the reader would paraphrase a whole description."""
    notes = []
    for character in characters:
        name = "The narrator" if character.name == NARRATOR else character.name
        notes.append(f"{name} is {character.label}.")
    return " ".join([metaphor.context, *notes]).strip()


def _apply_descriptions(
    result: Reading | Failure, characters: Sequence[Character]
) -> Reading | Failure:
    if isinstance(result, Failure) or not characters:
        return result
    return replace(result, scene=insert_descriptions(result.scene, result.text, characters))
