"""Readings are validated and retried, whichever model generates them."""

import pandas
import pyarrow
import pytest

import trope
from tests.support.server import create_chat_reply
from tests.support.tables import write_table
from trope import TropeError

TEXT = "A blanket of snow covered the streets."
GOOD = {
    "tenor": "snow",
    "vehicle": ["blanket"],
    "grounding": "The snow is pervasive.",
    "draw_vehicle": False,
    "scene": "Empty streets under thick snow.",
}
USER_FIELDS = {"grounding": "Deep.", "scene": "Snow."}


@pytest.fixture
def run_explain(server):
    def run_with_outputs(*outputs, text=TEXT, **options):
        server.script = [create_chat_reply(output) for output in outputs]
        return trope.explain(text, reader=trope.Chat("scripted", server.url), **options)

    return run_with_outputs


def test_valid_output_takes_one_request(run_explain, server):
    reading = run_explain(GOOD)
    assert reading.tenor == "snow"
    assert reading.vehicle == reading.excluded == ("blanket",)
    assert len(server.requests) == 1


@pytest.mark.parametrize(
    "invalid_fields",
    [
        {"vehicle": ["duvet"]},
        {"vehicle": [TEXT]},
        {"scene": "Streets blanketed in white."},
        {"scene": "snow " * 31},
        {"grounding": "雪很厚"},
    ],
)
def test_invalid_output_is_retried(run_explain, invalid_fields):
    assert run_explain(GOOD | invalid_fields, GOOD) == run_explain(GOOD)


def test_output_that_stays_invalid_raises(run_explain, server):
    with pytest.raises(TropeError, match="scene shows the vehicle"):
        run_explain(GOOD | {"scene": "A blanket on a street."})
    assert len(server.requests) == 3


def test_scene_may_show_a_vehicle_that_is_kept(run_explain):
    reading = run_explain(GOOD | {"draw_vehicle": True, "scene": "A blanket on a street."})
    assert reading.excluded == ()


def test_sentence_without_a_vehicle_is_literal(run_explain):
    assert run_explain(GOOD | {"vehicle": []}, text="Snow fell on the streets.").literal


def test_excludes_every_vehicle(run_explain):
    output = GOOD | {"tenor": "hope", "vehicle": ["anchor", "lamp"]}
    assert run_explain(output, text="Hope is an anchor and a lamp.").excluded == ("anchor", "lamp")


def test_alternatives_have_distinct_groundings(run_explain):
    soft = GOOD | {"grounding": "The snow is soft.", "scene": "A child sinks into snow."}
    quiet = GOOD | {"grounding": "The snow is quiet.", "scene": "A fox tiptoes on snow."}
    reading = run_explain(GOOD, GOOD, soft, soft, GOOD, quiet, readings=4)
    groundings = [alternative.grounding for alternative in reading.alternatives]
    assert groundings == ["The snow is soft.", "The snow is quiet."]


def test_user_grounding_is_kept_and_sent_to_the_model(run_explain, server):
    assert run_explain(GOOD, grounding="It is gentle.").grounding == "It is gentle."
    assert "It is gentle." in server.requests[0]["messages"][-1]["content"]


def test_grounding_and_scene_load_no_model():
    reading = trope.explain(TEXT, **USER_FIELDS, vehicle="blanket", reader="no/ne")
    assert (reading.reader, reading.excluded) == (None, ("blanket",))


@pytest.mark.parametrize("culture", [None, "en"])
def test_chinese_is_read_in_its_culture_and_translated(run_explain, server, culture):
    output = GOOD | {"tenor": "他", "vehicle": ["恐龙"], "english": ["dinosaur"]}
    reading = run_explain(output, text="他是一只恐龙。", culture=culture)
    assert (reading.vehicle, reading.excluded) == (("恐龙",), ("dinosaur",))
    assert reading.culture == (culture or "zh")
    message = server.requests[0]["messages"][-1]["content"]
    assert ("for English-speaking readers" in message) == bool(culture)


def test_invalid_text_fails_only_its_index(run_explain):
    blank, valid, too_long, missing = run_explain(GOOD, text=[" ", TEXT, "x" * 2000, None])
    assert "no words" in blank.error
    assert valid.tenor == "snow"
    assert "limit" in too_long.error
    assert "not a string" in missing.error


@pytest.mark.parametrize("create_table", [list, pandas.DataFrame, pyarrow.Table.from_pylist])
def test_reads_the_rows_of_an_in_memory_table(create_table):
    rows = [
        {"id": 1, "sentence": TEXT},
        {"id": 2, "sentence": None},
        {"id": 3, "sentence": "a.csv"},
    ]
    first, missing, last = trope.explain(create_table(rows), **USER_FIELDS)
    assert (first.text, last.text) == (TEXT, "a.csv")
    assert isinstance(missing, trope.Failure)


def test_path_is_a_table_and_str_is_a_sentence(tmp_path):
    path = write_table(tmp_path / "poems.csv", "text,verse", [("A title", TEXT)])
    (reading,) = trope.explain(path, text_column="verse", **USER_FIELDS)
    assert reading.text == TEXT
    assert trope.explain(str(path), **USER_FIELDS).text == str(path)
