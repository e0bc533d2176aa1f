"""The retrieval benchmark."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import trope
from tests.support.server import create_chat_reply
from tests.support.tables import read_rows, write_lines, write_table
from trope.data.gallery import GalleryImage
from trope.research.benchmarks.retrieval import api
from trope.research.benchmarks.retrieval.recall import compute_recall

STORED_RUN = Path(__file__).parent / "fixtures" / "v0_2_0" / "retrieval"


def test_recall_and_rank_match_a_worked_example():
    gallery = [GalleryImage(metaphor, "s", Path()) for metaphor in "ab"]
    gallery += [GalleryImage("a", "s", Path(), "negative tenor")] * 10
    scores = np.zeros((2, 12))
    scores[0, 0] = 0.1
    scores[0, 2:] = np.arange(10) - 5.5  # four of a's negatives score above its image
    scores[1, :2] = 0.2, 1
    metrics = compute_recall(gallery, "metaphor", scores)
    assert (metrics.rank, metrics.rank_chance, metrics.rank_among_negatives) == (3, 6.5, 5)
    assert (metrics.ir, metrics.tr) == pytest.approx((5 / 6, 5 / 6))
    assert metrics.ir_chance == pytest.approx((1 + 5 + 10) / 12 / 3)


def test_real_scorer_evaluates_each_systems_images(command, real_encoders, tmp_path):
    colors = ["red", "blue", "green"]
    rows = []
    for index, color in enumerate(colors):
        Image.new("RGB", (64, 64), color).save(tmp_path / f"{color}.png")
        rows.append(
            {
                "metaphor": f"a plain {color} square",
                "images": [f"{color}.png", f"{colors[index - 1]}.png"],
                "systems": ["correct", "incorrect"],
            }
        )
    result = command("benchmark", "retrieval", write_lines(tmp_path / "r.jsonl", rows), "--json")
    correct, incorrect = (cell["recall"] for cell in result.records[0]["cells"])
    assert (correct["pictures"], correct["rank"]) == (3, 1)
    assert incorrect["rank"] >= 2


def test_negatives_are_created_generated_and_scored(
    server, checkpoint, parser, get_tiny_model, tmp_path
):
    def reply_without_vehicle(request):
        sentence = request["messages"][-1]["content"]
        return create_chat_reply({"objects": "all", "scene": f"See: {sentence}"[:21]})

    rows = []
    for tenor, vehicle in [("snow", "blanket"), ("lawyer", "shark"), ("city", "jungle")]:
        rows.append(
            (f"The {tenor} is a {vehicle}.", tenor, vehicle, f"It is {tenor}y.", f"A {tenor}.")
        )
    table = write_table(tmp_path / "m.csv", "text,tenor,vehicle,grounding,scene", rows)
    server.script = [reply_without_vehicle]
    results = trope.retrieval(
        table,
        tmp_path / "out",
        systems=["raw", "objects"],
        scorer=get_tiny_model("siglip"),
        drawing=trope.Drawing(model=checkpoint("sd1"), steps=1, parser=parser, precision="float32"),
        reader=trope.Chat("m", server.url),
    )
    vehicle_rates = {system: rate.value for system, rate in results.shows_vehicle.items()}
    assert vehicle_rates == {"raw": 1, "objects": 0}
    counts = [(cell.query, cell.recall.texts, cell.recall.pictures) for cell in results.cells[:3]]
    assert counts == [("metaphor", 3, 15), ("scene", 3, 15), ("grounding", 3, 15)]

    (gallery_table,) = (tmp_path / "out-pictures").glob("*.csv")
    statements = set()
    for row in read_rows(gallery_table):
        if row["metaphor"] == "The snow is a blanket.":
            illustration = trope.Illustration.open(gallery_table.parent / row["image"])
            statements.add((row["kind"], illustration.text))
    assert statements == {
        ("positive", "The snow is a blanket."),
        ("negative tenor", "The lawyer is a blanket."),
        ("negative tenor", "The city is a blanket."),
        ("negative vehicle", "The snow is a shark."),
        ("negative vehicle", "The snow is a jungle."),
    }
    assert trope.retrieval(gallery_table, scorer=get_tiny_model("siglip")).cells == results.cells


def test_gallery_from_version_0_2_0_is_read_and_results_keep_their_keys(get_tiny_model, tmp_path):
    (gallery_table,) = STORED_RUN.glob("*.csv")
    trope.retrieval(gallery_table, tmp_path / "out", scorer=get_tiny_model("siglip"))
    expected = json.loads((STORED_RUN / "results.json").read_text("utf-8"))
    actual = json.loads((tmp_path / "out" / "results.json").read_text("utf-8"))
    assert actual.keys() == expected.keys()
    for actual_cell, expected_cell in zip(actual["cells"], expected["cells"], strict=True):
        actual_recall, expected_recall = actual_cell.pop("recall"), expected_cell.pop("recall")
        assert actual_cell == expected_cell
        assert actual_recall.keys() == expected_recall.keys()
        assert (actual_recall["texts"], actual_recall["pictures"]) == (2, 6)


@pytest.mark.parametrize("scorer", ["siglip", "blip"])
def test_fine_tuning_generalizes_to_the_test_split(scorer, get_tiny_model, monkeypatch):
    # Random weights need a higher learning rate and more epochs than pretrained ones.
    config = replace(api.DEFAULT_TRAINING_CONFIG, learning_rate=1e-2, epochs=20)
    monkeypatch.setattr(api, "DEFAULT_TRAINING_CONFIG", config)
    rows = []
    for index, color in enumerate(["red", "blue", "green", "yellow"] * 30):
        image = Image.new("RGB", (16, 16), color)
        rows.append({"metaphor": f"{color} {index}", "system": "s", "image": image})
    zero_shot, tuned = trope.retrieval(rows, scorer=get_tiny_model(scorer), fine_tune=True).cells
    assert (zero_shot.recall.pictures, tuned.recall.pictures, tuned.setting) == (
        120,
        12,
        "fine-tuned",
    )
    assert tuned.recall.rank < 3.5 < tuned.recall.rank_chance
    with pytest.raises(trope.TropeError, match="60 metaphors, and `fine_tune=True` needs 110"):
        trope.retrieval(rows[:60], fine_tune=True)
