"""The fields of a reading, and the grammars that keep a local model's output valid."""

import json
import re
from functools import partial
from typing import Literal

from trope.data.text import HAN, normalize_text
from trope.models.chat.base import Field, StructuredOutput
from trope.reading import banned_words, validation
from trope.reading.request import ReadingRequest
from trope.reading.scene_grammar import WORD_PATTERN, build_scene_grammar, create_sentence_grammar

MAX_VEHICLES = 3
MIN_GROUNDING_WORDS = 3
MAX_GROUNDING_WORDS = 20
# A small model calls conventional metaphors literal, though with less confidence than plain facts.
LITERAL_LOGIT_PENALTY = 3.0
IRONY_LOGIT_PENALTY = 1.0  # most comparisons mean what they say

LANGUAGE_GRAMMAR = 'value: /"[a-z]{2}"/'
KIND_GRAMMAR = 'value: /"(metaphor|literal)"/'
TENOR_GRAMMAR = r'value: /"[^"\\\x00-\x20][^"\\\x00-\x1f]{0,39}"/'
BOOLEAN_GRAMMAR = 'value: "true" | "false"'
EMPTY_STRING_GRAMMAR = 'value: /""/'
EMPTY_LIST_GRAMMAR = 'value: "[]"'

ENGLISH_PHRASE_PATTERN = r"[A-Za-z][A-Za-z0-9 '-]{0,47}"
VEHICLE_WORD_PATTERN = r"[\p{L}\p{N}][\p{L}\p{M}\p{N}]*(['’\u200c-][\p{L}\p{M}\p{N}]+)*"
CLAUSE_SEPARATOR_PATTERN = re.compile(f"[,;，；、]| and |[{HAN}] ")
# A word in the Latin, Greek or Cyrillic script, or any other character. Other scripts have no
# spaces, or attach articles and particles to their words.
CHUNK_PATTERN = re.compile("[0-9A-Za-z\u00c0-\u052f\u1e00-\u1fff]+|.")


def create_fields(request: ReadingRequest) -> list[Field]:
    """Create the fields of the output for `request`.

    Returns:
        The fields in generation order, which is the model's chain of thought.
    """
    fields = [
        Field("language", str, lambda _: LANGUAGE_GRAMMAR, default=""),
        # A small model finds a vehicle in any sentence unless it classifies the sentence first.
        Field(
            "kind",
            Literal["metaphor", "literal"],
            lambda _: KIND_GRAMMAR,
            default="metaphor",
            logit_penalties={} if request.is_for_student else {"literal": LITERAL_LOGIT_PENALTY},
        ),
        Field("tenor", str, lambda _: TENOR_GRAMMAR),
        Field("vehicle", list[str], partial(_build_vehicle_grammar, request.text)),
        Field("english", list[str], _build_vehicle_translation_grammar, default=[]),
        Field("english_tenor", str, _build_tenor_translation_grammar, default=""),
        Field(
            "traits",
            str,
            partial(_build_traits_grammar, request.text),
            partial(banned_words.build_traits_pattern, request),
            default="",
            logit_penalties={" No": IRONY_LOGIT_PENALTY},
        ),
        Field(
            "grounding",
            str,
            lambda _: create_sentence_grammar(MIN_GROUNDING_WORDS, MAX_GROUNDING_WORDS),
            partial(banned_words.build_grounding_pattern, request),
        ),
        Field("draw_vehicle", bool, lambda _: BOOLEAN_GRAMMAR, default=False),
        Field("source", str, _build_source_grammar, default=""),
        Field(
            "scene",
            str,
            partial(build_scene_grammar, request),
            partial(banned_words.build_scene_pattern, request),
        ),
    ]
    omitted_names = _get_omitted_field_names(request)
    return [field for field in fields if field.name not in omitted_names]


def _get_omitted_field_names(request: ReadingRequest) -> set[str]:
    names = set()
    if request.is_for_student:
        names |= {"language", "english_tenor", "traits", "source"}
    if not request.needs_translation:
        names |= {"language", "english_tenor", "english"}
    if "grounding" in request.user_fields:  # which the traits could only contradict
        names.add("traits")
    if request.options.composition == "meaning":
        names.add("source")
    return names - request.user_fields.keys()


def _build_vehicle_grammar(text: str, output: StructuredOutput) -> str:
    """Allow a list of short spans of `text`, also in lower case, other than the tenor."""
    if output["kind"] == "literal":
        return EMPTY_LIST_GRAMMAR
    max_more_words = validation.MAX_VEHICLE_WORDS - 1
    max_wide_characters = validation.MAX_VEHICLE_WIDE_CHARACTERS
    conditions = [
        "(SPAN | LOWER_CASE_SPAN)",
        f"/{VEHICLE_WORD_PATTERN}( {VEHICLE_WORD_PATTERN}){{0,{max_more_words}}}/",
        f"/.{{1,{validation.MAX_VEHICLE_CHARACTERS}}}/",
        f"~/(.*[\\u3040-\\ud7a3]){{{max_wide_characters + 1}}}.*/",
    ]
    if normalize_text(output["tenor"]) not in ("", normalize_text(text)):
        conditions.append(f"~{json.dumps(output['tenor'], ensure_ascii=False)}")
    # In a single clause, a small model's third vehicle is a thing that is really there.
    max_count = MAX_VEHICLES if CLAUSE_SEPARATOR_PATTERN.search(text) else MAX_VEHICLES - 1
    rules = [
        f'value: "[" PHRASE (", " PHRASE)~0..{max_count - 1} "]"',
        f'PHRASE: "\\"" ({" & ".join(conditions)}) "\\""',
        f"SPAN: {_build_span_terminal(text)}",
        f"LOWER_CASE_SPAN: {_build_span_terminal(text.lower())}",
    ]
    return "\n".join(rules)


def _build_span_terminal(text: str) -> str:
    chunks = CHUNK_PATTERN.findall(text)
    return f"%regex {json.dumps({'substring_chunks': chunks})}"


def _build_vehicle_translation_grammar(output: StructuredOutput) -> str:
    """Allow one English phrase for each vehicle, unless the sentence is in English."""
    if output.get("language") == "en":
        return EMPTY_LIST_GRAMMAR
    items = ' ", " '.join(["ITEM"] * len(output["vehicle"]))
    return f'value: "[" {items} "]"\nITEM: /"{ENGLISH_PHRASE_PATTERN}"/'


def _build_tenor_translation_grammar(output: StructuredOutput) -> str:
    is_english = output["language"] == "en"
    return EMPTY_STRING_GRAMMAR if is_english else f'value: /"{ENGLISH_PHRASE_PATTERN}"/'


def _build_traits_grammar(text: str, output: StructuredOutput) -> str:
    """Allow one sentence. After "as quiet as", it ends in whether the vehicle is quiet."""
    if not output["vehicle"]:
        return EMPTY_STRING_GRAMMAR
    comparison = banned_words.COMPARISON_PATTERN.search(text)
    if not comparison:
        return create_sentence_grammar(MIN_GROUNDING_WORDS, MAX_GROUNDING_WORDS)
    # Without this verdict, a small model repeats the adjective of an ironic comparison.
    adjective = comparison["adjective"].lower()
    description = f"{WORD_PATTERN}( {WORD_PATTERN}){{2,{MAX_GROUNDING_WORDS}}}"
    verdict = f"(Yes|No, it is {WORD_PATTERN}( {WORD_PATTERN})?)"
    traits = f'/"{description}\\. Is that {adjective}\\? {verdict}\\."/'
    contradiction = f"/.* (is|are|and|very) {adjective}[ .].* No,.*/"
    return f"value: TRAITS\nTRAITS: {traits} & ~{contradiction}"


def _build_source_grammar(output: StructuredOutput) -> str:
    return f'value: /"{ENGLISH_PHRASE_PATTERN}"/' if output["vehicle"] else EMPTY_STRING_GRAMMAR
