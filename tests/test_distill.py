"""Distilling a tiny GPT-2, and the tables of readings that it learns from."""

import json
from pathlib import Path

import pytest
import torch

import trope
from tests.support.tables import write_lines, write_table
from trope.models import causal
from trope.models.device import resolve_device
from trope.reading.grammar import create_fields
from trope.reading.request import ReadingRequest
from trope.reading.student import generate_scenes
from trope.reading.student_record import Student
from trope.reading.tables import load_readings

NAMES = [stem + ending for stem in ("Al", "Bo", "Ed", "Jo") for ending in "aeiouy"]
SCENE = "A brave guard at a tall gate."
TRAINING_OPTIONS = {"epochs": 40, "batch": 8, "rate": 5e-3, "precision": "float32"}
OLD_STUDENT_DIRECTORY = Path(__file__).parent / "fixtures" / "v0_2_0" / "student"


@pytest.fixture
def gome_rows():
    """Rows with the key spellings and placeholders of GOME's published file."""
    key_spellings = [
        ("Tenors preferably to be included", "Visual elaboration"),
        ("Tenor", "Visual Elaboration"),
    ]
    rows = []
    for index, name in enumerate(NAMES):
        tenor_key, scene_key = key_spellings[index % 2]
        row = {
            "Metaphor": f"{name} is a lion.",
            "Vehicles preferably to be excluded": "None",
            "Vehicles excluded": "Lion",
            "The grounding": "He is bold.",
            tenor_key: "man",
            scene_key: SCENE,
        }
        rows.append(row)
    return [*rows, {"Metaphor": "No scene.", "": "stray"}]


def test_scene_student_learns_and_is_not_a_reader(command, gome_rows, get_tiny_model, tmp_path):
    table = write_lines(tmp_path / "gome.jsonl", gome_rows)
    output = tmp_path / "student"
    flags = [f"--{name}={value}" for name, value in TRAINING_OPTIONS.items()]
    result = command(
        "distill", table, "-o", output, "--model", get_tiny_model("gpt2"), *flags, "--json"
    )
    (record,) = result.records
    assert (record["training_rows"], record["validation_rows"], record["skipped_rows"]) == (
        22,
        2,
        1,
    )
    assert json.loads((output / "student.json").read_text()) == {"format_version": 1, **record}
    assert generate_scenes(str(output), ["Max is a lion."], resolve_device()) == [SCENE]
    assert "not a chat model" in command("explain", "He is a lion.", "--reader", output).err


def test_whole_student_of_an_in_memory_table_is_a_reader(
    gome_rows, get_tiny_model, tmp_path, capfd
):
    base_model = get_tiny_model("gpt2")
    capfd.readouterr()
    trope.distill(gome_rows, tmp_path / "student", model=base_model, whole=True, **TRAINING_OPTIONS)
    texts = ["Max is a lion.", "He is a lion. " * 50]  # this tokenizer has a token for each byte
    reading, too_long = trope.explain(texts, reader=tmp_path / "student")
    assert (reading.tenor, reading.vehicle, reading.scene) == ("man", ("lion",), SCENE)
    assert "context of 512 tokens" in too_long.error
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(("text", "translation"), [("Max roars.", []), ("他是狮子", ["english"])])
def test_student_generates_the_fields_that_0_2_0_trained_it_on(text, translation):
    fields = create_fields(ReadingRequest(text, is_for_student=True))
    expected = ["kind", "tenor", "vehicle", *translation, "grounding", "draw_vehicle", "scene"]
    assert [field.name for field in fields] == expected


def test_description_from_0_2_0_opens_and_keeps_its_keys(tmp_path):
    student = Student.open(OLD_STUDENT_DIRECTORY)
    assert (student.whole, student.training_rows, student.schedule.batch) == (True, 22, 8)
    student.save(tmp_path)
    expected_text = (OLD_STUDENT_DIRECTORY / "student.json").read_text()
    assert (tmp_path / "student.json").read_text() == expected_text


@pytest.mark.parametrize(("text", "cause"), [("{", "damaged"), ('{"format_version": 2}', "newer")])
def test_unreadable_description_raises(tmp_path, text, cause):
    (tmp_path / "student.json").write_text(text)
    with pytest.raises(trope.TropeError, match=cause):
        Student.open(tmp_path)


@pytest.mark.parametrize("keep_vehicle", [False, True])
def test_output_of_explain_is_read_back_equal(tmp_path, keep_vehicle):
    texts = ["Life is a road in a storm."]
    options = {"tenor": "life", "vehicle": ["road", "storm"], "keep_vehicle": keep_vehicle}
    options |= {"grounding": "Long.", "scene": "A walk."}
    expected = trope.explain(texts, **options)
    assert load_readings(expected) == expected
    assert load_readings(trope.to_dataframe(expected)) == expected
    for name in ("readings.csv", "readings.jsonl", "readings.xlsx"):
        trope.batch("explain", texts, tmp_path / name, **options)
        assert load_readings(tmp_path / name) == expected


def test_metaphor_label_column_is_not_the_sentence():
    (reading,) = load_readings([{"metaphor": 1, "text": "He is a lion.", "scene": SCENE}])
    assert reading.text == "He is a lion."


def test_too_few_readings_write_no_output(get_tiny_model, tmp_path):
    table = write_table(tmp_path / "readings.csv", "text,scene", [("He is a lion.", SCENE)] * 30)
    with pytest.raises(trope.TropeError, match="1 different sentences have a scene"):
        trope.distill(table, tmp_path / "student", model=get_tiny_model("gpt2"))
    assert not (tmp_path / "student").exists()


def test_batched_log_likelihoods_after_a_prefix_equal_the_models_loss(get_tiny_model):
    model = causal.load_model(get_tiny_model("gpt2"), "model", "float32")
    prefix = [1, 2]
    sequences = [causal.TokenSequence([5, 6, 7], [8]), causal.TokenSequence([9], [10, 11, 12, 13])]
    log_likelihoods = causal.compute_log_likelihoods(model, sequences, prefix)
    for sequence, log_likelihood in zip(sequences, log_likelihoods, strict=True):
        token_ids = torch.tensor([prefix + sequence.context + sequence.target])
        labels = token_ids.clone()
        labels[:, : -len(sequence.target)] = -100
        expected = -model(token_ids, labels=labels).loss.item() * len(sequence.target)
        assert log_likelihood == pytest.approx(expected, rel=1e-5)
