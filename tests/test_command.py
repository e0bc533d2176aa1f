"""What the command prints, and how it fails."""

import os
import re
import subprocess
import sys

import pytest
from PIL import Image, ImageDraw

from tests.support.tables import write_table

SENTENCE = "A blanket of snow covered the streets."
SCENE = "Empty streets under thick snow."
GROUNDING = "The snow is pervasive and encompassing."
READING_FLAGS = ["--grounding", GROUNDING, "--scene", SCENE, "--vehicle", "blanket"]


def test_illustrate_prints_one_record(command, checkpoint, parser, tmp_path):
    options = ["--model", checkpoint("sd1"), "--parser", parser, "--steps", 2, "--size", "96x64"]
    output = tmp_path / "a.png"
    result = command("illustrate", SENTENCE, "-o", output, *READING_FLAGS, *options, "--json")
    (record,) = result.records
    assert result.status == 0
    assert Image.open(record["image"]).size == (96, 64)
    assert ["snow", "pervasive"] in record["pairs"]
    assert record["parser"] == "en_recorded"
    assert (record["vehicle"], record["negative_prompt"]) == (["blanket"], "blanket")


def test_the_reading_is_printed_when_the_image_model_is_missing(tmp_path):
    arguments = ["illustrate", SENTENCE, "-o", tmp_path, "--model", "nobody/nothing"]
    process = subprocess.run(
        [sys.executable, "-m", "trope", *arguments, *READING_FLAGS],
        capture_output=True,
        text=True,
        env=os.environ | {"HF_HUB_OFFLINE": "1"},
    )
    (error_line,) = process.stderr.splitlines()
    assert process.returncode == 1
    assert SCENE in process.stdout
    assert re.search("nobody/nothing.*cannot be reached.*--model", error_line)


@pytest.mark.parametrize(
    ("arguments", "expected_cause"),
    [
        (["explain", ""], "no words"),
        (["explain", "A b", "--culture", "xx"], "'xx' for --culture. Choose from: en, zh"),
        (["explain", "A b", "--reader-url", "localhost"], "--reader-url"),
        (["illustrate", "A b", "--size", "500x501"], "multiples of 8"),
        (["illustrate", "A b", "--size", "big"], "not a size"),
        (["illustrate", "A b", "--preset", "best"], "paper, balanced, fast"),
        (["illustrate", "A b", "-o", "a.jpg"], ".png"),
        (["rank", "A b", "missing.png"], "does not exist"),
        (["detect", __file__], "not an image"),
        (["train", "missing.csv", "-o", "detector"], "missing.csv"),
        (["corpus", "filter", "A b", "--max-words", "0"], "--max-words is 0"),
    ],
)
def test_invalid_input_prints_one_line_before_torch_is_imported(
    arguments, expected_cause, tmp_path
):
    program = (
        "import sys, trope.cli\ntry: trope.cli.main()\nfinally: assert 'torch' not in sys.modules"
    )
    process = subprocess.run(
        [sys.executable, "-c", program, *arguments], capture_output=True, text=True, cwd=tmp_path
    )
    (error_line,) = process.stderr.splitlines()
    assert process.returncode == 1
    assert expected_cause in error_line


def test_rank_prefers_the_scene_to_the_vehicle(command, real_encoders, tmp_path):
    square_path, circle_path = tmp_path / "square.png", tmp_path / "circle.png"
    square, circle = Image.new("RGB", (224, 224), "white"), Image.new("RGB", (224, 224), "white")
    ImageDraw.Draw(square).rectangle((40, 40, 184, 184), "red")
    ImageDraw.Draw(circle).ellipse((40, 40, 184, 184), "blue")
    square.save(square_path)
    circle.save(circle_path)
    flags = ["--grounding=It is round.", "--scene=A blue circle.", "--vehicle=red square", "--json"]
    result = command("rank", "It is a thing", square_path, circle_path, *flags)
    square_record, circle_record = result.records
    assert circle_record["score"] > square_record["score"]
    assert circle_record["image"] == str(circle_path)


@pytest.mark.parametrize("control_character", ["\x1b", "\x07", "\x08", "\x7f", "\x9b"])
def test_control_characters_are_replaced_in_results_errors_and_warnings(
    control_character, command, tmp_path
):
    text, expected = f"Time {control_character}[2J flies", "Time \ufffd[2J flies"
    assert command("explain", text, *READING_FLAGS).out.splitlines()[0] == expected
    assert expected in command("corpus", "agreement", f"{text}.csv").err
    write_table(tmp_path / "poems.csv", "text", [("Time is a thief",)])
    (tmp_path / f"{text}.bin").touch()
    assert expected in command("corpus", "filter", tmp_path).err


def test_json_output_escapes_control_characters(command):
    text = "Time \x1b[2J \x9b2J flies"
    result = command("explain", text, *READING_FLAGS, "--json")
    assert result.out.strip().isprintable()
    assert result.records[0]["text"] == text
