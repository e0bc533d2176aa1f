"""Writing each character's description into a scene, in the same words every time."""

import re
from collections.abc import Iterator, Sequence

from trope.reading.words import FUNCTION_WORDS, extract_content_words
from trope.series.characters import NARRATOR, Character

ARTICLE = r"\b(?:an?|the) "
MODIFIERS = rf"(?:(?!(?:{'|'.join(sorted(FUNCTION_WORDS))}) )[a-z-]+,? ){{0,2}}"
ANONYMOUS_PERSON = re.compile(rf"{ARTICLE}{MODIFIERS}(?:person|figure)\b|^s?he\b", re.IGNORECASE)
POSSESSIVE_ENDINGS = ("'", "’")


def insert_descriptions(scene: str, sentence: str, characters: Sequence[Character]) -> str:
    """Replace each character's mention in `scene` with its description.

    An image model knows neither a name nor what the other images show.

    Args:
        scene: the reader's scene.
        sentence: the metaphor. A character that it names is added if `scene` lacks it.
        characters: those who may appear.
    """
    prefix, _, remainder = scene.partition(": ")
    if remainder and any(character.is_named_in(prefix) for character in characters):
        scene = remainder  # the tenor's prefix, whose character the rest has in other words

    mentions: dict[Character, re.Match[str]] = {}
    for character, pattern in _iter_patterns(sentence, characters):
        if character not in mentions and (match := _find_unclaimed(pattern, scene, mentions)):
            mentions[character] = match

    introductions = []
    for character in characters:
        is_named = character.name != NARRATOR and character.is_named_in(sentence)
        if is_named and character not in mentions:
            introductions.append(character.description)
    # From the end, so that the earlier offsets stay valid.
    for character, match in sorted(mentions.items(), key=lambda item: -item[1].start()):
        replacement = character.description
        if scene.startswith(POSSESSIVE_ENDINGS, match.end()):
            introductions.append(character.description)
            replacement = f"the {character.label.split()[-1]}"
        scene = scene[: match.start()] + replacement + scene[match.end() :]
    return " ".join([*(f"{_capitalize(text)}." for text in introductions), _capitalize(scene)])


def _iter_patterns(
    sentence: str, characters: Sequence[Character]
) -> Iterator[tuple[Character, re.Pattern[str]]]:
    """Yield the ways to mention each character, from the most specific to the least."""
    named_first = sorted(characters, key=lambda character: not character.is_named_in(sentence))
    for character in named_first:
        yield character, re.compile(re.escape(character.description), re.IGNORECASE)
    for character in named_first:
        if character.name == NARRATOR:
            yield character, re.compile(f"{ARTICLE}(?:narrator|speaker)\\b", re.IGNORECASE)
        else:
            name = character.compile_name_pattern()
            # "Tall Mara" and "Mara, a young woman," are each one mention.
            words = "|".join(extract_content_words(character.label))
            modifiers = rf"(?:\b(?i:{words}),? )*" if words else ""
            apposition = f"(?:, (?i:{re.escape(character.label)}),)?"
            yield character, re.compile(modifiers + name.pattern + apposition, name.flags)
    for character in named_first:
        label = re.sub(f"(?i)^{ARTICLE}", "", character.label)
        yield character, _compile_noun_phrase(label)
    for character in named_first:
        yield character, _compile_noun_phrase(character.label.split()[-1])
    if len(characters) == 1:
        yield characters[0], ANONYMOUS_PERSON


def _compile_noun_phrase(head: str) -> re.Pattern[str]:
    return re.compile(rf"{ARTICLE}{MODIFIERS}{re.escape(head)}\b(?!-)", re.IGNORECASE)


def _find_unclaimed(
    pattern: re.Pattern[str], scene: str, mentions: dict[Character, re.Match[str]]
) -> re.Match[str] | None:
    """Return the first match that overlaps no other character's mention."""
    for match in pattern.finditer(scene):
        if all(match.end() <= m.start() or m.end() <= match.start() for m in mentions.values()):
            return match
    return None


def _capitalize(text: str) -> str:
    return text[:1].upper() + text[1:]
