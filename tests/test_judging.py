"""The vision judge, its retries, and the local judge's reasons."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageDraw

import trope
from tests.support.judging import create_vision_script, decode_image, get_question
from tests.support.requirements import require_model
from tests.support.server import create_chat_reply, create_error_reply
from trope import TropeError
from trope.illustration.judging import BLANK_IMAGE_SIZE, VisionJudge
from trope.illustration.judging_meanings import OPPOSITE_QUALITIES, list_meanings
from trope.illustration.judging_retries import generate_with_retries
from trope.illustration.scorer import FEATURE_WEIGHTS, ImageScorer
from trope.reading.words import mentions_phrase

LAWYER = trope.Reading(
    text="My lawyer is a shark",
    tenor="lawyer",
    vehicle=("shark",),
    excluded=("shark",),
    grounding="The lawyer is ruthless.",
    scene="A lawyer pointing at a witness.",
)
FAULTS_BY_WIDTH = {10: [], 11: ["vehicle"], 12: ["tenor", "meaning"]}
PASSING, WITH_VEHICLE, UNRELATED = (Image.new("RGB", (width, 10)) for width in FAULTS_BY_WIDTH)
ANSWER_BY_WIDTH = create_vision_script(LAWYER.grounding, lambda image: FAULTS_BY_WIDTH[image.width])


@pytest.fixture
def judge(server):
    server.script = [ANSWER_BY_WIDTH]
    return trope.Chat("vlm", server.url)


def draw_shape(shape, color):
    image = Image.new("RGB", (224, 224), "white")
    getattr(ImageDraw.Draw(image), shape)((40, 40, 184, 184), color)
    return image


def test_the_answers_rank_the_images_and_are_the_reasons(judge):
    results = trope.rank(LAWYER, [UNRELATED, PASSING, WITH_VEHICLE, PASSING], judge=judge)
    assert [result.rank for result in results] == [4, 1, 3, 1]
    assert [result.passed for result in results] == [False, True, False, True]
    assert (results[2].score, results[2].judge) == (2 / 3, "vlm")
    assert results[2].reasons == (
        'It shows "lawyer".',
        'It shows "shark", which should be left out.',
        'It conveys "The lawyer is ruthless", as intended.',
    )
    assert results[0].reasons[0] == 'It does not show "lawyer".'
    assert results[0].reasons[2].endswith('rather than "The lawyer is ruthless".')


def test_no_request_reveals_the_sentence_or_the_scene(judge, server):
    trope.rank(LAWYER, [PASSING], judge=judge)
    for request in server.requests:
        assert LAWYER.text not in str(request)
        assert LAWYER.scene not in str(request)


@pytest.mark.parametrize(
    ("changes", "keywords", "expected_reasons"),
    [
        ({}, {"keep_vehicle": True}, ['It shows "lawyer".']),
        ({"tenor": "it", "excluded": ()}, {}, []),
        ({"tenor": "She", "excluded": ()}, {}, ['It shows "person".']),
        (
            {"composition": "fusion", "excluded": ()},
            {},
            ['It shows "lawyer".', 'It shows "shark".'],
        ),
        (
            {"tenor": "snow", "excluded": ("blanket of snow",)},
            {},
            ['It shows "snow".', 'It leaves out "blanket", as intended.'],
        ),
    ],
)
def test_the_questions_follow_the_reading(changes, keywords, expected_reasons, judge):
    (result,) = trope.rank(replace(LAWYER, **changes), [PASSING], judge=judge, **keywords)
    assert list(result.reasons[:-1]) == expected_reasons
    assert result.passed


@given(
    st.lists(st.sampled_from(" ".join(OPPOSITE_QUALITIES).split()), min_size=1, max_size=4),
    st.sampled_from(list(OPPOSITE_QUALITIES)),
)
def test_distractors_keep_the_subject_and_share_no_quality_with_the_grounding(words, closest):
    grounding = f"The twins are {' '.join(words)}."
    meanings = list_meanings(grounding, closest)
    assert meanings == list_meanings(grounding, closest)
    distractors = set(meanings) - {grounding}
    assert (len(meanings), len(distractors)) == (4, 3)
    for distractor in distractors:
        assert distractor.startswith("The twins are ")
        assert not mentions_phrase(distractor, " ".join(words))


def test_the_grounding_can_have_any_label():
    groundings = [f"Number {number} is odd." for number in range(40)]
    indices = {list_meanings(text, "free and open").index(text) for text in groundings}
    assert indices == {0, 1, 2, 3}


def test_an_answer_outside_the_schema_is_normalized_or_is_an_error(judge, server, tmp_path):
    def answer_loosely(request):
        is_tenor_question = "symbolize" in get_question(request)
        if is_tenor_question:
            return create_chat_reply('Sure! {"answer": "No."}')
        return ANSWER_BY_WIDTH(request)

    server.script = [answer_loosely]
    assert trope.rank(LAWYER, [PASSING], judge=judge)[0].reasons[0].startswith("It does not")
    PASSING.save(tmp_path / "art.png")
    server.script = [ANSWER_BY_WIDTH, create_chat_reply({"answer": "perhaps"})]
    with pytest.raises(TropeError, match=r"Cannot judge .*art\.png\. vlm twice replied"):
        trope.rank(LAWYER, [tmp_path / "art.png"], judge=judge)


@pytest.mark.parametrize("invalid_judge", [trope.Chat("local/model"), "vlm"])
def test_a_judge_must_be_served(invalid_judge):
    with pytest.raises(TropeError, match="`judge"):
        trope.rank(LAWYER, [PASSING], judge=invalid_judge)


def test_the_command_prints_reasons_and_no_score(judge, command, tmp_path):
    UNRELATED.save(tmp_path / "a.png")
    PASSING.save(tmp_path / "b.png")
    arguments = ["rank", LAWYER.text, tmp_path, "--vision-model=vlm"]
    arguments += ["--tenor=lawyer", f"--grounding={LAWYER.grounding}", f"--scene={LAWYER.scene}"]
    assert "both --vision-model and --vision-url" in command(*arguments).err
    lines = command(*arguments, f"--vision-url={judge.url}").out.splitlines()
    assert lines[:2] == [f"  1  {tmp_path / 'b.png'}", '       It shows "lawyer".']
    assert lines[3] == f"  2  {tmp_path / 'a.png'}"


class ScriptedGenerator:
    """Supplies each attempt's candidates and numbered scenes, and records the feedback."""

    def __init__(self, *attempts):
        self.remaining_attempts = list(attempts)
        self.feedback = []

    def generate(self, reading):
        images = self.remaining_attempts.pop(0)
        if isinstance(images, Exception):
            raise images
        fields = reading.get_reading_fields() | {"prompt": "", "model": "", "size": (8, 8)}
        return [trope.Illustration(picture=image, **fields) for image in images]

    def rewrite_scene(self, reading, feedback):
        self.feedback.append(feedback)
        return replace(reading, scene=f"Scene {len(self.feedback)}.")

    def run_loop(self, judge, retries):
        return generate_with_retries(
            LAWYER,
            generate=self.generate,
            judge=VisionJudge(judge),
            rewrite_scene=self.rewrite_scene,
            retries=retries,
        )


def test_retries_rewrite_from_the_failed_question_until_an_image_passes(judge):
    generator = ScriptedGenerator([UNRELATED, WITH_VEHICLE], [UNRELATED], [WITH_VEHICLE, PASSING])
    best, other = generator.run_loop(judge, retries=5)
    assert (best.picture, best.scene, best.passed) == (PASSING, "Scene 2.", True)
    assert other.passed is False
    assert "attempt 3 passed" in best.notes[0]
    vehicle_feedback, tenor_feedback = generator.feedback
    assert "shark" in vehicle_feedback
    assert "lawyer" not in vehicle_feedback
    assert 'does not show "lawyer"' in tenor_feedback
    assert "shark" not in tenor_feedback


def test_the_best_attempt_is_kept_if_none_passes(judge):
    generator = ScriptedGenerator([UNRELATED], [WITH_VEHICLE], [UNRELATED])
    (best,) = generator.run_loop(judge, retries=2)
    assert (best.picture, best.scene, best.passed) == (WITH_VEHICLE, "Scene 1.", False)
    assert best.notes == ("None of 3 attempts passed every question. Attempt 2 is kept.",)


@pytest.mark.parametrize(("image", "retries"), [(PASSING, 3), (UNRELATED, 0)])
def test_nothing_is_rewritten_after_a_pass_or_without_retries(image, retries, judge):
    generator = ScriptedGenerator([image])
    (best,) = generator.run_loop(judge, retries)
    assert (generator.feedback, best.notes, len(best.reasons)) == ([], (), 3)


def test_a_repeated_scene_is_not_generated_again(judge):
    generator = ScriptedGenerator([UNRELATED], [UNRELATED], [PASSING])
    generator.rewrite_scene = lambda reading, _: replace(reading, scene="Always this.")
    (best,) = generator.run_loop(judge, retries=5)
    assert generator.remaining_attempts == [[PASSING]]
    assert "repeated a scene" in best.notes[-1]


def test_a_failure_after_drawing_keeps_the_image(judge, server):
    (best,) = ScriptedGenerator([WITH_VEHICLE], TropeError("Out of memory.")).run_loop(judge, 2)
    assert (best.picture, best.notes) == (WITH_VEHICLE, ("Retry 1 failed. Out of memory.",))
    server.script = [ANSWER_BY_WIDTH, create_error_reply(400, "quota used up")]
    (unjudged,) = ScriptedGenerator([PASSING]).run_loop(judge, 2)
    assert (unjudged.picture, unjudged.passed, unjudged.reasons) == (PASSING, None, ())
    assert "quota used up" in unjudged.notes[0]


def test_a_model_that_rejects_images_fails_before_any_drawing(judge, server):
    server.script = [create_error_reply(400, "image input is not supported")]
    generator = ScriptedGenerator([PASSING])
    with pytest.raises(TropeError, match="image input is not supported"):
        generator.run_loop(judge, retries=1)
    assert decode_image(server.requests[0]).size == BLANK_IMAGE_SIZE
    assert generator.remaining_attempts == [[PASSING]]


def test_illustrate_draws_a_rewritten_scene_and_stores_the_verdict(
    server, command, checkpoint, parser, tmp_path
):
    new_scene = "A lawyer glaring across a desk, in an office."

    def answer_as_judge_or_reader(request):
        if request["model"] == "reader":
            return create_chat_reply({"scene": new_scene})
        is_rewritten = any(sent["model"] == "reader" for sent in server.requests)
        faults = [] if is_rewritten else ["vehicle"]
        return create_vision_script(LAWYER.grounding, lambda _: faults)(request)

    server.script = [answer_as_judge_or_reader]
    arguments = ["illustrate", LAWYER.text, "-o", tmp_path / "a.png", "--retries=3"]
    assert "Give --vision-model and --vision-url" in command(*arguments).err
    arguments += ["--tenor=lawyer", "--vehicle=shark", "--candidates=2", "--steps=1"]
    arguments += [f"--grounding={LAWYER.grounding}", f"--scene={LAWYER.scene}"]
    arguments += [f"--model={checkpoint('sd1')}", f"--parser={parser}", "--no-binding"]
    arguments += ["--reader=reader", f"--reader-url={server.url}"]
    result = command(*arguments, "--vision-model=vlm", f"--vision-url={server.url}")

    assert 'It leaves out "shark", as intended.' in result.out, result.err
    (rewrite_request,) = [sent for sent in server.requests if sent["model"] == "reader"]
    assert 'It shows "shark"' in rewrite_request["messages"][-1]["content"]
    stored = trope.Illustration.open(tmp_path / "a.png")
    assert stored.prompt.startswith(new_scene)
    assert (stored.judge, stored.passed, stored.seed) == ("vlm", True, 0)


def test_local_reasons_are_comparisons_that_the_similarities_support(real_encoders):
    reading = replace(LAWYER, scene="A blue circle.", excluded=("red square",))
    circle, square = draw_shape("ellipse", "blue"), draw_shape("rectangle", "red")
    circle_result, square_result = trope.rank(reading, [circle, square])
    assert "For: closer to the scene than the other image." in circle_result.reasons
    assert "Against: further from the scene than the other image." in square_result.reasons
    for result in trope.rank(reading, [circle, circle]):
        assert result.reasons == (
            "The local judge finds no clear difference from the other image.",
        )


def test_local_reasons_are_the_clear_differences_in_order_of_effect(monkeypatch):
    first_row = dict.fromkeys(FEATURE_WEIGHTS, 0.0)
    first_row |= {"no vehicle": -0.09, "scene": 0.05, "metaphor": 0.009}
    features = np.zeros((3, len(first_row)))
    features[0] = list(first_row.values())
    monkeypatch.setattr(ImageScorer, "compute_features", lambda *_: features)
    assert trope.rank(LAWYER, [PASSING] * 3)[0].reasons == (
        'Against: closer to the excluded "shark" than the others.',
        "For: closer to the scene than the others.",
    )


def test_smolvlm_sees_the_tenor_and_tells_one_excluded_vehicle_from_another(server):
    from tests.support.vision_server import SMOLVLM, SmolVlmResponder

    require_model(SMOLVLM)
    # The request that selects the distractors is scripted, since its blank image takes seconds.
    server.script = [ANSWER_BY_WIDTH, SmolVlmResponder()]
    reading = replace(
        LAWYER, tenor="circle", grounding="The circle is blue.", excluded=("shark", "blue shape")
    )
    judge = trope.Chat(SMOLVLM, server.url, timeout=600)
    (result,) = trope.rank(reading, [draw_shape("ellipse", "blue")], judge=judge)
    assert result.reasons == (
        'It shows "circle".',
        'It leaves out "shark", as intended.',
        'It shows "blue shape", which should be left out.',
        'It conveys "The circle is blue", as intended.',
    )
