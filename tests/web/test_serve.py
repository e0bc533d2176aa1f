"""How `trope.serve` and `trope serve` turn their arguments into models and stored items."""

import pandas as pd
import pytest
from openpyxl import Workbook
from PIL import Image

import trope
from trope.research.annotation.ads import AdQueue
from trope.research.annotation.ballots import BallotQueue
from trope.web import app, server
from trope.web.messages import translate_for_api, translate_for_page


@pytest.fixture
def started(monkeypatch, tmp_path):
    """Make `serve` return instead of serving, and record its service and store."""
    recorded = {}

    def record_arguments(service, store, token):
        recorded.update(service=service, store=store)

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(app, "create_app", record_arguments)
    monkeypatch.setattr(server, "_run_server", lambda *_: None)
    return recorded


def get_model_settings(service):
    configs = (service.reader.config, service.drawing, service.detector)
    return [(config.device, config.precision) for config in configs]


def test_device_and_precision_flags_reach_every_model(started, command):
    result = command("serve", "--port", 0, "--device", "cpu", "--precision", "bfloat16")
    assert result.status == 0, result.err
    assert get_model_settings(started["service"]) == [("cpu", "bfloat16")] * 3


def test_drawing_supplies_the_defaults_and_a_chat_keeps_its_own(started):
    drawing = trope.Drawing(device="cpu", precision="bfloat16")
    trope.serve(port=0, drawing=drawing, reader=trope.Chat(precision="float32"))
    expected = [("cpu", "float32"), ("cpu", "bfloat16"), ("cpu", "bfloat16")]
    assert get_model_settings(started["service"]) == expected


def test_server_holds_the_callers_model_objects(started):
    models = {
        "reader": trope.Reader.from_pretrained(),
        "illustrator": trope.Illustrator.from_pretrained(),
        "detector": trope.Detector.from_pretrained(),
    }
    trope.serve(port=0, **models)
    service = started["service"]
    held_models = [service.reader, service.generator.illustrator, service.detector]
    assert held_models == list(models.values())
    with pytest.raises(trope.TropeError, match="`drawing` and `illustrator`"):
        trope.serve(port=0, drawing=trope.Drawing(), **models)


def test_in_memory_tables_are_added_to_the_store(started):
    red, blue = (Image.new("RGB", (8, 8), color) for color in ("red", "blue"))
    trope.serve(
        port=0,
        annotate=pd.DataFrame({"image": [red, None], "text": ["Drive a tiger", "On sale"]}),
        study=[
            {"metaphor": "Time is a thief", "system": "a", "image": red},
            {"metaphor": "Time is a thief", "system": "b", "image": blue},
        ],
    )
    store = started["store"]
    task = AdQueue(store, "Ann").open_next_task()
    assert (task.draft.text, task.image.tobytes()) == ("Drive a tiger", red.tobytes())
    assert AdQueue(store, "Ann").get_progress().remaining_count == 2
    candidates = BallotQueue(store, "Ann").open_next_task().candidates
    images = [candidate.image for candidate in candidates]
    assert {image.getpixel((9, 9)) for image in images} == {(255, 0, 0), (0, 0, 255)}


def test_encoding_applies_to_both_tables(started, command, tmp_path):
    for color in ("red", "blue"):
        Image.new("RGB", (8, 8), color).save(tmp_path / f"{color}.png")
    (tmp_path / "ads.csv").write_text("text\n時間\n", "big5")
    study_text = "metaphor,system,image\n時間是河,a,red.png\n時間是河,b,blue.png\n"
    (tmp_path / "study.csv").write_text(study_text, "big5")
    tables = "--annotate", "ads.csv", "--study", "study.csv"
    result = command("serve", "--port", 0, *tables, "--encoding", "big5")
    assert result.status == 0, result.err
    assert AdQueue(started["store"], "Ann").open_next_task().draft.text == "時間"
    assert BallotQueue(started["store"], "Ann").open_next_task().metaphor == "時間是河"


def test_sheet_name_selects_the_advertisements(started, command, tmp_path):
    workbook = Workbook()
    for year in ("2025", "2026"):
        sheet = workbook.create_sheet(year)
        sheet.append(["text"])
        sheet.append([f"An offer of {year}"])
    workbook.save(tmp_path / "ads.xlsx")
    result = command("serve", "--port", 0, "--annotate", "ads.xlsx", "--sheet-name", "2026")
    assert result.status == 0, result.err
    assert AdQueue(started["store"], "Ann").open_next_task().draft.text == "An offer of 2026"
    assert AdQueue(started["store"], "Ann").get_progress().remaining_count == 1


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        (["--vision-model", "llava"], "--vision-url"),
        (["--vision-url", "http://127.0.0.1:1/v1"], "--vision-model"),
        (["--detector", "missing"], "missing"),
    ],
)
def test_invalid_model_option_fails_before_serving(started, command, arguments, expected_message):
    result = command("serve", "--port", 0, *arguments)
    assert result.status == 1
    assert expected_message in result.err
    assert not started


@pytest.mark.parametrize(
    ("message", "expected_api_message", "expected_page_message"),
    [
        ("Try another `seed`.", "Try another `seed`.", "Try another “Seed”."),
        (
            "Use `binding=False`.",
            "Use `binding=false`.",
            "Use “Steer each attribute to its object” turned off.",
        ),
        (
            'Use `precision="float32"`.',
            "Use --precision float32. (--precision is an option of trope serve.)",
            "Use --precision float32. (--precision is an option of trope serve.)",
        ),
        (
            "'a `seed` b' is not in the scene. Check `pairs`.",
            "'a `seed` b' is not in the scene. Check `pairs`.",
            "'a `seed` b' is not in the scene. Check “Pairs”.",
        ),
    ],
)
def test_parameters_are_translated_for_callers(
    message, expected_api_message, expected_page_message
):
    assert translate_for_api(message) == expected_api_message
    assert translate_for_page(message) == expected_page_message
