"""The default detector's uncertainty, its explanations, and its verdicts on a text alone."""

import json

import numpy as np
import pytest
from PIL import Image

import trope
from tests.support.server import create_chat_reply, create_error_reply
from trope.detection import storage

NOTICES = [
    "Open on Sundays",
    "Closed for repairs until 3 March",
    "Parking for customers only",
    "Three bedroom house for sale",
    "Tickets cost 12 euros",
    "请出示会员卡",
    "营业时间为九点到六点",
]


def test_plain_notices_are_literal(ads):
    assert [verdict.text for verdict in trope.detect(text=NOTICES) if verdict.metaphor] == []


@pytest.mark.parametrize(
    ("text", "vehicle", "tenor"),
    [
        ("Time is Money!", "Money", "time"),
        ("Your mind is a garden", "garden", "mind"),
        ("母爱是温暖的港湾", "港湾", "母爱"),
    ],
)
def test_a_metaphor_in_a_text_is_detected_and_marked_as_it_was_typed(ads, text, vehicle, tenor):
    verdict = trope.detect(text=text, explain=True)
    assert verdict.metaphor and vehicle in verdict.source and verdict.target == tenor
    assert all(words in text and words != text for words in verdict.metaphorical_words)
    assert (verdict.words_weight, verdict.heat_map) == (1, None)


def test_a_warning_is_negative_and_praise_is_positive(ads):
    texts = ["Drunk driving destroys families", "酒驾害人害己", "You will love our new flavours"]
    sentiments = [verdict.sentiment for verdict in trope.detect(text=texts)]
    assert sentiments == ["negative", "negative", "positive"]


@pytest.mark.parametrize(("margin", "expected"), [(0.0, False), (0.5, True)])
def test_the_stored_band_decides_what_is_uncertain(ads, command, tmp_path, margin, expected):
    trope.Detector.from_pretrained().save_pretrained(tmp_path)
    path = tmp_path / storage.METADATA_FILE
    path.write_text(json.dumps(json.loads(path.read_bytes()) | {"uncertainty_margin": margin}))
    arguments = ("detect", ads / "chairs.png", "--text", "Chairs", "--detector", tmp_path)
    assert command(*arguments, "--json").records[0]["uncertain"] is expected
    assert ("uncertain" in command(*arguments).out.split("verdict")[-1]) is expected


def test_a_metaphor_gets_three_sources_and_targets_and_keeps_its_verdict(ads):
    verdict = trope.detect(ads / "planet.png", explain=True)
    assert verdict.metaphor_probability == trope.detect(ads / "planet.png").metaphor_probability
    assert len({*verdict.source_candidates}) == len({*verdict.target_candidates}) == 3
    assert verdict.source == verdict.source_candidates[0] != verdict.target
    assert {"earth", "planet", "globe"} & {*verdict.source_candidates, *verdict.target_candidates}


def test_the_weights_follow_the_evidence(ads):
    texts = ["", "Our planet is melting", "Office chairs, free delivery"]
    without_text, *with_text = trope.detect([ads / "planet.png"] * 3, texts, explain=True)
    assert (without_text.picture_weight, without_text.words_weight) == (1, 0)
    assert all(0 < verdict.words_weight < 0.5 for verdict in with_text)
    assert with_text[0].words_weight != pytest.approx(with_text[1].words_weight, abs=1e-3)


def test_masking_the_hottest_regions_moves_the_score_more_than_masking_the_coldest(ads):
    image = Image.open(ads / "planet.png").convert("RGB").resize((448, 448))
    verdict = trope.detect(image, "", explain=True)
    order = np.argsort(verdict.heat_map, axis=None)
    probabilities = []
    for cells in (order[-10:], order[:10]):
        masked = image.copy()
        for row, column in (divmod(cell, 7) for cell in cells):
            box = (64 * column, 64 * row, 64 * column + 64, 64 * row + 64)
            masked.paste(image.getpixel((0, 0)), box)
        probabilities.append(trope.detect(masked, "").metaphor_probability)
    without_hottest, without_coldest = probabilities
    assert verdict.metaphor and without_hottest < without_coldest - 0.05


def test_a_vision_model_describes_each_ad_and_a_bad_reply_costs_one_row(ads, server, command):
    def create_reply(request):
        message = json.dumps(request["messages"][-1], ensure_ascii=False)
        if "Chairs" in message:
            return create_error_reply(400, "The image is rejected")
        assert "咖啡" in message and "data:image/jpeg;base64" in message
        return create_chat_reply({"description": "Coffee as a battery.", "translation": "Coffee"})

    server.script = [create_reply]
    inputs = (ads / "chairs.png", ads / "coffee.png", "--text", "Chairs", "--text", "咖啡")
    options = ("--explain", "--vision-model", "vision", "--vision-url", server.url, "--json")
    failed, described = command("detect", *inputs, *options).records
    assert "rejected" in failed["error"]
    assert (described["description"], described["translation"]) == (
        "Coffee as a battery.",
        "Coffee",
    )
