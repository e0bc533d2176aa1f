"""Prompt composition, pair extraction and token alignment."""

import pytest
import spacy
from hypothesis import given
from hypothesis import strategies as st

from tests.support import tiny
from tests.support.illustrations import SNOW
from tests.support.parses import create_recorded_parser
from tests.support.requirements import require_resource
from trope.illustration.alignment import align_tokens
from trope.illustration.pairs import find_pairs
from trope.illustration.parser import PromptParser
from trope.illustration.prompt import compose_prompt

PARSER = create_recorded_parser()
TOKENIZER = tiny.create_tokenizer()


def find_phrases(scene, grounding="", tenor="", parser=PARSER):
    parse = parser(f"{scene} {grounding}".strip())
    return [f"{attribute} {noun}" for noun, attribute in find_pairs(parse, scene, tenor)]


def find_targets(scene):
    prompt = compose_prompt(scene, "", None, TOKENIZER)
    parse = PARSER(prompt.content)
    return align_tokens(prompt, parse, find_pairs(parse, scene, ""), TOKENIZER)


@pytest.mark.parametrize(
    ("scene", "expected"),
    [
        ("A very old wooden door.", ["very door", "old door", "wooden door"]),
        ("A dog that is wet and cold.", ["wet dog", "cold dog"]),
        ("The cat and the dog are hungry.", ["hungry cat", "hungry dog"]),
        ("A coffee cup on a table.", ["coffee cup"]),
        ("The sky is not blue.", []),
    ],
)
def test_attributes_are_paired_with_their_objects(scene, expected):
    assert find_phrases(scene) == expected


def test_pairs_of_the_papers_example():
    expected = ["Empty streets", "thick snow", "pervasive snow", "encompassing snow"]
    assert find_phrases(SNOW.scene, SNOW.grounding) == expected


def test_grounding_object_must_occur_in_the_tenor_or_the_scene():
    grounding = "His life is calm and the world is loud."
    assert find_phrases("A man sleeps.", grounding, tenor="life") == ["calm life"]


def test_installed_pipeline_matches_the_recorded_parse():
    require_resource(spacy.util.is_package("en_core_web_sm"), "en_core_web_sm")
    actual = find_phrases(SNOW.scene, SNOW.grounding, parser=PromptParser().load())
    assert actual == find_phrases(SNOW.scene, SNOW.grounding)


def test_repeated_noun_is_paired_by_position():
    targets = find_targets("A red apple and a green apple.")
    indices = targets.token_indices
    actual = [(indices[noun], indices[attribute]) for noun, attribute in targets.pairs]
    assert actual == [((3,), (2,)), ((7,), (6,))]


@pytest.mark.parametrize(
    "scene",
    [
        "A 3D t-shirt on a blue chair.",
        "Long hair and a golden hairclip.",
        "A child's café with 🎈 red balloons.",
    ],
)
def test_each_word_is_aligned_with_its_own_tokens(scene):
    targets = find_targets(scene)
    token_ids = TOKENIZER(scene).input_ids
    for word, indices in zip(targets.words, targets.token_indices, strict=True):
        decoded = TOKENIZER.decode([token_ids[index] for index in indices])
        assert decoded.replace(" ", "") == word.lower()
    assert targets.pairs


@given(st.lists(st.sampled_from(["red", "apple", "unknowable", "🎈"]), min_size=1, max_size=120))
def test_long_scene_is_truncated_and_the_grounding_is_kept(words):
    prompt = compose_prompt(" ".join(words), "The snow is thick.", "ink wash", TOKENIZER)
    assert len(TOKENIZER(prompt.text).input_ids) <= 77
    assert prompt.text.endswith("The snow is thick. ink wash.")
    assert prompt.scene.rstrip(".").split() + prompt.truncated_text.split() == words
