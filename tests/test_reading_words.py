"""Word comparisons, language guesses, and the grammars of a reading. No model is loaded."""

import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from llguidance import LLMatcher, LLTokenizer

from trope.reading import grammar, validation
from trope.reading.banned_words import build_grounding_pattern
from trope.reading.languages import guess_language
from trope.reading.options import ReadingOptions
from trope.reading.prompt import create_prompt
from trope.reading.record import COMPOSITIONS
from trope.reading.request import ReadingRequest
from trope.reading.scene_grammar import prefix_missing_tenor, trim_scene
from trope.reading.words import contains_phrase, mentions_phrase

BYTE_TOKENIZER = LLTokenizer("byte")
METAPHOR = {"kind": "metaphor", "tenor": "sky"}


def is_accepted(request, field_name, value, **earlier_fields):
    """Return whether a local model could generate `value` for a field of `request`."""
    (field,) = [field for field in grammar.create_fields(request) if field.name == field_name]
    lark = f"start: value\n{field.build_grammar(earlier_fields)}"
    matcher = LLMatcher(BYTE_TOKENIZER, lark, log_level=0)
    assert not matcher.is_error(), matcher.get_error()
    tokens = list(json.dumps(value, ensure_ascii=False).encode())
    return matcher.consume_tokens(tokens) and matcher.is_accepting()


@pytest.mark.parametrize(
    ("word", "form"),
    [
        ("star", "stars"),
        ("star", "starring"),
        ("stare", "staring"),
        ("blanket", "blanketed"),
        ("wolf", "wolves"),
        ("knife", "knives"),
        ("wave", "waves"),
        ("butterfly", "butterflies"),
        ("bury", "buried"),
        ("box", "boxes"),
        ("shoe", "shoes"),
        ("fall", "falling"),
        ("sportsman", "sportsmen"),
    ],
)
def test_inflections_match_in_both_directions(word, form):
    assert mentions_phrase(f"A {form} here", word)
    assert mentions_phrase(f"A {word} here", form)


@pytest.mark.parametrize(
    ("word", "other_word"),
    [
        ("star", "staring"),
        ("star", "stares"),
        ("blanket", "blank"),
        ("heart", "hearth"),
        ("train", "trainer"),
        ("hop", "hoping"),
        ("arm", "army"),
        ("herring", "her"),
    ],
)
def test_similar_words_do_not_match(word, other_word):
    assert not mentions_phrase(f"A {other_word} here", word)
    assert not contains_phrase(f"A {other_word} here", word)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Time is a thief", "en"),
        ("The fog lifts", "en"),
        ("时间是小偷", "zh"),
        ("時間は泥棒だ", "ja"),
        ("시간은 도둑이다", "ko"),
        ("El tiempo es oro", None),
        ("Tijd is geld", None),
        ("Le temps a des ailes", None),
        ("Время это the вор", None),
    ],
)
def test_language_is_guessed_only_if_certain(text, expected):
    assert guess_language(text) == expected


@pytest.mark.parametrize(
    ("text", "vehicle"),
    [
        ("This is a can of worms.", "can of worms"),
        ("A SMOOTH TANGO OF FLAVOR", "tango"),
        ("Spill the beans", "Spill the beans"),
        ('Her "voice" is a cat’s purr', "cat’s purr"),
        ("La vida es sueño.", "sueño"),
        ("Время — вор.", "вор"),
        ("彼女の笑顔は太陽だ", "太陽"),
        ("هو كالأسد في المعركة", "الأسد"),
        ("समय एक नदी है", "नदी"),
        ("เวลาคือสายน้ำ", "สายน้ำ"),
    ],
)
def test_vehicle_is_copied_in_the_script_of_its_sentence(text, vehicle):
    assert is_accepted(ReadingRequest(text), "vehicle", [vehicle], **METAPHOR)
    assert contains_phrase(text, vehicle)


@pytest.mark.parametrize(
    "vehicle", ["star", "moon", "sky", "sky, and", "a b c d e f g h i j", "河" * 17]
)
def test_vehicle_is_a_short_span_of_whole_words_and_not_the_tenor(vehicle):
    request = ReadingRequest(f"staring at the sky, and a b c d e f g h i j {'河' * 17}")
    assert not is_accepted(request, "vehicle", [vehicle], **METAPHOR)


@given(st.text('ab é河д"\\/.,-', min_size=1, max_size=30), st.integers(0, 29), st.integers(1, 20))
def test_vehicle_that_the_grammar_accepts_is_valid(text, start, length):
    vehicle = text[start : start + length]
    if is_accepted(ReadingRequest(text), "vehicle", [vehicle], **METAPHOR):
        assert contains_phrase(text, vehicle)
        assert validation.is_short_phrase(vehicle)


def test_fused_scene_starts_with_both_domains():
    options = ReadingOptions(composition="fusion")
    request = ReadingRequest("The phone is a cigarette", options)
    fields = {"tenor": "phone", "vehicle": ["cigarette"], "draw_vehicle": True, "grounding": ""}
    assert is_accepted(request, "scene", "A phone shaped like a cigarette, stubbed out.", **fields)
    assert not is_accepted(request, "scene", "A phone stubbed out in a glass tray.", **fields)


@pytest.mark.parametrize(
    ("grounding", "opening", "expected"),
    [
        ("The exam was easy.", "An exam", True),
        ("The exam was easy.", "A exam", False),
        ("The exam was easy.", "The Exam", False),
        ("Exams are easy.", "Exams", True),
        ("Exams are easy.", "An exam", False),
    ],
)
def test_retried_scene_starts_with_a_fitting_article(grounding, opening, expected):
    request = ReadingRequest("It was a stroll", retry_feedback="no exam")
    fields = {"tenor": "exam", "vehicle": ["stroll"], "grounding": grounding}
    scene = f"{opening} finished early by a yawning student."
    assert is_accepted(request, "scene", scene, **fields) == expected


@pytest.mark.parametrize(
    ("scene", "expected"),
    [
        ("A man runs for the bus, while a dog chases his.", "A man runs for the bus."),
        ("A man runs for the last bus, his hat flying off.", "A man runs for the last bus."),
        (
            "A tired man runs after the last bus with an old.",
            "A tired man runs after the last bus.",
        ),
        ("A man runs for the bus, while a dog barks.", None),
    ],
)
def test_scene_that_the_grammar_stopped_ends_at_a_boundary(scene, expected):
    assert trim_scene(scene, max_words=10) == (expected or scene)


@pytest.mark.parametrize(
    ("scene", "expected"),
    [
        ("Grey roofs fade away.", "Fog: Grey roofs fade away."),
        ("Grey roofs fade away in the fog.", None),
        (
            "Grey roofs fade away above the harbour, while dogs bark.",
            "Fog: Grey roofs fade away above the harbour.",
        ),
    ],
)
def test_scene_without_the_tenor_gets_it_as_a_prefix(scene, expected):
    request = ReadingRequest("The fog is a cat", ReadingOptions(max_scene_words=10))
    output = {"tenor": "fog", "vehicle": ["cat"], "grounding": "It is quiet.", "scene": scene}
    assert prefix_missing_tenor(request, output) == (expected or scene)


@pytest.mark.parametrize(
    ("tenor", "word", "is_prefixed"),
    [
        ("snow", "Snowflakes", False),
        ("frost", "Frosty", False),
        ("star", "Staring", True),
        ("car", "Carpets", True),
    ],
)
def test_compound_names_the_tenor(tenor, word, is_prefixed):
    output = {"tenor": tenor, "vehicle": ["cat"], "scene": f"{word} everywhere."}
    assert (":" in prefix_missing_tenor(ReadingRequest("It is a cat"), output)) == is_prefixed


@pytest.mark.parametrize(("separator", "expected"), [(" on ", False), (", ", True)])
def test_third_vehicle_needs_a_second_clause(separator, expected):
    request = ReadingRequest(f"Rain drums its fingers{separator}the roof")
    assert is_accepted(request, "vehicle", ["drums", "fingers", "roof"], **METAPHOR) == expected


@pytest.mark.parametrize(
    ("opening", "expected"), [("The oceans", True), ("An oceans", False), ("The oceans's", False)]
)
def test_fused_scene_starts_with_a_plain_plural(opening, expected):
    request = ReadingRequest("Our oceans are a bin", ReadingOptions(composition="fusion"))
    fields = {"tenor": "oceans", "vehicle": ["bin"], "draw_vehicle": True, "grounding": ""}
    scene = f"{opening} turning into a bin, full of bottles."
    assert is_accepted(request, "scene", scene, **fields) == expected


def test_scene_keeps_accents():
    request = ReadingRequest("José got cold feet")
    scene = "José leaves his fiancée in a café."
    assert is_accepted(request, "scene", scene, tenor="José", vehicle=["cold feet"])


def test_missing_vehicle_gets_no_prefix():
    request = ReadingRequest("The fog is a cat", ReadingOptions(keep_vehicle=True))
    output = {"tenor": "fog", "vehicle": ["cat"], "draw_vehicle": True, "scene": "Fog on roofs."}
    assert prefix_missing_tenor(request, output) == "Fog on roofs."


@pytest.mark.parametrize(
    ("traits", "grounding", "is_banned"),
    [
        ("A drum is loud. Is that quiet? No, it is noisy.", "He is very quiet.", True),
        ("A drum is loud. Is that quiet? No, it is noisy.", "He is quiet.", True),
        ("A drum is loud. Is that quiet? No, it is noisy.", "He is not quiet.", False),
        ("A drum is loud. Is that quiet? No, it is noisy.", "He is not very quiet.", False),
        ("A drum is silent. Is that quiet? Yes.", "He is very quiet.", False),
    ],
)
def test_grounding_cannot_contradict_an_ironic_verdict(traits, grounding, is_banned):
    output = {"tenor": "he", "vehicle": ["drum"], "traits": traits}
    pattern = build_grounding_pattern(ReadingRequest("He is as quiet as a drum"), output)
    assert bool(re.search(rf"\b({pattern})\b", grounding)) == is_banned


def test_traits_of_a_comparison_end_in_a_verdict_on_its_adjective():
    request = ReadingRequest("He is as quiet as a drum")
    assert is_accepted(
        request, "traits", "A drum is loud. Is that quiet? No, it is noisy.", vehicle=["x"]
    )
    assert not is_accepted(request, "traits", "A drum is loud.", vehicle=["x"])
    contradiction = "A drum is quiet and round. Is that quiet? No, it is round."
    assert not is_accepted(request, "traits", contradiction, vehicle=["x"])


@pytest.mark.parametrize("composition", COMPOSITIONS)
def test_examples_of_the_prompt_are_valid(composition):
    options = ReadingOptions(composition=composition)
    for message, answer in create_prompt(composition).examples:
        request = ReadingRequest(message.splitlines()[0], options)
        output = json.loads(answer)
        assert validation.list_issues(request, output) == []
        for name, value in output.items():
            is_free_form = name == "scene" and composition != "meaning"  # a server may write it
            assert is_free_form or is_accepted(request, name, value, **output), (name, value)
