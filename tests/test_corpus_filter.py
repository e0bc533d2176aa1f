"""`corpus filter`."""

import shutil
import string
from difflib import SequenceMatcher

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageFilter

import trope
from tests.support.server import create_chat_reply
from tests.support.tables import read_rows, write_table
from trope.research.corpus import deduplication

EXPECTED_REASONS = {
    "Her voice was a river of honey.": None,
    "HER VOICE was a river of honey!": "duplicate",
    "Her voice was a rusty gate.": None,
    "word " * 31: "too long",
    "时间是一条河" * 12: "too long",
    "时间是一条永不回头的河，带走了我们所有的青春和梦想，也带走了那些再也回不去的夏天。": None,
    "...": "unreadable",
}


def test_sentences_are_dropped_with_reasons_and_keep_their_columns(command, tmp_path):
    table = write_table(tmp_path / "in.csv", "id,Metaphor", enumerate(EXPECTED_REASONS))
    result = command("corpus", "filter", table, "-o", tmp_path / "out.csv", "--json")
    assert [row["reason"] for row in result.records] == list(EXPECTED_REASONS.values())
    assert [row["id"] for row in read_rows(tmp_path / "out.csv")] == ["0", "2", "5"]
    dropped_rows = read_rows(tmp_path / "out-dropped.csv")
    assert dropped_rows[0]["detail"] == "like row 1: Her voice was a river of honey."


def test_a_sentence_longer_than_any_file_name_is_not_taken_for_a_path(command):
    sentence = "时间是一条永不回头的河" * 10
    (record,) = command("corpus", "filter", sentence, "--max-words", 200, "--json").records
    assert (record["text"], record["kept"]) == (sentence, True)


@pytest.mark.parametrize("path", ["poems.cvs", "data/poems", "poems.csv"])
def test_a_mistyped_path_is_not_taken_for_a_sentence(path):
    with pytest.raises(trope.TropeError, match=path):
        trope.filter_corpus(path)


def test_the_dropped_table_never_replaces_an_input(tmp_path):
    table = write_table(tmp_path / "ads-dropped.csv", "text", [("Time is a thief",)])
    with pytest.raises(trope.TropeError, match=r"ads-dropped\.csv is an input"):
        trope.filter_corpus(tmp_path, tmp_path / "ads.csv", overwrite=True)
    assert read_rows(table) == [{"text": "Time is a thief"}]


@given(
    st.lists(st.text("ab ", min_size=1, max_size=12), max_size=25), st.sampled_from([0.6, 0.8, 1])
)
def test_near_duplicates_equal_those_of_all_pairs_difflib(texts, threshold):
    kept_indices = []
    for index, text in enumerate(texts):
        ratios = [SequenceMatcher(None, texts[kept], text).ratio() for kept in kept_indices]
        if max(ratios, default=0) < threshold:
            kept_indices.append(index)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(deduplication, "BLOCK_SIZE", 4)
        originals = deduplication.find_near_duplicates(texts, threshold)
    assert set(originals) == set(range(len(texts))) - set(kept_indices)
    assert set(originals.values()) <= set(kept_indices)


@given(st.lists(st.sampled_from(range(26)), unique=True), st.lists(st.integers(0, 26), max_size=6))
def test_pair_at_exactly_the_threshold_is_detected(deleted_indices, insertion_indices):
    original = string.ascii_lowercase
    characters = [
        letter for index, letter in enumerate(original) if index not in deleted_indices[:6]
    ]
    for index in insertion_indices:
        characters.insert(index, "电")
    edited = "".join(characters)
    threshold = SequenceMatcher(None, original, edited).ratio()
    assert deduplication.find_near_duplicates([original, edited], threshold) == {1: 0}


def test_the_chat_model_is_asked_only_about_the_remaining_sentences(server):
    def create_reply(request):
        return create_chat_reply({"drawable": "sun" in request["messages"][-1]["content"]})

    server.script = [create_reply]
    texts = ["She is the sun.", "She is the sun!", "I am 73% regret."]
    results = trope.filter_corpus(texts, reader=trope.Chat("judge", server.url))
    assert [result.reason for result in results] == [None, "duplicate", "not drawable"]
    assert len(server.requests) == 2


def test_a_dataframe_of_sentences_is_filtered_with_its_missing_cells():
    frame = pd.DataFrame({"line": ["Time is a thief", None, "time is a thief!"], "year": 1900})
    results = trope.filter_corpus(frame, text_column="line")
    assert [result.reason for result in results] == [None, "unreadable", "duplicate"]


def test_a_dataframe_of_pil_images_is_filtered_and_its_images_are_saved(ads, tmp_path):
    chairs = Image.open(ads / "chairs.png")
    images = [chairs, chairs.copy(), None, chairs.resize((40, 40)), str(ads / "planet.png")]
    frame = pd.DataFrame({"image": images, "text": "A slogan"})
    results = trope.filter_corpus(frame, tmp_path / "kept.csv")
    reasons = [result.reason for result in results]
    assert reasons == [None, "duplicate", "unreadable", "too small", None]
    chairs_row, planet_row = read_rows(tmp_path / "kept.csv")
    assert Image.open(tmp_path / chairs_row["image"]).size == chairs.size
    assert (tmp_path / planet_row["image"]).samefile(ads / "planet.png")


def test_images_are_dropped_with_reasons_and_the_rest_get_ocr_text(ads, tmp_path):
    directory = tmp_path / "ads"
    directory.mkdir()
    chairs = Image.open(ads / "chairs.png").convert("RGB")
    planet = Image.open(ads / "planet.png").convert("RGB")
    chairs.resize((chairs.width - 40, chairs.height - 30)).save(directory / "a.jpg", quality=50)
    shutil.copy(ads / "chairs.png", directory / "b.png")
    shutil.copy(ads / "chairs.png", directory / "c.png")
    planet.filter(ImageFilter.GaussianBlur(6)).save(directory / "d.png")
    planet.resize((349, 500)).save(directory / "e.png")
    (directory / "f.png").write_bytes(b"not an image")
    shutil.copy(ads / "coffee.png", directory / "g.png")
    results = trope.filter_corpus(directory, tmp_path / "out" / "kept.csv")
    reasons = [result.reason for result in results]
    assert reasons == [
        "near-duplicate",
        None,
        "duplicate",
        "blurry",
        "too small",
        "unreadable",
        None,
    ]
    chairs_row, coffee_row = read_rows(tmp_path / "out" / "kept.csv")
    assert chairs_row["image"] == "../ads/b.png"
    assert "Office chairs" in chairs_row["text"]
    assert "咖啡" in coffee_row["text"]
    assert len(list(directory.iterdir())) == 7
