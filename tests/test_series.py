"""`trope illustrate --find`, and tables of edited readings, with scripted servers."""

import base64
import csv
import io
import json
import re

import openpyxl
import pytest
from PIL import Image

import trope
from tests.support.server import Reply, create_chat_reply
from trope.series.characters import Character
from trope.series.drawing import DEFAULT_STYLE
from trope.series.scenes import insert_descriptions

STORY = (
    "Mara got off the bus at nine. Mara's heart was a stone. She bought a ticket.\n\n"
    "The train was late. Grief is an ocean. The shop was closed. Grief is an ocean.\n\n"
    "Mara ate her lunch. Her mind was a cage. It was ten o'clock.\n"
)
METAPHORS = ["Mara's heart was a stone.", "Grief is an ocean.", "Her mind was a cage."]
SCENES = [
    "Mara stands stiffly at a bus stop.",
    "Mourners crowd an endless grey street.",
    "A worried young woman paces a tiny room.",
]
MARA = Character("Mara", "a young woman with red hair")
FERRIS = Character("Ferris", "a tall, old man in a blue cap")
COLORS = ["red", "lime", "blue"]


class Services:
    """One scripted server as the reader and the image service."""

    def __init__(self, server):
        self.cast = {"names": ["Mara", "Nobody"], "descriptions": [MARA.description, "a ghost"]}
        self.prompts = []
        self.messages = []
        self.reader = trope.Chat("reader", server.url)
        self.drawing = trope.Drawing(model="painter", url=server.url)
        self.reader_flags = ["--reader", "reader", "--reader-url", server.url]
        self.flags = [*self.reader_flags, "--model", "painter", "--image-url", server.url]
        server.script = [self.create_reply]

    def create_reply(self, request):
        if "prompt" in request:
            png = io.BytesIO()
            Image.new("RGB", (64, 64), COLORS[len(self.prompts) % 3]).save(png, "PNG")
            self.prompts.append(request["prompt"])
            return Reply({"data": [{"b64_json": base64.b64encode(png.getvalue()).decode()}]})
        if "descriptions" in json.dumps(request["response_format"]):
            return create_chat_reply(self.cast)
        message = request["messages"][-1]["content"]
        self.messages.append(message)
        text = message.splitlines()[0]
        words = re.findall(r"\w+", text)
        reading = {"tenor": "it", "vehicle": words[-1:], "grounding": "It is hard to bear."}
        return create_chat_reply(reading | {"scene": SCENES[METAPHORS.index(text)]})


@pytest.fixture
def services(server):
    return Services(server)


@pytest.fixture
def story(tmp_path, real_encoders):
    (tmp_path / "story.txt").write_text(STORY)
    return tmp_path / "story.txt"


def test_series_has_context_one_description_one_style_and_a_sheet(
    command, services, story, tmp_path
):
    arguments = ["illustrate", story, "--find", 3, "-o", tmp_path / "out", *services.flags]
    result = command(*arguments, "--json")
    assert [record["text"] for record in result.records] == METAPHORS
    assert [record["scene"] for record in result.records] == [
        "A young woman with red hair stands stiffly at a bus stop.",
        SCENES[1],
        "A young woman with red hair paces a tiny room.",
    ]
    assert all(prompt.endswith(f"{DEFAULT_STYLE}.") for prompt in services.prompts)
    (message,) = [message for message in services.messages if message.startswith(METAPHORS[2])]
    assert "Mara ate her lunch. Her mind was a cage. It was ten o'clock." in message
    assert "Mara is a young woman." in message
    assert "Nobody" not in message

    (sheet_path,) = (tmp_path / "out").glob("contact-sheet-*.png")
    assert str(sheet_path) in result.err
    sheet = Image.open(sheet_path)
    centers = [(sheet.width * sixths // 6, sheet.height // 3) for sixths in (1, 3, 5)]
    assert list(map(sheet.getpixel, centers)) == [(255, 0, 0), (0, 255, 0), (0, 0, 255)]

    assert command(*arguments).status == 0
    assert len(services.prompts) == 3
    assert len(list((tmp_path / "out").iterdir())) == 4


def test_users_characters_and_style_replace_the_defaults(command, services, story, tmp_path):
    output = tmp_path / "series.csv"
    choices = ["--character", "Mara=a tall girl", "--style", "Woodcut"]
    command("illustrate", story, "--find", 3, "-o", output, *choices, *services.flags)
    assert services.prompts[0].startswith("A tall girl stands stiffly")
    assert all(prompt.endswith("Woodcut.") for prompt in services.prompts)
    with output.open(encoding="utf-8-sig", newline="") as file:
        assert [row["text"] for row in csv.DictReader(file)] == METAPHORS
    assert len(list((tmp_path / "series-pictures").iterdir())) == 4


def test_series_is_generated_when_the_reader_describes_nobody(services, story, caplog):
    services.cast = "Sorry."
    series = trope.illustrate_series(STORY, 9, reader=services.reader, drawing=services.drawing)
    assert [illustration.scene for illustration in series.illustrations] == SCENES
    assert series.picture.width > 3 * 64
    assert series.contact_sheet is None
    assert "characters are not described" in caplog.text
    assert "only 3 of the 9" in caplog.text


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--find", 0], "--find is 0"),
        (["--character", "Mara=a girl"], "Add --find"),
        (["--find", 1, "--character", "Mara"], "Mara=a tall woman"),
        (["--find", 1, "-o", "series.pdf"], "names no format"),
        (["--find", 1, "Another sentence."], "one document"),
    ],
)
def test_invalid_series_is_refused_before_any_request(
    command, server, services, story, arguments, cause
):
    result = command("illustrate", story, *arguments, *services.flags)
    assert (result.status, server.requests) == (1, [])
    assert cause in result.err


@pytest.mark.parametrize(
    ("scene", "expected"),
    [
        ("Ferris waves to Mara.", "{Ferris} waves to {mara}."),
        ("A weary old man follows the woman.", "{Ferris} follows {mara}."),
        ("Mara, a young woman, sleeps.", "{Mara} sleeps."),
        ("Mara's hands tremble.", "{Mara}. The woman's hands tremble."),
        ("Mara: A woman sleeps.", "{Mara} sleeps."),
        ("Young Mara sleeps.", "{Mara} sleeps."),
        ("A marathon ends in rain.", "{Mara}. A marathon ends in rain."),
        ("A young woman with red hair sleeps.", "{Mara} sleeps."),
    ],
)
def test_each_mention_becomes_the_same_description(scene, expected):
    descriptions = {
        "mara": MARA.description,
        "Mara": MARA.description.capitalize(),
        "Ferris": FERRIS.description.capitalize(),
    }
    described = insert_descriptions(scene, "Mara was a stone.", [FERRIS, MARA])
    assert described == expected.format(**descriptions)


def edit_cells(path, edits):
    """Set cells by (row index, column name), as a spreadsheet program would."""
    if path.suffix == ".xlsx":
        workbook = openpyxl.load_workbook(path)
        header = [cell.value for cell in workbook.active[1]]
        for (index, name), value in edits.items():
            workbook.active.cell(index + 2, header.index(name) + 1).value = value
        workbook.save(path)
        return
    with path.open(encoding="utf-8-sig", newline="") as file:
        header, *rows = csv.reader(file)
    for (index, name), value in edits.items():
        rows[index][header.index(name)] = value
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, delimiter=";").writerows([header, *rows])


@pytest.mark.parametrize("suffix", [".csv", ".xlsx"])
def test_edited_readings_are_illustrated_as_edited(command, services, tmp_path, suffix):
    table = tmp_path / f"readings{suffix}"
    command("explain", *METAPHORS, METAPHORS[2], "-o", table, *services.reader_flags)
    edits = {
        (0, "scene"): "A girl carries a stone uphill.",
        (1, "grounding"): "Sorrow has no end.",
        (1, "scene"): "",
        (3, "scene"): "A clerk stares at a wall.",
    }
    edit_cells(table, edits)
    services.messages.clear()
    result = command("illustrate", table, "-o", tmp_path / "out", "--json", *services.flags)
    assert services.prompts == [
        "A girl carries a stone uphill. It is hard to bear.",
        f"{SCENES[1]} Sorrow has no end.",
        f"{SCENES[2]} It is hard to bear.",
        "A clerk stares at a wall. It is hard to bear.",
    ]
    assert [message.splitlines()[0] for message in services.messages] == [METAPHORS[1]]
    assert [record["excluded"] for record in result.records] == [[], ["ocean"], *[["cage"]] * 2]


def test_second_edit_redraws_only_its_row(services, tmp_path):
    rows = [{"text": text, "grounding": "It hurts.", "scene": SCENES[0]} for text in METAPHORS]
    for scene in (SCENES[0], "A bird sits on a desk."):
        rows[1]["scene"] = scene
        output = tmp_path / "drawn.jsonl"
        trope.batch(
            "illustrate", rows, output, overwrite=True, model="painter", url=services.drawing.url
        )
    assert services.prompts[3:] == ["A bird sits on a desk. It hurts."]


def test_users_own_scene_and_vehicle_columns_are_not_a_reading(services):
    rows = [{"text": METAPHORS[1], "scene": "Act 1", "vehicle": "Van"}]
    (illustration,) = trope.illustrate(
        rows, reader=services.reader, model="painter", url=services.drawing.url
    )
    assert (illustration.scene, illustration.vehicle) == (SCENES[1], ("ocean",))


def test_output_table_of_find_is_explained_with_its_context(command, services, story, tmp_path):
    command("find", story, "-o", tmp_path / "found.xlsx")
    assert command("explain", tmp_path / "found.xlsx", *services.reader_flags).status == 0
    assert any("Mara ate her lunch. Her mind was a cage." in text for text in services.messages)
